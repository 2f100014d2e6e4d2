"""Settling what any accepted scores mean, and where they lie."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from spcrf._shared.arrays import Shape, inspect_array
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import check_classes, check_pixels
from spcrf._shared.nodata import one_band
from spcrf._shared.typing import Bytes, Floats, Integers, ScoresLike
from spcrf.scores import kinds, placement
from spcrf.scores.activations import (
    from_independent,
    from_regions,
    is_activation_maps,
    with_background,
)
from spcrf.scores.axes import ClassesFirst, arrange
from spcrf.scores.labels import from_one_hot, hard_labels, is_hard_mask
from spcrf.scores.options import Decision, Declared, ScoreOptions
from spcrf.scores.settled import Scores

Guide = Callable[[], Bytes]  # returns the image's (H, W, B) colours, if its edges are needed

_NO_BACKGROUND = "if no channel is for the background, give `background=0.5`"


def as_scores(
    scores: ScoresLike | Scores,
    image: Shape,
    options: ScoreOptions | None = None,
    batch: Decision | None = None,
    guide: Guide | None = None,
) -> Scores:
    """Settle how to read scores for an image of this size, looking at little more than a sample.

    `scores` is an array, a tensor, a Pillow image, a dictionary of activation maps, or an object
    with a NumPy `dtype` and a `shape` that reads windows on being sliced. What they leave open, and
    neither `batch` nor the `guide` settles, raises an `OpenQuestion`.
    """
    if not isinstance(scores, Scores):
        scores = read_scores(scores, image, options, batch)
    return place(scores, batch, guide)


def read_scores(
    scores: ScoresLike,
    image: Shape,
    options: ScoreOptions | None = None,
    batch: Decision | None = None,
    declared: Declared | None = None,
) -> Scores:
    """Do what `as_scores` does, but leave the choice among their `placements` to `place`."""
    options, batch, declared = (
        options or ScoreOptions(),
        batch or Decision(),
        declared or Declared(),
    )
    check_pixels(image)
    if is_activation_maps(scores):
        read = _from_activation_maps(scores, image, options)
    elif isinstance(scores, Mapping):
        raise InputError(f"the scores are a dictionary of {[*scores][:8]}; pass one of its arrays")
    else:
        if getattr(scores, "mode", None) == "P" or options.describes_labels:
            options = replace(options, scores_are=options.scores_are or "labels")
        if isinstance(scores, np.ma.MaskedArray) and np.ma.is_masked(scores):
            scores, declared = np.ma.filled(scores.astype(np.float32), np.nan), Declared(math.nan)
        array = scores if _reads_windows(scores) else inspect_array(one_band(scores), "the scores")
        source = arrange(array, image, options.class_axis, batch)
        check_classes(source.shape[0])
        # A 0 is too often inherited from the image, and is a score or a class.
        nodata = None if declared.nodata in (0, options.unknown) else declared.nodata
        source = replace(source, nodata=nodata, valid=declared.valid)
        if declared.regions:
            read = _from_regions(source, declared.regions)
        else:
            read = _from_array(source, options, batch)
        if declared.nodata == 0 and read.source is source and read.sums_to_one:
            read = replace(read, source=replace(source, nodata=0))
    placements = placement.allowed(read.shape[1:], image, options.fit, declared.extent)
    extent, classes = placements.extent(placements.first), max(read.classes, batch.classes or 0)
    return replace(read, extent=extent, placements=placements, classes=classes)


def place(scores: Scores, batch: Decision | None = None, guide: Guide | None = None) -> Scores:
    """Choose among the scores' placements, as their batch has or else by the image's edges."""
    if not (placements := scores.placements):
        return scores
    name = batch.placement if batch and batch.is_any_aspect >= placements.is_far else None
    if not placements.is_open:
        name = name if name and name != placement.UNDECIDED else placements.first
    elif not name and guide and (found := placement.weigh(placements, scores.lenient(), guide())):
        name = placement.choose([found])
    elif not name:
        # With no outlines all agree, but scores of another aspect may be another image's.
        is_safe = placements.is_presumed or (guide and not placements.is_far)
        name = placements.first if is_safe else placement.UNDECIDED
    if name == placement.UNDECIDED:
        raise placements.question()
    return replace(scores, extent=placements.extent(name), placements=None)


def _reads_windows(scores: object) -> TypeGuard[np.ndarray]:
    """Tell a reader, such as an HDF5 dataset, that must not be loaded whole."""
    dtype = getattr(scores, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "buif" and hasattr(scores, "shape")


def _from_array(source: ClassesFirst, options: ScoreOptions, batch: Decision) -> Scores:
    stated, channels = options.scores_are, source.shape[0]
    if stated == "labels" and channels == 1:
        return _from_labels(source, options, batch, Decision("labels"))
    values = kinds.sample(source)
    if channels == 3 and np.ptp(values) and not np.ptp(values, axis=0).any():  # a grey picture
        return _from_array(replace(source, shape=(1, *source.shape[1:])), options, batch)
    shows = Decision(class_axis=source.class_axis if channels > 1 else None)
    if options.describes_maps:
        return _from_independent(source, values, options, shows)
    if channels == 1:
        usual = batch.scale[1] if batch.scale and batch.scale[0] == source.type_name else None
        is_soft = batch.kind == "logits" and batch.channels == 1 and values.min() < 0
        if is_hard_mask(values, stated, usual) and not is_soft:
            return _from_labels(source, options, batch, shows)
        if batch.kind == "labels" and source.type_name[0] != "f":
            return _from_labels(source, options, batch, shows)
        kind, scale = kinds.of_one_channel(values, source, stated, batch)
        if kind != "logits" and values.max() > scale / 2:
            shows = shows._replace(scale=(source.type_name, scale))
    else:
        if labels := from_one_hot(source, values):
            return _from_one_hot(labels, source, values, options, batch, shows)
        if stated == "labels":
            return _from_labels(source, options, batch, shows)
        kind, scale = kinds.of_channels(values, stated, batch)
        if kind == "sigmoids":
            lacks = kinds.lack_background(values / scale, kind)
            shows = shows._replace(is_independent=lacks)
            if lacks if batch.is_independent is None else batch.is_independent:
                return _from_independent(source, values, options, shows)
        # Once logits are stated, only twice the evidence is a reason to doubt the softmax.
        evidence = values / np.float32(2 if stated else 1)
        is_doubtful = kind == "logits" and kinds.lack_background(evidence, kind)
        if is_doubtful and (batch.kind, batch.channels) != (kind, channels):
            cause = "over much of the image, every channel's logit is well below 0"
            remedy = f"{_NO_BACKGROUND}, and otherwise give their softmax"
            raise OpenQuestion(f"{cause}; {remedy}", "background")
    classes = _channel_classes(channels, options, batch)
    shows = shows._replace(kind=kind, channels=channels)
    return Scores(source, kind, np.arange(classes), classes, scale, shows=shows)


def _channel_classes(channels: int, options: ScoreOptions, batch: Decision) -> int:
    classes = max(channels, 2)
    if options.class_count not in (None, classes):
        message = f"the scores have {classes} classes, but `class_count={options.class_count}`"
        raise OpenQuestion(message, "class_count")
    if batch.channels and max(batch.channels, 2) != classes:
        raise InputError(
            f"these scores have {classes} classes, but the others have {max(batch.channels, 2)}; "
            f"give each network a batch of its own, or, {_NO_BACKGROUND}"
        )
    return classes


def _from_one_hot(
    labels: ClassesFirst,
    source: ClassesFirst,
    values: Floats,
    options: ScoreOptions,
    batch: Decision,
    shows: Decision,
) -> Scores:
    if any((rows == -1).any() for _, rows in labels.scan()):
        if options.scores_are == "sigmoids":
            return _from_independent(source, values, options, shows._replace(is_independent=True))
        if options.scores_are not in ("labels", "probabilities"):
            remedy = f'{_NO_BACKGROUND}, or `scores_are="labels"` if those pixels are unlabelled'
            raise OpenQuestion(f"some pixels are in none of the masks; {remedy}", "background")
        if options.scores_are == "labels":
            options = replace(options, unknown=-1)
        else:
            labels = replace(labels, nodata=-1)
    classes = _channel_classes(source.shape[0], options, batch)
    read = _from_labels(labels, options, Decision(), shows)
    return replace(read, classes=classes, shows=shows._replace(channels=source.shape[0]))


def _from_independent(
    source: ClassesFirst, values: Floats, options: ScoreOptions, shows: Decision
) -> Scores:
    stated, scale = options.scores_are, kinds.map_scale(values)
    if not (stated or scale) and values.min() >= 0:
        raise InputError(f"the activation maps reach {values.max():g}; scale each to peak at 1")
    if stated == "logits" and scale and values.max() > 0 and values.min() <= 0.1 * scale:
        raise OpenQuestion(
            'the maps are never negative, so no logits; give `scores_are="sigmoids"`', "scores_are"
        )
    is_logits = stated == "logits" or not (stated or scale)
    maps = source.read((slice(None),) * (len(source.shape) - 1)).astype(np.float32)
    if not is_logits:
        maps = kinds.as_chances(maps, scale or 1, "sigmoids")
    planes, kind = from_independent(maps, is_logits, options)
    ids = np.arange(len(planes))
    classes = _class_count(ids, options)
    if not is_logits and all(((each == 0) | (each == 1)).all() for each in maps):
        read = _from_labels(
            ClassesFirst.of(planes.argmax(axis=0)[None]), options, Decision(), shows
        )
        return replace(read, classes=classes)
    shows = shows._replace(summary="maps with no background channel")
    from_network = is_logits or not options.describes_maps
    source = ClassesFirst.of(planes, source.has_gaps)
    return Scores(source, kind, ids, classes, from_network=from_network, shows=shows)


def _from_regions(source: ClassesFirst, regions: tuple[int, ...]) -> Scores:
    if len(regions) != source.shape[0] or min(regions) < 0:
        raise InputError(
            f"the scores have {source.shape[0]} channels, but their regions are {list(regions)}; "
            "keep them with their own model's files"
        )
    check_classes(classes := max(regions) + 1)
    planes = from_regions(source.read((slice(None),) * (len(source.shape) - 1)), regions)
    shows = Decision(summary="regions, each laid over the last")
    return Scores(
        ClassesFirst.of(planes), "probabilities", np.arange(classes), classes, shows=shows
    )


def _from_activation_maps(maps: Mapping[Any, Any], image: Shape, options: ScoreOptions) -> Scores:
    planes, ids = with_background(maps, image, options)
    shows = Decision(summary="activation maps (see `background=`)")
    if len(ids) == 1:  # A lone plane would be taken for a foreground score.
        blank = ClassesFirst.of(np.broadcast_to(ids[0], (1, *image)))
        return _from_labels(blank, options, Decision(), shows)
    source, classes = ClassesFirst.of(planes), _class_count(ids, options)
    return Scores(source, "probabilities", ids, classes, from_network=False, shows=shows)


def _from_labels(
    source: ClassesFirst, options: ScoreOptions, batch: Decision, shows: Decision
) -> Scores:
    labels = hard_labels(source, options, bool(batch.is_multiclass))
    classes = _class_count(labels.ids, options)
    shows = shows._replace(is_multiclass=classes > 2 or None, summary=shows.summary or "labels")
    return Scores(
        source, "labels", labels.ids, classes, from_network=False, labels=labels, shows=shows
    )


def _class_count(ids: Integers, options: ScoreOptions) -> int:
    if options.class_count and ids[-1] >= options.class_count:
        message = f"the scores have class {ids[-1]}, past `class_count={options.class_count}`"
        raise OpenQuestion(message, "class_count")
    return options.class_count or max(int(ids[-1]) + 1, 2)
