"""pydensecrf as its users call it, and the two parameter sets that they copy most."""

import numpy as np

_NAMES = ("smooth_sigma", "smooth_weight", "appearance_sigma", "color_sigma", "appearance_weight")
PARAMETER_SETS = {
    "1/3 + 67/3/4": dict(zip(_NAMES, (1, 3, 67, 3, 4), strict=True)),
    "3/3 + 80/13/10": dict(zip(_NAMES, (3, 3, 80, 13, 10), strict=True)),
}


def pydensecrf_labels(
    image: np.ndarray,
    logits: np.ndarray,
    *,
    smooth_sigma: float,
    smooth_weight: float,
    appearance_sigma: float,
    color_sigma: float,
    appearance_weight: float,
) -> np.ndarray:
    """Run ten iterations on full-size (C, H, W) float32 logits, which need no softmax or log."""
    from pydensecrf.densecrf import DenseCRF2D

    classes, height, width = logits.shape
    crf = DenseCRF2D(width, height, classes)
    crf.setUnaryEnergy(-logits.reshape(classes, -1))
    crf.addPairwiseGaussian(smooth_sigma, smooth_weight)
    crf.addPairwiseBilateral(appearance_sigma, color_sigma, image, appearance_weight)
    return np.argmax(crf.inference(10), axis=0).reshape(height, width)
