"""Colour units: how any image becomes the 0..255 values that sigmas and radii are stated in."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import Shape, Window, as_array, inspect_array, row_slabs
from spcrf._shared.errors import InputError
from spcrf._shared.limits import check_pixels
from spcrf._shared.nodata import Bands, find_data, from_pillow, unless_all
from spcrf._shared.typing import Bools, Bytes, Floats, ImageLike, ValueRange

PERCENTILES = (0.5, 99.5)
SAMPLE_VALUES = 2**21
# Resizing leaves an 8-bit picture between the levels, and a little outside them. If it spans this
# many, it is still taken for one.
FEWEST_PICTURE_LEVELS, OVERSHOOT_LEVELS = 64, 13
# A band that spans much less than another is in other units, and is stretched alone. If it is only
# noise, which spans few times the step between neighbours, it gets just a few levels.
OTHER_UNITS, NOISE_STEPS, FEWEST_BAND_LEVELS = 8, 8, 16
# float16 holds k/255 to within 0.063 of a level.
LEVEL_TOLERANCE = 0.07
MOST_LEADING_BANDS = 16
MOST_BANDS = 256  # of a usual hyperspectral camera


@dataclass(frozen=True, eq=False)
class Colors:
    """An image in colour units.

    Attributes
    ----------
    values : (*shape, B) uint8, C-ordered
        May be the caller's own array, and read-only.
    valid : (*shape) bool or None
        False at nodata pixels; None when there are none.
    """

    values: Bytes
    valid: Bools | None = None

    @property
    def shape(self) -> Shape:
        """The image's size, without the band axis."""
        return self.values.shape[:-1]

    @property
    def band_scale(self) -> float:
        """The factor on colour distances that makes grey equal to three copies of it."""
        return math.sqrt(3 / self.values.shape[-1])

    def principal_axes(self, count: int) -> Floats:
        """Return the (B, count) orthonormal directions along which the colours vary most."""
        if self.valid is not None and not self.valid.any():
            return np.eye(self.values.shape[-1], count, dtype=np.float32)
        sample = _sample(self.values, slice(None), self.valid).astype(np.float64)
        sample -= sample.mean(axis=0)
        return np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, :count].astype(np.float32)

    def colorfulness(self) -> int:
        """Return how much a band varies apart from brightness, in whole units. Grey gives 0."""
        if self.valid is not None and not self.valid.any():
            return 0
        # NumPy is slow to reduce along a short last axis.
        bands = _sample(self.values, slice(None), self.valid).T.astype(np.float32, order="C")
        bands -= bands.mean(axis=0)
        return round(math.sqrt(bands.var(axis=1).mean()))

    def crop(self, window: Window) -> "Colors":
        """Return one window of the image, in the same units."""
        valid = None if self.valid is None else unless_all(self.valid[window])
        return Colors(np.ascontiguousarray(self.values[window]), valid)


def image_shape(image: ImageLike | Colors, ndim: int = 2) -> Shape:
    """Return the size that `as_colors` will find, without moving a tensor from its device."""
    if isinstance(image, Colors):
        return image.shape
    size = getattr(image, "size", None)
    if ndim == 2 and hasattr(image, "getbands") and size and all(size):
        return size[::-1]  # Pillow would copy its pixels to show their shape.
    outline = np.broadcast_to(0, inspect_array(image, "the image").shape)
    return _bands_last(outline, ndim, is_known=False).shape[:-1]


def as_colors(
    image: ImageLike | Colors,
    *,
    ndim: int = 2,
    value_range: ValueRange | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    bands_are_last: bool = False,
    units: Sequence[int] | None = None,
) -> Colors:
    """Bring an image into colour units.

    8-bit values stay, in whatever type they are stored, and so do floats that fill much of 0..1 or
    0..255. Anything else is stretched to 0..255 between robust percentiles of its valid pixels.

    Parameters
    ----------
    image : (*shape) or (*shape, B) array, tensor or Pillow image, or Colors
        Any real type. The bands may come first instead, if they are evidently few.
        Transparent pixels, and the masked ones of a masked array, are nodata.
    ndim : int
        2 for an image, 3 for a volume.
    value_range : (low, high), or one pair for each band
        The values that become 0 and 255.
    bands : sequence of int
        The bands to use, counted from 0. By default, all but alpha.
    nodata : float
        The value of pixels without data. Those of `is_nodata` need not be named.
    bands_are_last : bool
        Whether that is known, so that the shape need not tell.
    units : a number for each band
        If it is known which bands share a unit. Those with one number are scaled together.

    Returns
    -------
    Colors
    """
    if isinstance(image, Colors):
        return image
    image, has_alpha = from_pillow(image)
    pixels = _bands_last(
        as_array(image, "the image"), ndim, bands_are_last or has_alpha is not None
    )
    check_pixels(pixels.shape[:-1])
    mask = None
    if isinstance(image, np.ma.MaskedArray) and np.ma.is_masked(image):
        mask = _bands_last(np.ma.getmaskarray(image), ndim, bands_are_last)
    has_alpha = False if units else has_alpha
    chosen, valid = find_data(pixels, mask, nodata=nodata, bands=bands, has_alpha=has_alpha)
    low: np.ndarray | float
    gain: np.ndarray | float
    if value_range is not None:
        low, gain = _stated_scale(value_range, pixels[:0, ..., chosen].shape[-1])
    elif pixels.dtype == np.uint8 and valid is None:
        return Colors(np.ascontiguousarray(pixels[..., chosen]))
    elif units:
        used = np.arange(len(units))[chosen]
        low, gain = np.empty((2, len(used)))
        for unit in set(np.take(units, used)):
            same = np.take(units, used) == unit
            low[same], gain[same] = _measured_scale(pixels, used[same].tolist(), valid)
    else:
        low, gain = _measured_scale(pixels, chosen, valid)
    return Colors(_rescale(pixels, chosen, valid, low, gain), valid)


def bands_come_first(shape: Sequence[int]) -> bool:
    """Tell whether an array that has an axis of bands is evidently (bands, *size)."""
    count, (rows, columns) = shape[0], shape[-2:]
    side = min(rows, columns)
    if count != rows == columns > MOST_LEADING_BANDS:
        return True
    are_first = count <= MOST_LEADING_BANDS < side or 4 * count <= side
    if are_first and count > 4 and 4 * columns <= rows and columns <= MOST_BANDS:
        raise InputError(
            f"the image's shape {tuple(shape)} is a narrow strip whether its bands come first or "
            "last; put its longest side first and its bands last"
        )
    return are_first


def _bands_last(array: np.ndarray, ndim: int, is_known: bool) -> np.ndarray:
    if array.ndim == ndim + 2 and len(array) == 1:
        array = array[0]
    if array.ndim not in (ndim, ndim + 1) or array.size == 0:
        axes = "rows, columns" if ndim == 2 else "slices, rows, columns"
        hint = "; for a volume, give `spacing=`" if ndim == 2 and array.ndim == 4 else ""
        raise InputError(
            f"the image has shape {array.shape}, but must be ({axes}) or ({axes}, bands) "
            f"and not empty{hint}"
        )
    if array.ndim == ndim:
        return array[..., None]
    if not is_known and bands_come_first(array.shape):
        return np.moveaxis(array, 0, -1)
    return array


def _stated_scale(value_range: ValueRange, count: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        low, high = np.broadcast_to(np.asarray(value_range, float), (count, 2)).T
    except (TypeError, ValueError):
        low = high = np.zeros(count)
    if not (np.isfinite(high - low) & (low < high)).all():
        raise InputError(
            f"`value_range=` must be a low and a higher value, or such a pair for each of the "
            f"{count} bands, not {value_range}"
        )
    return low, 255 / (high - low)


def _valid_pixels(pixels: np.ndarray, chosen: Bands, valid: Bools | None) -> Iterator[np.ndarray]:
    """Yield the valid pixels in raster order, as (n, B) pieces."""
    for rows in row_slabs(pixels):
        slab = pixels[rows, ..., chosen]
        piece = slab.reshape(-1, slab.shape[-1]) if valid is None else slab[valid[rows]]
        if len(piece):
            yield piece


def _measured_scale(
    pixels: np.ndarray, chosen: Bands, valid: Bools | None
) -> tuple[np.ndarray | float, np.ndarray | float]:
    """Return the value that becomes 0, and the gain."""
    gains = {"b": (255.0,), "f": (255.0, 1.0)}.get(pixels.dtype.kind, (1.0, 1 / 257))
    for gain in gains:
        if all(_is_8_bit(piece, gain) for piece in _valid_pixels(pixels, chosen, valid)):
            return 0.0, gain

    sample = _sample(pixels, chosen, valid).astype(np.float64)
    low, high = np.percentile(sample, PERCENTILES, axis=0)
    if (low == high).all():  # A few small objects on a flat ground.
        low, high = sample.min(0), sample.max(0)
    spans = high - low
    is_noise = np.zeros(len(spans), bool)
    if OTHER_UNITS * spans.min() < spans.max():
        neighbours = _sample(pixels, chosen, valid, offset=1).astype(np.float64)
        steps = np.abs(neighbours - sample[: len(neighbours)]).mean(axis=0)
        is_noise = spans < NOISE_STEPS * steps
    for gain in gains if pixels.dtype.kind == "f" else (1.0,):
        if (kept := _picture_bands(low * gain, high * gain, pixels.dtype.kind == "f")).any():
            rest = _stretch(np.where(kept, 0, spans), is_noise)
            return np.where(kept, 0, low), np.where(kept, gain, rest)
    return low, _stretch(spans, is_noise)


def _picture_bands(low: np.ndarray, high: np.ndarray, is_float: bool) -> np.ndarray:
    """Mark the bands that are a picture in 0..255, if most are. The others may be, say, depth."""
    fits = np.maximum(-low, high - 255) <= OVERSHOOT_LEVELS
    is_wide = fits & (high - low >= FEWEST_PICTURE_LEVELS)
    if len(fits) == 4:
        fits[3] = is_wide[3]  # such as heights in metres
    # Whole numbers that are nearly all 8-bit, but not all, are a dim picture of more bits.
    is_picture = is_wide.any() and 2 * fits.sum() >= len(fits) and (is_float or not fits.all())
    return fits & is_picture


def _stretch(spans: np.ndarray, is_noise: np.ndarray) -> np.ndarray:
    """Return each band's gain. Bands of like spans share one, which keeps their balance."""
    spans = np.where(spans == 0, spans.max() or 255, spans)
    gains, widest = np.maximum(255 / spans.max(), FEWEST_BAND_LEVELS / spans), spans.max()
    while (rest := ~is_noise & (OTHER_UNITS * spans < widest)).any():
        widest = spans[rest].max()
        gains[rest] = 255 / widest
    return gains


def _sample(pixels: np.ndarray, chosen: Bands, valid: Bools | None, offset: int = 0) -> np.ndarray:
    """Return (n, B) evenly spread valid pixels. A nodata frame does not change which they are."""
    total = math.prod(pixels.shape[:-1]) if valid is None else int(np.count_nonzero(valid))
    step, seen = (total * pixels.shape[-1] // SAMPLE_VALUES) | 1, 0
    pieces: list[np.ndarray] = []
    for piece in _valid_pixels(pixels, chosen, valid):
        start = offset - seen if seen < offset else (offset - seen) % step
        pieces.append(piece[start::step].copy())
        seen += len(piece)
    return np.concatenate(pieces)


def _is_8_bit(piece: np.ndarray, gain: float) -> bool:
    if piece.min().item() * gain < -0.5 or piece.max().item() * gain > 255.5:
        return False
    levels = piece.astype(np.float32) * np.float32(gain)
    tolerance = LEVEL_TOLERANCE if gain > 1 else 1e-3
    return bool(np.abs(levels - np.rint(levels)).max() < tolerance)


def _rescale(
    pixels: np.ndarray,
    chosen: Bands,
    valid: Bools | None,
    low: np.ndarray | float,
    gain: np.ndarray | float,
) -> np.ndarray:
    values = np.empty((*pixels.shape[:-1], pixels[:0, ..., chosen].shape[-1]), np.uint8)
    for rows in row_slabs(pixels):
        levels = np.subtract(pixels[rows, ..., chosen], low, dtype=np.float64)
        if valid is not None:
            levels[~valid[rows]] = 0
        levels *= gain
        values[rows] = np.rint(levels.clip(0, 255, out=levels), out=levels)
    return values
