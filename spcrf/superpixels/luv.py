"""The colour space in which mean shift measures distance."""

import numpy as np
from numba import float32, uint64

from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Bytes, Floats, Integers

_SRGB_TO_XYZ = (
    (0.412453, 0.357580, 0.180423),
    (0.212671, 0.715160, 0.072169),
    (0.019334, 0.119193, 0.950227),
)
_WHITE_U, _WHITE_V = 0.19783943, 0.46834220

# Both curves are tabulated: their powers would cost more than the rest of the conversion.
_STEPS = 1 << 14
_value = np.linspace(0, 1, 256, dtype=np.float32)
_LINEAR_LIGHT = np.where(_value > 0.04045, ((_value + 0.055) / 1.055) ** 2.4, _value / 12.92)
_luminance = np.linspace(0, 1, _STEPS + 1, dtype=np.float32)
_LIGHTNESS = np.where(_luminance > 0.008856, 116 * np.cbrt(_luminance) - 16, 903.3 * _luminance)


def write_luv(rows: Bytes, planes: Floats, starts: Integers) -> None:
    """Convert (R, W, B) uint8 colours, writing row r to ``planes[:, starts[r]:]``.

    Grey and RGB give the three planes of CIE L*u*v*. Any other number of bands gives each
    band's L* over sqrt(B), so that copies of one band are as far apart as its greys.
    """
    _convert(rows, _LINEAR_LIGHT, _LIGHTNESS, planes, starts)


@kernel
def _convert(
    rows: Bytes, linear_light: Floats, lightnesses: Floats, planes: Floats, starts: Integers
) -> None:
    _, width, bands = rows.shape
    band_scale = float32(bands**-0.5)
    for row in range(len(rows)):
        for column in range(width):
            at = uint64(starts[row] + column)
            if bands in (1, 3):  # A grey band serves as all three.
                red = linear_light[rows[row, column, 0]]
                green = linear_light[rows[row, column, bands // 2]]
                blue = linear_light[rows[row, column, bands - 1]]
                planes[0, at], planes[1, at], planes[2, at] = _luv(red, green, blue, lightnesses)
            else:
                for band in range(bands):
                    light = linear_light[rows[row, column, band]]
                    planes[band, at] = _lightness(light, lightnesses) * band_scale


@inline
def _luv(red: float, green: float, blue: float, lightnesses: Floats) -> tuple[np.float32, ...]:
    x = _mix(_SRGB_TO_XYZ[0], red, green, blue)
    y = _mix(_SRGB_TO_XYZ[1], red, green, blue)
    z = _mix(_SRGB_TO_XYZ[2], red, green, blue)
    lightness = _lightness(y, lightnesses)
    scale = float32(1) / (x + float32(15) * y + float32(3) * z + float32(1e-20))
    u = float32(13) * lightness * (float32(4) * x * scale - float32(_WHITE_U))
    v = float32(13) * lightness * (float32(9) * y * scale - float32(_WHITE_V))
    return lightness, u, v


@inline
def _mix(weights: tuple[float, ...], red: float, green: float, blue: float) -> np.float32:
    return float32(weights[0]) * red + float32(weights[1]) * green + float32(weights[2]) * blue


@inline
def _lightness(luminance: np.float32, lightnesses: Floats) -> np.float32:
    return lightnesses[np.uint32(luminance * float32(_STEPS) + float32(0.5))]
