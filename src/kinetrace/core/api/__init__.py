"""What makes the library convenient from Python. Optional libraries are imported when they are first used.

`arguments.public` checks a function's arguments and freezes its result. `values` has the freezing and the short reprs,
`tables` the pandas and xarray conversions, and `plots` the matplotlib figures.
"""
