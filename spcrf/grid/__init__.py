"""A trainable two-class CRF on the pixel lattice, after the CRF2D toolbox.

`GridCRF` joins four parts, each of which can be replaced alone: features, inference, an objective
and an optimiser.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
