"""Small images and scores whose right answer is known."""

import numpy as np
from scipy.ndimage import gaussian_filter


def halves(shape=(4, 6)):
    """Return an image that is black on the left and white on the right, and 0/1 labels for it."""
    labels = np.broadcast_to(np.arange(shape[-1]) >= shape[-1] // 2, shape).astype(np.uint8)
    return np.repeat(255 * labels[..., None], 3, axis=-1), labels


def one_hot(labels, classes, confidence=0.9):
    """Return (C, *shape) float32 probabilities that favour the labels."""
    chosen = np.moveaxis(np.eye(classes, dtype=bool)[labels], -1, 0)
    return np.where(chosen, confidence, (1 - confidence) / (classes - 1)).astype(np.float32)


def blobs(shape=(40, 56), classes=3, bands=3, seed=0):
    """Return a noisy image of coloured regions, blurred and noisy logits for it, and the truth."""
    rng = np.random.default_rng(seed)
    spatial = (0, *[1] * len(shape))
    fields = gaussian_filter(rng.normal(size=(classes, *shape)), np.multiply(spatial, 6))
    truth = np.argmax([field - field.mean() for field in fields], axis=0)
    image = rng.uniform(20, 235, (classes, bands))[truth] + rng.normal(0, 2, (*shape, bands))
    logits = 3 * gaussian_filter(one_hot(truth, classes), np.multiply(spatial, 3))
    logits += rng.normal(0, 0.7, logits.shape)
    return np.rint(image).astype(np.uint8), logits.astype(np.float32), truth
