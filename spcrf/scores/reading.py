"""Any accepted scores as one object, which hands the engine a checked window at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import numpy as np

from spcrf._shared.arrays import Extent, Shape, Window, inspect_array
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import check_classes, check_pixels
from spcrf._shared.typing import Bools, Floats, Integers, ScoresLike
from spcrf.scores import kinds
from spcrf.scores.activations import is_activation_maps, with_background
from spcrf.scores.axes import ClassesFirst, arrange, extent_of
from spcrf.scores.labels import HardLabels, hard_labels
from spcrf.scores.options import Decision, ScoreOptions


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores whose meaning is settled. They slice like a (K, *size) float32 array.

    Attributes
    ----------
    kind : str
        One of `KINDS`. All but logits come out as probabilities.
    extent : (start, stop) for each axis
        The part of their grid that the image spans, in cells, at whatever size it is seen.
    ids : (K,) integers
        The class of each plane, ascending. Label maps and activation maps leave absent ones out.
    classes : int
        The number of classes in all.
    from_network : bool
        False for label maps and activation maps, whose probabilities are only a convention.
    """

    source: ClassesFirst
    kind: str
    extent: Extent
    ids: Integers
    classes: int
    certainty: float = 1.0
    from_network: bool = True
    labels: HardLabels | None = None
    valid: Bools | None = None

    @property
    def class_axis(self) -> str | None:
        """Where the stored array has its classes: "first", "last", or None if it has one plane."""
        return self.source.class_axis if self.source.shape[0] > 1 else None

    @property
    def are_scribbles(self) -> bool:
        """Whether this is a label map with unlabelled pixels."""
        return self.labels is not None and self.labels.has_unknown

    @property
    def shape(self) -> Shape:
        return (len(self.ids), *self.source.shape[1:])

    def within(self, valid: Bools | None) -> "Scores":
        """Excuse full-size scores from being finite where the image has no data."""
        same_grid = valid is not None and valid.shape == self.shape[1:]
        return replace(self, valid=valid) if same_grid else self

    def __getitem__(self, index: Window) -> Floats:
        values = self.source.read(index[1:])
        if self.labels:
            return self.labels.probabilities(values)
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(values, np.float32)
        if self.valid is not None:
            values = np.where(self.valid[index[1:]], values, np.float32(0))
        if self.kind == "logits":
            # A finite sum proves it in one pass. One that overflows proves nothing.
            if not np.isfinite(np.einsum("i->", values.ravel())) and not np.isfinite(values).all():
                raise kinds.not_finite(self.source)
            return values if len(values) > 1 else np.concatenate([np.zeros_like(values), values])
        low, high = float(values.min()), float(values.max())
        if not np.isfinite(low + high):
            raise kinds.not_finite(self.source)
        kinds.check_probabilities(low / self.certainty, high / self.certainty, self.kind)
        if self.certainty != 1:
            values = values / np.float32(self.certainty)
        return values if len(values) > 1 else np.concatenate([1 - values, values])


def as_scores(
    scores: ScoresLike | Scores,
    image: Shape,
    options: ScoreOptions | None = None,
    batch: Decision | None = None,
) -> Scores:
    """Settle how to read scores for an image of this size, looking at little more than a sample.

    `scores` is an array, a tensor, a Pillow image, a dictionary of activation maps, or an object
    with a NumPy `dtype` and a `shape` that reads windows on being sliced. What they leave open, and
    `batch` does not settle, raises an `OpenQuestion`.
    """
    if isinstance(scores, Scores):
        return scores
    options, batch = options or ScoreOptions(), batch or Decision()
    check_pixels(image)
    if is_activation_maps(scores):
        return _from_activation_maps(scores, image, options)
    if isinstance(scores, Mapping):
        raise InputError(f"the scores are a dictionary of {[*scores][:8]}; pass one of its arrays")

    is_palette = getattr(scores, "mode", None) == "P"
    array = scores if _reads_windows(scores) else inspect_array(scores, "the scores")
    source = arrange(array, image, options.class_axis, options.fit, batch.class_axis)
    check_classes(source.shape[0])
    extent = extent_of(source.shape[1:], image, options.fit)

    if options.background is not None or options.background_power is not None:
        stack = source.read((slice(None),) * len(image))
        return _from_activation_maps({"keys": np.arange(len(stack)), "cam": stack}, image, options)

    kind = options.scores_are or ("labels" if is_palette or options.describes_labels else None)
    sample = kinds.sample(source)
    kind = kind or kinds.guess_kind(sample, array.dtype, batch.kind)
    if kind == "labels":
        return _from_labels(source, extent, options)
    classes = max(source.shape[0], 2)
    if options.class_count not in (None, classes):
        message = f"the scores have {classes} classes, but `class_count={options.class_count}`"
        raise OpenQuestion(message, "class_count")
    certainty = 1.0 if kind == "logits" else kinds.certainty(sample, array.dtype, kind)
    return Scores(source, kind, extent, np.arange(classes), classes, certainty)


def _reads_windows(scores: object) -> TypeGuard[np.ndarray]:
    """Tell a reader, such as an HDF5 dataset, that must not be loaded whole."""
    dtype = getattr(scores, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "buif" and hasattr(scores, "shape")


def _from_activation_maps(maps: Mapping[Any, Any], image: Shape, options: ScoreOptions) -> Scores:
    planes, ids = with_background(maps, image, options)
    if len(ids) == 1:  # A lone plane would be taken for a foreground score.
        blank = arrange(np.broadcast_to(ids[0], image), image)
        return _from_labels(blank, extent_of(image, image, None), options)
    source = ClassesFirst(planes, None, "first", planes.shape)
    extent = extent_of(planes.shape[1:], image, options.fit)
    classes = _class_count(ids, options)
    return Scores(source, "probabilities", extent, ids, classes, from_network=False)


def _from_labels(source: ClassesFirst, extent: Extent, options: ScoreOptions) -> Scores:
    labels = hard_labels(source, options)
    classes = _class_count(labels.ids, options)
    return Scores(source, "labels", extent, labels.ids, classes, from_network=False, labels=labels)


def _class_count(ids: Integers, options: ScoreOptions) -> int:
    if options.class_count and ids[-1] >= options.class_count:
        message = f"the scores have class {ids[-1]}, past `class_count={options.class_count}`"
        raise OpenQuestion(message, "class_count")
    return options.class_count or max(int(ids[-1]) + 1, 2)
