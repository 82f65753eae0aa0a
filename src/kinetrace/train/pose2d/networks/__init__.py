"""Each takes (B, 3, H, W) pictures, and gives a list of (B, maps, H / 4, W / 4), one for each supervised stage.

The backbones have the parameter names of timm, whose weights they load. timm itself needs torchvision.
"""
