"""Small labelled images that a CRF can improve."""

import numpy as np
from scipy import ndimage

from tests.metrics.reference import random_mask

COLORS = np.array([[40, 60, 90], [200, 80, 40], [90, 200, 120]])
WEAK = {"model": "densecrf", "smooth_weight": 0.1, "appearance_weight": 0.1}


def scenes(count, shape=(28, 36)):
    """Return lists of images, blurred and displaced logits, and truths."""
    rng = np.random.default_rng(1)
    truths = [random_mask(rng, shape, 3) for _ in range(count)]
    images = [np.uint8(COLORS[truth] + rng.integers(3, size=(*shape, 3))) for truth in truths]
    planes = [np.float32([np.roll(truth, 2, -1) == n for n in range(3)]) for truth in truths]
    scores = [4 * ndimage.gaussian_filter(p, 2, axes=(-2, -1)) - 2 for p in planes]
    return images, scores, truths
