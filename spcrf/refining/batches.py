"""A batch in two arrays, as a training loop has it: taking it apart, and stacking its results."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from spcrf._shared.arrays import as_array
from spcrf._shared.colors import MOST_LEADING_BANDS, Colors
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Device, ImageLike
from spcrf.refining.result import Canvas, Refinement
from spcrf.scores import Decision, ScoreOptions, Scores, decide, place, read_scores

_MOST_TRAILING_BANDS = 4


class Item(NamedTuple):
    """One image's checked inputs."""

    colors: Colors
    scores: Scores
    layers: Sequence[ImageLike] | None


def is_batch(images: object, scores: object, axes: int) -> bool:
    """Tell (N, B, *shape) images with (N, C, *size) scores.

    With its bands last, a batch would look just like a volume that lacks its `spacing=`.
    """
    shape, other = (tuple(getattr(each, "shape", ())) for each in (images, scores))
    if len(shape) != axes + 2 or 0 in shape:
        return False
    if shape[1] > MOST_LEADING_BANDS or shape[-1] <= _MOST_TRAILING_BANDS:
        return False
    is_matched = len(other) == len(shape) and other[0] == shape[0]
    if not is_matched and shape[0] > 1:
        raise InputError(
            f"a batch of images {shape} needs scores ({shape[0]}, classes, ...) with as many axes, "
            f"not {other or type(scores).__name__}; if it is one volume, give `spacing=`"
        )
    return is_matched


def split(
    images: Any,
    scores: Any,
    layers: Sequence[Any] | None,
    in_color_units: Callable[..., Colors],
    options: ScoreOptions,
) -> list[Item]:
    """Read every image's inputs. What one leaves open, the others settle."""
    indices = range(len(images))
    if any(np.shape(layer)[:1] != (len(images),) for layer in layers or ()):
        raise InputError(f"each layer of `segments=` must be a batch of {len(images)} maps")
    # A masked array keeps its mask.
    pixels = images if isinstance(images, np.ndarray) else as_array(images, "the images")
    pixels = np.moveaxis(pixels, 1, -1)
    options = replace(options, class_axis=options.class_axis or "first")

    @functools.cache
    def colors(index: int) -> Colors:
        return in_color_units(pixels[index], bands_are_last=True)

    def read(index: int, so_far: Decision) -> Scores:
        return read_scores(scores[index], pixels.shape[1:-1], options, so_far)

    def item(index: int) -> Item:
        with naming_image(index):
            placed = place(read(index, decision), decision, lambda: colors(index).values)
            given = None if layers is None else [layer[index] for layer in layers]
            return Item(colors(index), placed, given)

    decision = decide(read, indices, lambda index, _: colors(index).values)
    items = [item(index) for index in indices]
    classes = max(each.scores.classes for each in items)  # Label maps show only their own.
    return [each._replace(scores=replace(each.scores, classes=classes)) for each in items]


@contextmanager
def naming_image(index: int) -> Iterator[None]:
    """Say in any `InputError` which image it is about."""
    try:
        yield
    except InputError as error:
        error.args = f"image {index}: {error}", *error.args[1:]
        raise


def stack(results: Sequence[Refinement], out: np.ndarray | None, device: Device) -> Refinement:
    """Join the images' results. Their probabilities may be in `out`, or on the `device`."""
    shape, classes = results[0].labels.shape, results[0].classes
    masks = [np.broadcast_to(each.valid is None or each.valid, shape) for each in results]
    valid = None if all(each.valid is None for each in results) else np.stack(masks)
    labels = Canvas((len(results), *shape), valid, np.arange(classes), classes).blank_labels()
    for target, each, mask in zip(labels, results, masks, strict=True):
        np.copyto(target, each.labels, where=mask)

    def probabilities() -> Any:
        if out is not None:
            return out
        if device is None:
            return np.stack([each.probabilities for each in results])
        import torch

        return torch.stack([torch.as_tensor(each.probabilities, device=device) for each in results])

    return Refinement(labels, valid, classes, probabilities, is_batch=True).to(device)
