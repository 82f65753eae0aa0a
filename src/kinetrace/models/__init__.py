"""Model weights and inference runtimes.

`catalog` lists the known weights, and `store` downloads and verifies them. `resolver.resolve_model` turns a name or
path into a local file, through `hub` for Hugging Face models. `runtimes` runs a network on the CPU or a GPU.
"""
