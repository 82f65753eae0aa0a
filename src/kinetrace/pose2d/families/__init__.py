"""The networks that `--model` and `--detector` name, with a module for each family.

Entry points: `table.open_model` recognises an ONNX file's family, and `backends` combines such models into backends.
A new family subclasses `top_down.TopDownModel` or `full_image.FullImageModel`, and is listed in `table.FAMILIES`.
"""
