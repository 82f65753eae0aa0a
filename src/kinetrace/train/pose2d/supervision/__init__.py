"""Output representations, each with its targets, loss and decoder. `model.SUPERVISIONS` lists them by name."""
