"""The colours that make class ids visible."""

import numpy as np


def _voc_palette() -> np.ndarray:
    """Deal each id's bits out to red, green and blue, highest first, as PASCAL VOC does."""
    ids = np.arange(256)[:, None]
    bands = np.arange(3)
    palette = sum((ids >> 3 * step + bands & 1) << 7 - step for step in range(3))
    return np.asarray(palette, np.uint8)


PALETTE = _voc_palette()
