"""Unary energies and features for `densecrf`. M is the number of labels, N that of points."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.arrays import as_array, slabs
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Floats, ImageLike
from spcrf.engine.memory import streamed
from spcrf.pydensecrf._energies import minus_log

__all__ = [
    "compute_unary",
    "create_pairwise_bilateral",
    "create_pairwise_gaussian",
    "softmax_to_unary",
    "unary_from_labels",
    "unary_from_softmax",
]

_logger = logging.getLogger("spcrf")


def unary_from_softmax(
    sm: ArrayLike, scale: float | None = None, clip: float | None = 1e-5
) -> Floats:
    """Turn probabilities into energies.

    Parameters
    ----------
    sm : (M, ...) array
        Probabilities, not logits, with the classes first.
    scale : float in (0, 1], optional
        Their share in a blend with the uniform distribution.
    clip : float or None
        The least probability. The clipped values are not renormalised.

    Returns
    -------
    (M, N) float32 array
    """
    if scale is not None and not 0 < scale <= 1:
        raise InputError(f"scale must be above 0 and at most 1, not {scale}")
    sm = as_array(sm, "sm")
    if sm.ndim == 0 or len(sm) == 0:
        raise InputError(f"sm must have its classes on the first axis, but has shape {sm.shape}")
    probabilities = sm.reshape(len(sm), -1)
    energy = streamed(probabilities.shape)
    for labels in slabs(*energy.shape):
        part = probabilities[labels].astype(np.promote_types(sm.dtype, np.float32), copy=False)
        if scale is not None:
            part = scale * part + (1 - scale) / len(sm)
        minus_log(part, clip, energy[labels])
    return energy


def unary_from_labels(
    labels: ArrayLike, n_labels: int, gt_prob: float, zero_unsure: bool = True
) -> Floats:
    """Turn a map of labels into energies.

    Parameters
    ----------
    labels : array of N whole numbers, in any shape
    n_labels : int
        M, which does not count an unsure 0.
    gt_prob : float in (0, 1)
        The probability of each point's given label. The others share the rest.
    zero_unsure : bool
        If true, 0 means "any label" and label k becomes row k - 1.

    Returns
    -------
    (M, N) float32 array
    """
    if not 0 < gt_prob < 1:
        raise InputError(f"gt_prob must lie between 0 and 1, not {gt_prob}")
    if n_labels < 2:
        raise InputError(f"n_labels must be at least 2, not {n_labels}; background is a label too")
    labels = as_array(labels, "labels").ravel()
    rows = labels.astype(np.intp)
    first = 1 if zero_unsure else 0
    # Negative labels count from the end, as they do in pydensecrf.
    unknown = (rows != labels) | (rows < first - n_labels) | (rows >= first + n_labels)
    if unknown.any():
        raise InputError(
            f"labels holds {labels[unknown][0]}, but with n_labels={n_labels} and "
            f"zero_unsure={zero_unsure} they are the whole numbers 0 to {first + n_labels - 1}"
        )
    energy = np.full((n_labels, len(rows)), -np.log((1 - gt_prob) / (n_labels - 1)), np.float32)
    energy[rows - first, np.arange(len(rows))] = -np.log(gt_prob)
    if zero_unsure:
        np.copyto(energy, np.log(n_labels), where=rows == 0)
    return energy


def create_pairwise_gaussian(sdims: Sequence[float], shape: Sequence[int]) -> Floats:
    """Return the (D, N) float32 positions of a grid, divided by the kernel's widths.

    Parameters
    ----------
    sdims, shape : sequences of D numbers
        The width and size along each axis, in array order: the reverse of ``sxy``.
    """
    if np.shape(sdims) != (len(shape),):
        raise InputError(f"sdims must have one width for each axis of {tuple(shape)}, not {sdims}")
    return _features(np.indices(shape, np.float32, sparse=True), sdims, shape)


def create_pairwise_bilateral(
    sdims: Sequence[float], schan: float | Sequence[float], img: ImageLike, chdim: int = -1
) -> Floats:
    """Return an image's positions and then its channels, divided by the kernel's widths.

    Parameters
    ----------
    sdims : sequence
        The width along each axis, in array order.
    schan : number, or one for each channel
        The width in the image's own units.
    img : array
    chdim : int
        The channel axis. -1 means that there is **none**, not that it is the last.

    Returns
    -------
    (D + channels, N) float32 array
        As in pydensecrf, the axes and channels that are given no width stay undivided.
    """
    image = as_array(img, "img")
    channels = image[None] if chdim == -1 else np.moveaxis(image, chdim, 0)
    shape = channels.shape[1:]
    color_widths = np.full(len(channels), schan) if np.ndim(schan) == 0 else schan
    widths = [
        *_padded_widths("sdims", sdims, len(shape), "axes"),
        *_padded_widths("schan", color_widths, len(channels), "channels"),
    ]
    return _features([*np.indices(shape, np.float32, sparse=True), *channels], widths, shape)


def compute_unary(labels: ArrayLike, M: int, GT_PROB: float = 0.5) -> Floats:
    """Deprecated form of `unary_from_labels`."""
    _logger.warning("compute_unary is deprecated; use unary_from_labels")
    return unary_from_labels(labels, M, GT_PROB)


def softmax_to_unary(sm: ArrayLike, GT_PROB: float = 1) -> Floats:
    """Deprecated form of `unary_from_softmax`, which does not clip."""
    _logger.warning("softmax_to_unary is deprecated; use unary_from_softmax")
    return unary_from_softmax(sm, None if GT_PROB == 1 else GT_PROB, clip=None)


def _padded_widths(name: str, widths: Any, count: int, things: str) -> list[float]:
    if np.ndim(widths) != 1 or len(widths) > count:
        raise InputError(
            f"{name} must have one width for each of the image's {count} {things}, not {widths}; "
            "chdim names the channel axis"
        )
    return [*widths, *[1] * (count - len(widths))]


def _features(
    sources: Sequence[np.ndarray], widths: Sequence[float], shape: Sequence[int]
) -> Floats:
    features = np.empty((len(sources), *shape), np.float32)
    for plane, source, width in zip(features, sources, widths, strict=True):
        np.divide(source.astype(np.float32, copy=False), width, out=plane)
    return features.reshape(len(features), -1)
