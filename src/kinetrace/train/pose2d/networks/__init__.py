"""2D architectures. Each maps (B, 3, H, W) images to a list of (B, maps, H / 4, W / 4), one for each supervised stage.

The backbones use timm's parameter names, so that they can load its weights. We avoid timm itself because it needs
torchvision.
"""
