"""Installers and runner scripts for the tools that kinetrace is compared with.

Each `run_*.py` script runs in a separate environment, and does not import kinetrace.
"""
