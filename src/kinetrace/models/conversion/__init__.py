"""Converts Hugging Face weights to ONNX graphs, without PyTorch and without running code from the repository.

`detr.build` and `vitpose.build` each write one architecture with `graph.OnnxGraphBuilder`.
"""
