"""Inference runtimes: `openvino_cpu.OpenVinoNetwork` and `cuda.CudaNetwork`, which both implement `interface`."""
