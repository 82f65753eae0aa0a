"""Hugging Face weights put into ONNX graphs of our own, so that no code from a repository runs, nor PyTorch."""
