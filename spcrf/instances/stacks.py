"""Reading a stack of masks as detectors give it: its axes, its kind, and where it lies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from spcrf._shared.arrays import Extent, Shape, Window, as_array, inspect_array, size_text
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Bools, Floats, Sliceable
from spcrf.instances.proposals import Proposal
from spcrf.scores import Decision, ScoreOptions, Scores, kinds, placement
from spcrf.scores.axes import ClassesFirst
from spcrf.scores.labels import is_hard_mask
from spcrf.scores.placement import Placements

_EMPTY = Decision(summary="empty stacks")
_YOLO_STRIDE = 32
_STRAY_SHARE = 0.02  # of the masks' cells, which may lie in what a placement takes for padding


@dataclass(frozen=True)
class _Planes:
    """An array, which may still be in its file or on its device, seen as (N, h, w)."""

    array: Sliceable
    axes: tuple[int | None, int, int]  # Where it stores those three. Its others have one entry.

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis is None else self.array.shape[axis] for axis in self.axes)

    def __getitem__(self, window: Window) -> np.ndarray:
        parts = dict(zip(self.axes, window, strict=True))
        index: Any = tuple(parts.get(axis, 0) for axis in range(len(self.array.shape)))
        values, count = np.asarray(self.array[index]), self.axes[0]
        if count is None:
            return values[None]
        return np.moveaxis(values, -1, 0) if count > self.axes[1] else values


@dataclass(frozen=True, eq=False)
class Stack:
    """N masks on one grid, of a `kind` from `KINDS`. Each is read only when it is asked for."""

    planes: Sliceable
    kind: str
    certainty: float
    extent: Extent

    def __len__(self) -> int:
        return self.planes.shape[0]

    def __getitem__(self, index: int) -> Proposal:
        plane = self.planes[slice(index, index + 1), slice(None), slice(None)][0]
        if plane.dtype.kind == "f" and np.isnan(plane.max()):
            raise InputError(f"mask {index} holds NaN; fix the step that made it")
        if self.kind == "labels" and plane.dtype != bool:
            plane = plane > 0
        return Proposal(plane, self.extent, self.kind, self.certainty)

    def placed(self, outlines: Scores) -> Self:
        return replace(self, extent=outlines.extent)


def read_stack(
    masks: object, image: Shape, options: ScoreOptions, batch: Decision | None = None
) -> tuple[Stack, Scores]:
    """Return a stack that is not yet placed, and its outlines as scores, for `place` to judge."""
    fit = options.fit
    if hasattr(masks, "orig_shape") and hasattr(masks, "data"):  # ultralytics' `Masks`
        masks, fit = masks.data, fit or "letterbox"
    planes = _as_planes(masks, image)
    count, *size = planes.shape
    shows = _kind(planes, options.scores_are, batch or Decision()) if count else _EMPTY
    certainty = shows.scale[1] if shows.scale else 1
    stack = Stack(planes, shows.kind or "labels", certainty, tuple((0, side) for side in size))

    placements = _placements(tuple(size), image, fit, stack.kind == "labels")
    outlines: Floats = np.zeros((1, 1), np.float32)
    if placements.is_open:
        outlines, covered = _outlines(stack)
        placements = _without_masks_in_padding(placements, covered)
    scores = Scores.of_logits(np.stack([-outlines, outlines]))
    return stack, replace(scores, placements=placements, shows=shows)


def _as_planes(masks: Any, image: Shape) -> _Planes:
    if isinstance(masks, list | tuple) and masks:
        # SAM's automatic generator gives a dictionary for each mask.
        masks = [each.get("segmentation") if isinstance(each, Mapping) else each for each in masks]
        masks = [as_array(each, "each mask") for each in masks]
        if len(shapes := {each.shape for each in masks}) > 1:
            raise InputError(f"the masks have the shapes {sorted(shapes)}; give all one size")
    is_unread = isinstance(getattr(masks, "dtype", None), np.dtype) and masks.dtype.kind in "buif"
    array = masks if is_unread else inspect_array([] if masks is None else masks, "the masks")
    shape = tuple(array.shape)
    if 0 in shape:
        return _Planes(np.zeros((0, *image), bool), (0, 1, 2))
    if len(shape) == 2:
        return _Planes(array, (None, 0, 1))
    if len(shape) == 3:
        return _Planes(array, (2, 0, 1) if shape[:2] == image != shape[1:] else (0, 1, 2))
    if len(shape) == 4 and 1 in shape[:2]:
        return _Planes(array, (int(shape[0] == 1), 2, 3))
    hint = "; of SAM's several masks for each prompt, pick one" * (len(shape) == 4)
    raise InputError(
        f"the masks have shape {shape}, but for the {size_text(image)} image must be "
        f"(N, h, w){hint}"
    )


def _kind(planes: _Planes, stated: str | None, batch: Decision) -> Decision:
    """Judge all the masks together, as if they were one volume of foreground scores."""
    dtype = str(getattr(planes.array, "dtype", ""))
    hard = Decision("labels", summary="hard masks")
    if dtype == "bool":
        return hard
    source = ClassesFirst(planes, None, None, (1, *planes.shape))
    values = kinds.sample(source)
    if is_hard_mask(values, stated, None):
        return hard
    ids = "if they are ids, give a mask for each, as `ids == numbers[:, None, None]` makes them"
    if stated == "labels":
        raise InputError(f"hard masks have two values, but these have more; {ids}")
    try:
        kind, scale = kinds.of_one_channel(values, source, stated, batch)
    except OpenQuestion as question:
        if stated:
            raise
        cause = f"the masks run from {values.min():g} to {values.max():g}"
        remedy = f'give `scores_are="probabilities"` or "logits"; {ids}'
        raise OpenQuestion(f"{cause}; {remedy}", "scores_are") from question
    return Decision(kind, scale=(dtype, scale) if scale != 1 else None)


def _placements(size: Shape, image: Shape, fit: str | None, is_hard: bool) -> Placements:
    """Narrow what the sizes allow to what detectors do."""
    allowed = placement.allowed(size, image, fit)
    is_square = size[0] == size[1]  # A square canvas is filled by the image's longer side.
    extents = {
        name: extent
        for name, extent in allowed.extents.items()
        if not (name.startswith("part") or (is_square and "stride" in name))
    } or allowed.extents
    if is_hard and "letterbox" in extents and not any(side % _YOLO_STRIDE for side in size):
        boxed = extents["letterbox"]
        if all(side - (b - a) < _YOLO_STRIDE for side, (a, b) in zip(size, boxed, strict=True)):
            return Placements(size, image, {"letterbox": boxed, **extents})
    # SAM pads an image to a square and SAM 2 stretches it, however nearly square it is.
    return replace(allowed, extents=extents, is_presumed=allowed.is_presumed and not is_square)


def _outlines(stack: Stack) -> tuple[Floats, Bools]:
    """Return a plane whose sign changes at each mask's edge, and the cells that any covers."""
    size = stack.planes.shape[1:]
    is_odd, covered = np.zeros((2, *size), bool)
    nearest = np.full(size, 100 * stack.certainty, np.float32)  # to the level of any edge
    for index in range(len(stack)):
        proposal = stack[index]
        inside = proposal.inside
        is_odd ^= inside
        covered |= inside
        if not proposal.is_hard:
            np.minimum(nearest, np.abs(proposal.plane - np.float32(proposal.level)), out=nearest)
    return np.where(is_odd, nearest, -nearest), covered


def _without_masks_in_padding(placements: Placements, covered: Bools) -> Placements:
    def holds_the_masks(extent: Extent) -> bool:
        window = tuple(slice(max(int(start) - 1, 0), int(stop) + 2) for start, stop in extent)
        return bool(covered[window].sum() >= (1 - _STRAY_SHARE) * covered.sum())

    if not covered.any():  # Then every placement gives the same.
        return replace(placements, is_presumed=True)
    kept = {name: each for name, each in placements.extents.items() if holds_the_masks(each)}
    # Oblong masks of another aspect may be another image's, so their edges must still make a case.
    if not kept or (placements.is_far and len(set(placements.size)) > 1):
        return placements
    is_presumed = placements.is_presumed and placements.first in kept
    return replace(placements, extents=kept, is_presumed=is_presumed)
