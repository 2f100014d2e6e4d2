"""Superpixels: mean shift, BGPS, SLIC and Felzenszwalb, and segment-filtered images.

Names load on first use, so that the table of methods can be read without importing Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
