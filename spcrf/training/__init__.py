"""Fit the network of the model `learned` to labelled images. Only `fitting` needs PyTorch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
