"""Exact directional derivatives, from one evaluation at complex numbers.

If ``f`` is analytic, ``f(nudge(x, dx))`` has the real part ``f(x)``, and `derivative` reads the
derivative along ``dx`` from it. No difference is taken, so nothing cancels.
"""

import numpy as np

STEP = 1e-20


def nudge(values: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return values + 1j * STEP * direction


def derivative(result: np.ndarray) -> np.ndarray:
    return result.imag / STEP
