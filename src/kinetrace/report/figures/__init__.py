"""Static line charts for the pages and for files, with no plotting library.

`panels` says what each chart shows, `layout` turns charts into lines, areas and text, and `drawing` writes those as
SVG or PNG.
"""
