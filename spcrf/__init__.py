"""Sharpen segmentation scores with superpixel-enhanced dense CRFs.

The public names are listed in ``__init__.pyi`` and load on first use, which keeps
``import spcrf`` free of Numba, OpenCV and PyTorch.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
