"""Where a file keeps its mask: in grey values, a palette, colours, one band, or alpha."""

from collections.abc import Sequence

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import MAX_CLASSES
from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.labels import UNLABELLED
from spcrf.scores.kinds import SCALES
from spcrf_cli.formats import Use, format_of
from spcrf_cli.formats.palette import PALETTE
from spcrf_cli.formats.raster import Raster, as_8_bit
from spcrf_cli.formats.windows import FileArray

DARKEST_PAINT = 64  # nobody paints in a darker colour, so smaller values are ids
MOST_PAINTS = 256  # a picture with more colours is a photograph
LOSSY_TINT = 16  # compression shifts a grey pixel's bands, or a flat area, by less
LOSSY_BLOCK = 8  # pixels
FLAT_SHARE = 0.2  # of a usual label's voxels, at the least, equal the next along every axis
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_GIVE_COLORS = "give `classes=` a file with a line 'name R G B' for each class"


def class_ids(raster: Raster, colors: Bytes | None = None) -> np.ma.MaskedArray:
    """Return a mask's values, masked where it has no data or a colour that is not in `colors`."""
    values, alpha = _split(raster, colors)
    if alpha is not None and _is_in_alpha(raster, values, alpha, colors):
        is_paint = alpha.max() >= DARKEST_PAINT
        return np.ma.asarray((alpha > alpha.max() // 2) * np.uint8(255) if is_paint else alpha)
    if alpha is not None and values.ndim > alpha.ndim:
        values = values * (alpha != 0)[..., None]  # editors leave any colour there

    void = np.zeros((), bool)
    if raster.is_lossy:
        values = _from_jpeg(values)
    elif _is_rgb(raster, colors):
        values = _from_rgb(values, colors)
        void = values == UNLABELLED
    elif raster.palette is not None and Use.PICTURE in format_of(raster.path).uses:
        values = _from_palette(values, raster.palette, colors)
        void = values == UNLABELLED
    elif raster.void not in (None, 255):  # `void=` has the say over 255
        void = np.isnan(values) if np.isnan(raster.void) else values == raster.void
    if alpha is not None and _is_backdrop(raster, values, alpha == 0):
        values, void = values * (alpha != 0), void & (alpha != 0)
    elif alpha is not None:
        void = void | (alpha == 0)
    if raster.valid is not None and raster.valid.shape == values.shape:
        void = void | (raster.valid[...] == 0)
    return np.ma.masked_array(values, void if void.any() else np.ma.nomask)


def painted(raster: Raster, color: Sequence[int]) -> Bools:
    """Mark the pixels that show this colour, whatever index a palette gives it."""
    values = _split(raster, None)[0]
    if raster.palette is not None:
        return np.isin(values, np.flatnonzero((raster.palette == color).all(axis=-1)))
    return (np.atleast_3d(as_8_bit(values)) == color).all(axis=-1)


def is_hard(raster: Raster) -> bool:
    """Tell whether a picture is a label map by its nature: indices, or black and white."""
    if raster.is_lossy and raster.alpha is None:
        return _is_black_and_white(raster.array[...])
    return raster.palette is not None or raster.array.dtype == bool


def has_flat_regions(values: np.ndarray | FileArray) -> bool:
    """Tell a scan's label map from probabilities saved as whole numbers, which pass in slopes."""
    values = values[...]
    peak = values.max()
    if not 1 < peak < MAX_CLASSES or peak in SCALES or values.min() < 0:
        return False
    if values.dtype.kind == "f" and not np.array_equal(values, np.rint(values)):
        return False
    corner = (slice(-1),) * values.ndim
    here = values[corner]
    between = (here > 0) & (here < peak)
    is_flat = between.copy()
    for axis in range(values.ndim):
        is_flat &= here == values[*corner[:axis], 1:, *corner[axis + 1 :]]
    voxels, flat = (
        np.bincount(here[each].astype(np.intp), minlength=int(peak)) for each in (between, is_flat)
    )
    return not between.any() or bool(np.median(flat[voxels > 0] / voxels[voxels > 0]) >= FLAT_SHARE)


def grey_levels(raster: Raster) -> np.ma.MaskedArray:
    """Return the values of a soft mask, masked where it has no data."""
    values, alpha = _split(raster, None)
    if alpha is not None and _is_in_alpha(raster, values, alpha, None):
        return np.ma.asarray(alpha)
    if raster.palette is not None:
        values = raster.palette.take(values, axis=0, mode="clip")
    if values.ndim == 3:
        if not _is_grey(values, raster.is_lossy):
            raise InputError(
                "it is a colour picture, not scores; give the images first and the scores second, "
                "and save labels as a palette or grey PNG"
            )
        values = values[..., 1]
    if alpha is not None and _is_backdrop(raster, values, alpha == 0):
        return np.ma.asarray(values * (alpha != 0))
    return np.ma.masked_array(values, np.ma.nomask if alpha is None else alpha == 0)


def _is_rgb(raster: Raster, colors: Bytes | None) -> bool:
    # tifffile also tags a stack of three slices as colour planes.
    layouts = ("YXS",) if colors is None else ("YXS", "SYX")
    return raster.color_model == "RGB" and raster.axes in layouts


def _split(raster: Raster, colors: Bytes | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the values, any colours last, and the alpha if that hides or shades anything."""
    values = raster.array[...]
    alpha = None if raster.alpha is None else raster.alpha[...]
    is_picture = Use.PICTURE in format_of(raster.path).uses
    if _is_rgb(raster, colors):
        values = np.moveaxis(values, raster.axes.index("S"), -1)
        if not is_picture and _are_probabilities(values, colors):
            raise InputError("its bands sum to 255, so they are scores; give a mask")
        values, alpha = values[..., :3], values[..., 3] if values.shape[-1] == 4 else alpha
    has_bands = values.ndim == 3 or alpha is not None
    if is_picture and has_bands and values.itemsize == 2 and not (values % 257).any():
        values = as_8_bit(values)  # an editor has only widened them
    if alpha is not None and alpha.min() == alpha.max():
        # Scripts that fill only the colours leave alpha at zero.
        is_blank = not alpha.any() and (raster.place or _is_uniform(values, alpha.ndim))
        alpha = alpha if is_blank else None
    return values, alpha


def _are_probabilities(bands: np.ndarray, colors: Bytes | None) -> bool:
    """GDAL tags three or four bands of bytes as colours, whatever they hold."""
    sums = bands.sum(axis=-1, dtype=np.float32)
    if not sums.any() or (np.abs(sums[sums > 0] - 255) > bands.shape[-1]).any():
        return False
    are_paints = colors is not None and (_look_up(bands, colors)[sums > 0] != UNLABELLED).all()
    return not are_paints and bool(bands[..., :3].any())


def _is_in_alpha(
    raster: Raster, values: np.ndarray, alpha: np.ndarray, colors: Bytes | None
) -> bool:
    """Tell whether the colours hold no classes: they are one paint, or a photograph cut out."""
    if raster.place:  # on a map, alpha marks the ground that is covered
        return False
    if raster.palette is not None:
        return _is_uniform(raster.palette.take(values, axis=0, mode="clip"), alpha.ndim)
    solid = values[alpha == alpha.max()]
    if not _is_uniform(solid, 1):
        return solid.ndim == 2 and len(np.unique(_pack(solid))) > MOST_PAINTS
    paint = np.resize(solid[0], (1, 3))
    if colors is not None and _look_up(as_8_bit(paint), colors)[0] > 0:
        return False
    is_id = (
        _is_grey(paint)
        and paint[0, 0] not in (0, 255, 65535)
        and not _is_uniform(values, alpha.ndim)
    )
    return not is_id


def _is_backdrop(raster: Raster, ids: np.ndarray, hidden: Bools) -> bool:
    """Tell whether transparency only shows class 0, as in a layer to lay over a photograph."""
    is_zero = ids == 0
    if raster.place or (is_zero & ~hidden).any():
        return False
    return raster.palette is None or bool(is_zero[hidden].all())


def _is_uniform(values: np.ndarray, ndim: int) -> bool:
    return bool((values == values[(0,) * ndim]).all())


def _is_grey(rgb: np.ndarray, is_lossy: bool = False) -> bool:
    if is_lossy:
        return bool(np.mean(np.ptp(rgb, axis=-1) > LOSSY_TINT) < 0.001)
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])


def _is_black_and_white(values: np.ndarray) -> bool:
    """Ringing and soft edges are thin, whereas a third class or a soft mask has areas of grey."""
    from scipy.ndimage import minimum_filter

    if values.ndim == 3 and not _is_grey(values, is_lossy=True):
        return False
    grey = values if values.ndim == 2 else values[..., 1]
    if grey.max() < 128:
        return not grey.any()
    is_between = (grey > LOSSY_TINT) & (abs(grey - np.median(grey[grey > 127])) > LOSSY_TINT)
    return bool(minimum_filter(is_between, LOSSY_BLOCK + 1).mean() < 0.001)


def _from_jpeg(values: np.ndarray) -> np.ndarray:
    """Recover a black and white mask from JPEG's ringing, which destroys any other ids."""
    if not _is_black_and_white(values):
        raise InputError("it is compressed like a JPEG, which changes class ids; save masks as PNG")
    return ((values if values.ndim == 2 else values @ _LUMA) > 127) * np.uint8(255)


def _from_palette(indices: Bytes, palette: Bytes, colors: Bytes | None) -> Integers:
    """Go by colour where an editor or optimiser has renumbered the classes' own colours."""
    greys = palette[palette[:, 0] != 255, 0]
    if _is_grey(palette) and 0 < greys.max(initial=0) < DARKEST_PAINT:  # they were grey ids
        return palette[:, 0].take(indices, mode="clip")
    if colors is None:
        if palette[:1].sum() == 3 * 255 and not palette[1:].any():
            cause = "its palette is white and then black, so either may be class 0"
            raise OpenQuestion(f"{cause}; {_GIVE_COLORS}", "classes")
        return indices
    if np.array_equal(palette, PALETTE[: len(palette)]) or indices.max() >= len(palette):
        return indices
    ids = _look_up(palette, colors)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    is_foreign = (ids[used] == UNLABELLED) & palette[used].any(axis=1) & (used != 255)
    return indices if is_foreign.any() else ids[indices]


def _from_rgb(rgb: np.ndarray, colors: Bytes | None) -> Integers:
    if colors is not None:
        ids = _look_up(as_8_bit(rgb), colors)
        if not rgb[ids == UNLABELLED].any():
            return ids
    if _is_grey(rgb):  # ids, saved three times over
        return rgb[..., 0]
    peaks = [rgb[..., band].max() for band in range(3)]
    if np.count_nonzero(peaks) == 1 and max(peaks) < DARKEST_PAINT:  # as CARLA saves them
        return rgb[..., np.argmax(peaks)]
    if colors is None:
        raise OpenQuestion(f"it is a colour picture, not class ids; {_GIVE_COLORS}", "classes")
    return ids


def _look_up(rgb: np.ndarray, colors: Bytes) -> np.ndarray:
    """Return the row of `colors` that each colour equals, or UNLABELLED."""
    known, ids = np.unique(_pack(colors), return_index=True)
    packed = _pack(rgb).ravel()
    starts = np.flatnonzero(np.append(True, packed[1:] != packed[:-1]))  # one search for each run
    places = np.searchsorted(known, packed[starts]).clip(max=len(known) - 1)
    found = np.where(known[places] == packed[starts], ids[places], UNLABELLED)
    found = found.astype(np.min_scalar_type(-len(colors)))
    return np.repeat(found, np.diff(starts, append=packed.size)).reshape(rgb.shape[:-1])


def _pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., band].astype(np.int32) for band in range(3))
    return red << 16 | green << 8 | blue
