"""Several cameras: calibration, synchronisation, association and triangulation."""
