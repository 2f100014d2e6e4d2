"""`evaluate`: from masks to figures."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Protocol, TypeVar, cast

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.errors import InputError
from spcrf._shared.typing import ImageLike, Integers
from spcrf.metrics.figures import BASIC_FIGURES
from spcrf.metrics.label_maps import LabelMapSource
from spcrf.metrics.labels import as_labels, from_two_tone, void_for, white_of
from spcrf.metrics.measures import DEFAULT_TOLERANCE
from spcrf.metrics.results import Evaluation
from spcrf.metrics.scorer import Scorer

T = TypeVar("T")

Void = int | Literal["auto"] | None


class Labelled(Protocol):
    """A result of `refine`."""

    labels: Integers


def evaluate(
    predictions: ImageLike | Labelled | Iterable[ImageLike | Labelled],
    truths: ImageLike | Iterable[ImageLike],
    *,
    void: Void = "auto",
    classes: int | None = None,
    label_map: LabelMapSource | None = None,
    figures: Iterable[str] = BASIC_FIGURES,
    trimap_widths: Iterable[int] = (),
    spacing: Sequence[float] | Sequence[Sequence[float]] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    mean_over: str = "truth",
    confusion: bool = False,
) -> Evaluation:
    """Score predicted masks against true ones, from counts pooled over all the images.

    Parameters
    ----------
    predictions, truths : one mask each, or iterables of masks in the same order
        A mask is (H, W) or (D, H, W) class ids; a prediction may also be a result of `refine`.
        A bare 3-D array is a batch of images, unless `spacing` has three numbers. Generators are
        read one mask at a time, once a mask has shown that the set is not just 0 and 255.
    void : int, None or "auto"
        The id of unlabelled pixels, which are not scored; nor are negative ids. "auto" is 255,
        except that a set that holds only 0 and 255, or only -1 and +1, has two classes.
    classes : int, optional
        How many classes there are. Any id beyond them is then refused.
    label_map : mapping or str, optional
        The class of each id in the truth, or -1 to leave it unscored. Also text such as
        "0:void,7:0", or a name: "cityscapes", "ade20k", "plus-one", "binary" or "same".
    figures : names from `spcrf.metrics.FIGURES`
        What to compute. "boundary_iou", "boundary_f", "dice", "hd95" and "surface_dice" are left
        out by default.
    trimap_widths : iterable of int
        Further band widths for ``trimap_curve``, in pixels.
    spacing : a number for each axis, or a list with such numbers for each mask
        A voxel's size, for "hd95" and "surface_dice". By default they count in pixels.
    tolerance : float
        How far apart two surfaces may lie for "surface_dice", in the unit of `spacing`.
    mean_over : "truth" or "union"
        Average over the classes in the truth, or also over those that are only predicted.
    confusion : bool
        Whether to fill ``result.confusion``, the pixels for each (true, predicted) pair.

    Returns
    -------
    Evaluation
        With ``mean_iou``, ``trimap_iou``, ``per_class()``, ``per_image()`` and more, in percent.

    Raises
    ------
    InputError
        With the remedy, if the truth plainly follows another convention than the predictions.
    """
    if getattr(predictions, "is_batch", False):
        predictions = list(cast(Labelled, predictions).labels)
    has_depth = spacing is not None and not _is_for_each(spacing) and np.shape(spacing) == (3,)
    is_volume = has_depth and getattr(truths, "ndim", None) == 3
    is_one = is_volume or _is_one_mask(truths) or hasattr(predictions, "labels")
    (masks, predicted, _), (labels, preview, shapes) = (
        _stream(each, is_one) for each in (predictions, truths)
    )
    if white := white_of(predicted):
        masks = (from_two_tone(mask, white) for mask in masks)
    scorer = make_scorer(
        preview,
        void=void,
        classes=classes,
        label_map=label_map,
        figures=figures,
        trimap_widths=trimap_widths,
        tolerance=tolerance,
        confusion=confusion,
    )

    result = Evaluation(scorer, mean_over=mean_over)
    for index, (mask, truth) in enumerate(itertools.zip_longest(masks, labels)):
        if mask is None or truth is None:
            shorter = "predictions" if mask is None else "truths"
            raise InputError(f"the {shorter} end after {index}; give one truth to each prediction")
        try:
            steps = _spacing_of(index, spacing, shapes[index], truth.ndim)
            result.add(scorer.count(mask, scorer.prepare(truth, steps)))
        except InputError as error:
            raise InputError(f"image {index}: {error}") from None
    result.check()
    return result


def make_scorer(
    truths: Iterable[Integers],
    *,
    void: Void = "auto",
    classes: int | None = None,
    label_map: LabelMapSource | None = None,
    **options: Any,
) -> Scorer:
    """Decide what 255 means in a set of true masks, reading as few of them as that takes."""
    may_be_binary = void in ("auto", None) and label_map in (None, "same") and classes in (None, 2)
    if may_be_binary and (white := white_of(truths)):
        return Scorer(void=None, classes=2, white=white, **options)
    if void == "auto":
        options["guesses_void"], void = True, void_for(classes)
    return Scorer(void=void, classes=classes, label_map=label_map, **options)


def _is_for_each(spacing: Any) -> bool:
    return isinstance(spacing, Sequence | np.ndarray) and any(map(np.ndim, spacing[:1]))


def _spacing_of(index: int, spacing: Any, shape: Shape, ndim: int) -> Sequence[float] | None:
    if _is_for_each(spacing):
        if index >= len(spacing):
            raise InputError(f"`spacing=` ends after {index}; give one for each mask")
        spacing = spacing[index]
    if np.size(spacing) == len(shape) == 3 > ndim:  # a volume of one slice has lost that axis
        return spacing[1:] if shape[0] == 1 else spacing[:-1]
    return spacing


def _is_one_mask(masks: Any) -> bool:
    if isinstance(masks, list | tuple):
        return bool(masks) and isinstance(masks[0], numbers.Number)
    return masks.ndim <= 2 if hasattr(masks, "ndim") else not isinstance(masks, Iterable)


def _unless_colored(masks: T) -> T:
    shape: Sequence[int] = getattr(masks, "shape", ())
    if len(shape) == 3 and shape[2] in (3, 4) and min(shape[:2]) >= 16:
        raise InputError(
            f"a mask of shape {tuple(shape)} is a colour picture, not class ids; look its colours "
            "up first, or move a volume's short axis to the front"
        )
    return masks


def _stream(masks: Any, is_one: bool) -> tuple[Iterator[Integers], Iterator[Integers], list[Shape]]:
    """Return the masks, a preview of them, and the shapes in which they have come so far.

    `itertools.tee` would hold dozens at a time.
    """
    listed = [masks] if is_one else _unless_colored(masks)
    seen, shapes = [], []

    def read(mask: Any) -> Integers:
        shapes.append(tuple(getattr(mask, "shape", ())))
        return _unless_colored(as_labels(getattr(mask, "labels", mask)))

    rest = map(read, listed)

    def preview() -> Iterator[Integers]:
        for mask in rest:
            seen.append(mask.copy())  # a generator may fill the same buffer again
            yield mask

    return itertools.chain(seen, rest), preview(), shapes
