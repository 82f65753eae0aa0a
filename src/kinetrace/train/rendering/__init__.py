"""Renders synthetic people, so that a real 2D pose model's errors can be measured against exact 3D truth.

`humans` poses Anny bodies of many builds, and `images.Renderer` draws them. Both need the extra `mesh`.
"""
