"""Checking the images and masks that callers pass."""

from collections.abc import Sequence

import numpy as np

from spcrf._shared.arrays import as_array, size_text
from spcrf._shared.errors import InputError
from spcrf._shared.nodata import find_data, from_pillow, is_nodata, one_band
from spcrf._shared.typing import ImageLike
from spcrf.grid.features import Features, KumarHebert

MAX_BYTES = 2**33
MAX_IMAGE_VALUES = 2**28
INFERENCE_BYTES_PER_PIXEL = 200
TRAIN_ON_LESS = "train on fewer or smaller images"

# The values for the two classes, in the order in which they are tried.
CLASS_PAIRS = ((0, 1), (0, 255), (-1, 1), (0, 65535))
USUAL_VOID = 255


class ExampleError(InputError):
    """A problem with one image or mask of several."""

    def __init__(self, index: int, cause: str, in_image: bool = True) -> None:
        super().__init__(index, cause, in_image)
        self.index, self.cause, self.in_image = index, cause, in_image

    def __str__(self) -> str:
        return f"{'image' if self.in_image else 'mask'} {self.index}: {self.cause}"


def as_features(
    image: ImageLike,
    channel_axis: int | None = None,
    *,
    size: Sequence[int] | None = None,
    channels: int | None = None,
    nodata: float | None = None,
) -> np.ma.MaskedArray:
    """View an image as (D, H, W), without alpha and masked where it has no data.

    Its channel axis is found from what is known of the result.
    """
    image, has_alpha = from_pillow(image)
    channel_axis = channel_axis if has_alpha is None else -1
    mask = image.mask if isinstance(image, np.ma.MaskedArray) else np.ma.nomask
    array = np.ma.masked_array(as_array(image, "an image"), mask)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"an image must be (H, W), (H, W, D) or (D, H, W), not {array.shape}")
    if channel_axis not in (None, 0, 2, -1):
        raise InputError(f"`channel_axis=` must be 0 or -1, not {channel_axis}")
    if array.ndim == 2:
        views = [array[None]]
    else:
        axes = (0, -1) if channel_axis is None else (channel_axis,)
        views = [np.moveaxis(array, axis, 0) for axis in axes]
    if size is not None and not (views := [v for v in views if v.shape[1:] == tuple(size)]):
        raise InputError(
            f"the features are {size_text(array.shape)} but the mask is {size_text(size)}: "
            "give both the same rows and columns"
        )
    if channels is not None:
        views = [v for v in views if len(v) == channels] or [
            v for v in views if len(v) == channels + 1
        ]
    views = [_data_of(v, nodata, len(v) != channels and has_alpha) for v in views]
    if channels is not None and not (views := [v for v in views if len(v) == channels]):
        raise InputError(
            f"the features are {size_text(array.shape)}, but the model takes {channels} "
            "for each pixel: give every image the same channels"
        )
    if len(views) > 1 and array.size > 1:
        raise InputError(
            f"the channels of this {size_text(array.shape)} array could come first or last: "
            "give `channel_axis=0` or `channel_axis=-1`"
        )
    return views[0]


def _data_of(
    image: np.ma.MaskedArray, nodata: float | None, has_alpha: bool | None
) -> np.ma.MaskedArray:
    kept, valid = find_data(np.moveaxis(image.data, 0, -1), nodata=nodata, has_alpha=has_alpha)
    if valid is None:
        return image[kept]
    return np.ma.masked_array(image.data[kept], np.ma.getmaskarray(image)[kept] | ~valid)


def bytes_per_pixel(features: Features, channels: int) -> int:
    """Return the memory that a pixel's inference holds, and its features if they are ours."""
    at_nodes, at_edges = features.counts(channels) if isinstance(features, KumarHebert) else (0, 0)
    return 8 * (at_nodes + 2 * at_edges) + INFERENCE_BYTES_PER_PIXEL


def check_memory(features: Features, channels: int, pixels: int, remedy: str) -> None:
    """Refuse, before computing them, features that would not fit in `MAX_BYTES`."""
    limit = MAX_BYTES // bytes_per_pixel(features, channels)
    if pixels > limit:
        raise InputError(
            f"{pixels:,} pixels are over the limit of {limit:,} for these features: {remedy}"
        )


def check_size(values: int) -> None:
    """Refuse an image that is too large to predict, given its pixels times its channels."""
    if values > MAX_IMAGE_VALUES:
        raise InputError(
            f"{values:,} values are over the limit of {MAX_IMAGE_VALUES:,}: split the image"
        )


def as_mask(mask: ImageLike) -> np.ma.MaskedArray:
    """Return a mask as an (H, W) array, masked where it has no data, or refuse it."""
    array = as_array(one_band(mask), "a mask")
    void = is_nodata(array) | (mask.mask if isinstance(mask, np.ma.MaskedArray) else False)
    array = np.ma.masked_array(np.where(void, False, array), void)
    if array.ndim == 3 and 1 in (len(array), array.shape[-1]):
        array = array[0] if len(array) == 1 else array[..., 0]
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"a mask must be (H, W), not {array.shape}")
    if (array.data != np.rint(array.data, dtype=float)).any():
        raise InputError("the mask holds fractions: threshold it to two classes")
    return array


def find_classes(
    masks: Sequence[np.ndarray], void: int | None, expected: tuple[int, int] | None = None
) -> tuple[int, int]:
    """Return the values that the masks give the two classes. Any other value in them is void.

    The masks must show both classes, unless they keep to the `expected` pair.
    """
    values: set[int] = set()
    for index, mask in enumerate(masks):
        values.update(map(int, np.unique(np.ma.compressed(mask))))
        is_usual_void = void is None and values - {0, USUAL_VOID}
        labels = values - {USUAL_VOID if is_usual_void else void}
        if not any(labels.issubset(pair) for pair in CLASS_PAIRS):
            shown = ", ".join(map(str, sorted(labels)[:8])) + ", ..." * (len(labels) > 8)
            cause = (
                f"with this one the masks hold {shown}, but the grid CRF learns two classes: "
                "label them 0/1, 0/255 or -1/+1, and name any void value with `void=`"
            )
            raise ExampleError(index, cause, in_image=False)
    if expected and labels.issubset(expected):
        return expected
    if len(labels) < 2:
        raise InputError("the masks show only one class, or none: add one that shows both")
    return min(labels), max(labels)
