"""Binary pictures for the demos and benchmarks."""

import numpy as np

from spcrf._shared.checks import check_name

SHAPES = ("x", "disc", "ring", "checks", "stripes", "blobs")


def draw_shape(name: str, size: int = 32) -> np.ndarray:
    """Return one of `SHAPES` as a (size, size) array: -1 on the shape and +1 around it."""
    check_name("shape", name, SHAPES)
    y, x = (np.indices((size, size)) + 0.5) / size * 2 - 1
    radius = np.hypot(x, y)
    inside = {
        "x": (np.abs(np.abs(x) - np.abs(y)) < 0.17) & (np.abs(y) < 0.8),
        "disc": radius < 0.65,
        "ring": (radius > 0.45) & (radius < 0.8),
        "checks": np.sin(2 * np.pi * x) * np.sin(2 * np.pi * y) > 0,
        "stripes": np.sin(2 * np.pi * (x + y / 2)) > 0,
        "blobs": np.sin(5 * x + 1) * np.cos(4 * y) + np.sin(3 * x * y + 2 * y) / 2 > 0.3,
    }[name]
    return np.where(inside, -1, 1).astype(np.int8)
