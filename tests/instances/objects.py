"""A picture of overlapping discs, and masks of them that are a little off."""

import numpy as np

SHAPE = (90, 150)
DISCS = (30, 35, 22), (48, 62, 18), (55, 118, 26), (14, 100, 7)  # row, column and radius
COLORS = (220, 40, 40), (40, 200, 60), (240, 220, 60), (250, 250, 250)


def depths(shape=SHAPE, shift=0, scale=1.0, origin=(0, 0)):
    """Return (N, *shape) distances into each disc, on a grid with `scale` cells a pixel."""
    rows, columns = (np.indices(shape) + 0.5 - np.reshape(origin, (2, 1, 1))) / scale
    return np.float32([r - np.hypot(rows - y - shift, columns - x - shift) for y, x, r in DISCS])


def scene(seed=0):
    """Return the image, masks that miss by two pixels each way, and the visible discs."""
    ids = np.zeros(SHAPE, int)
    for number, disc in enumerate(depths() > 0, 1):
        ids[disc] = number
    noise = np.random.default_rng(seed).integers(0, 4, (*SHAPE, 3))
    image = (np.array([(30, 40, 90), *COLORS])[ids] + noise).astype(np.uint8)
    return image, depths(shift=2) > 0, ids == np.arange(1, len(DISCS) + 1)[:, None, None]


def ious(masks, truths):
    return (masks & truths).sum(axis=(1, 2)) / (masks | truths).sum(axis=(1, 2))
