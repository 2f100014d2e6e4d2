"""Each figure from its definition, one class and one image at a time."""

import itertools
import math

import numpy as np
from scipy import ndimage


def random_mask(rng, shape, classes, void_share=0.0):
    """Return blobs of classes, some of them void."""
    fields = [ndimage.gaussian_filter(rng.normal(size=shape), 3) for _ in range(classes)]
    mask = np.argmax(fields, axis=0).astype(np.uint8)
    holes = ndimage.gaussian_filter(rng.normal(size=shape), 1)
    mask[holes < np.quantile(holes, void_share)] = 255
    return mask


def band(truth, width):
    cross = ndimage.generate_binary_structure(truth.ndim, 1)
    lowest = ndimage.minimum_filter(truth, footprint=cross, mode="nearest")
    highest = ndimage.maximum_filter(truth, footprint=cross, mode="nearest")
    if (lowest == highest).all():
        return np.zeros(truth.shape, bool)
    return ndimage.distance_transform_edt(lowest == highest) < width


def rim(mask):
    depth = max(1, round(0.02 * math.hypot(*mask.shape)))
    return mask & ~ndimage.binary_erosion(mask, np.ones((2 * depth + 1,) * mask.ndim))


def contour(mask):
    padded = np.pad(mask, (0, 1), mode="edge")
    windows = itertools.product((slice(None, -1), slice(1, None)), repeat=mask.ndim)
    return np.any([padded[window] != mask for window in windows], axis=0)


def mean_iou(predictions, truths, region):
    """Pool the IoU of `region(class's mask, truth)`, and average over the true classes."""
    scores = []
    for label in range(255):
        if not any((truth == label).any() for truth in truths):
            continue
        both = either = true = 0
        for prediction, truth in zip(predictions, truths, strict=True):
            a, b = (region(mask == label, truth) & (truth != 255) for mask in (prediction, truth))
            both, either, true = both + (a & b).sum(), either + (a | b).sum(), true + b.sum()
        if true:
            scores.append(both / either)
    return 100 * np.mean(scores)


def f_score(prediction, truth, label):
    tolerance = math.ceil(0.008 * math.hypot(*truth.shape))
    ours, theirs = (contour((mask == label) & (truth != 255)) for mask in (prediction, truth))
    precision = (ndimage.distance_transform_edt(~theirs)[ours] <= tolerance).mean()
    recall = (ndimage.distance_transform_edt(~ours)[theirs] <= tolerance).mean()
    return 200 * precision * recall / (precision + recall) if precision + recall else 0
