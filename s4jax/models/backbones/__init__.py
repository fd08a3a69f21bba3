"""Pretrained feature extractors. `base` defines the protocol, and `factory` lists the models."""
