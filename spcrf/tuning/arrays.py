"""`spcrf.tune`: tuning on arrays."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

from spcrf._shared.arrays import relative_steps, snapshot
from spcrf._shared.colors import Colors, as_colors, image_shape
from spcrf._shared.errors import InputError
from spcrf._shared.threads import as_threads
from spcrf._shared.typing import ImageLike, ScoresLike
from spcrf.metrics import make_scorer
from spcrf.metrics.evaluation import Void
from spcrf.metrics.label_maps import LabelMapSource
from spcrf.metrics.labels import as_labels
from spcrf.parameters import ParameterSource
from spcrf.refining import Setup, set_up
from spcrf.scores import Decision, ScoreOptions, Scores, as_scores, decide, read_scores
from spcrf.tuning.labelled import Labelled, check_sample, common_classes
from spcrf.tuning.trials import Sample
from spcrf.tuning.tuner import DEFAULT_BUDGET, Tuner, Tuning
from spcrf.weights import WeightSource

T = TypeVar("T")
Reading = tuple[Sequence[float] | None, dict[str, Any], ScoreOptions]  # spacing, colours and scores


def tune(
    images: Sequence[ImageLike],
    scores: Sequence[ScoresLike],
    truths: Sequence[ImageLike],
    *,
    model: str | None = None,
    params: ParameterSource | None = None,
    metric: str = "mean_iou",
    budget: int = DEFAULT_BUDGET,
    fixed: Collection[str] = (),
    void: Void = "auto",
    classes: int | None = None,
    label_map: LabelMapSource | None = None,
    mean_over: str = "truth",
    segments: Sequence[Sequence[ImageLike]] | None = None,
    weights: WeightSource | None = None,
    threads: int = 1,
    progress: Callable[[], object] = lambda: None,
    **options: Any,
) -> Tuning:
    """Search a model's parameters on half of some labelled images, and judge them on the rest.

    Parameters
    ----------
    images, scores, truths : sequences of one length, at least 4
        Each item as for `refine` and `evaluate`. A sequence may load its items when indexed.
    model, params
        The model and its starting parameters, as for `refine`.
    metric : a name from `spcrf.metrics.FIGURES`
    budget : int
        The most sets of parameters to try.
    fixed : names of parameters
        These keep their starting values. So does ``iterations``, always.
    void, classes, label_map, mean_over
        As for `evaluate`.
    segments : a list of layers for each image, optional
    weights : path or mapping, optional
        The trained weights of `learned` or the CRF-RNN models, which stay as they are.
    threads : int
        How many images to work on at once. The result is the same.
    progress : callable, optional
        Called each time that an image has been refined.
    **options
        `refine`'s keywords for reading images and scores, and starting values of parameters.

    Returns
    -------
    Tuning
        Its ``parameters`` go to ``refine(params=...)``. They are the starting ones unless others
        were better, beyond chance, on the held-out images.
    """
    threads, reading = as_threads(threads), take_reading(options)
    setup = set_up(model, params, weights, **options)
    tuner = Tuner(setup, metric, budget, fixed, mean_over)
    scoring = {"void": void, "classes": classes, "label_map": label_map, "figures": [metric]}
    labelled = from_arrays(setup, images, scores, truths, segments, reading, scoring)
    return tuner.run(labelled, threads, progress)


def take_reading(options: dict[str, Any]) -> Reading:
    """Take `refine`'s keywords for reading images and scores out of some options."""

    def take(*names: str) -> dict[str, Any]:
        return {name: options.pop(name) for name in names if name in options}

    score_options = ScoreOptions(**take(*(f.name for f in dataclasses.fields(ScoreOptions))))
    return options.pop("spacing", None), take("value_range", "bands", "nodata"), score_options


def from_arrays(
    setup: Setup,
    images: Sequence[ImageLike],
    scores: Sequence[ScoresLike],
    truths: Sequence[ImageLike],
    segments: Sequence[Sequence[ImageLike]] | None,
    reading: Reading,
    scoring: dict[str, Any],
) -> Labelled:
    """Check a caller's labelled images. `scoring` is the keywords of `make_scorer`."""
    spacing, color_options, score_options = reading
    ndim = len(relative_steps(spacing))
    lengths = [len(each) for each in (images, scores, truths, segments) if each is not None]
    if len(set(lengths)) > 1:
        raise InputError(f"there must be as many scores and truths as images, not {lengths}")

    decision = Decision()

    def colors_of(index: int) -> Colors:
        return as_colors(images[index], ndim=ndim, **color_options)

    def read(index: int, so_far: Decision) -> Scores:
        shape = image_shape(images[index], ndim)
        return read_scores(scores[index], shape, score_options, so_far)

    def load(index: int) -> Sample:
        colors = colors_of(index)
        checked = as_scores(
            scores[index], colors.shape, score_options, decision, lambda: colors.values
        )
        layers = None if segments is None else segments[index]
        sample = Sample(colors, checked, as_labels(truths[index]), spacing, layers)
        # Samples are kept, and a sequence may load the next into the same buffers.
        return snapshot(sample, colors.values, checked.source.array)

    def for_each(function: Callable[[int], T]) -> Iterator[T]:
        for index in range(len(images)):
            try:
                yield function(index)
            except InputError as error:
                raise InputError(f"image {index}: {error}") from None

    decision = decide(read, range(len(images)), lambda index, _: colors_of(index).values)
    # Every image is read once now, so that none can fail an hour into the search.
    shown = common_classes(for_each(lambda index: check_sample(load(index), setup)))
    scoring = scoring | {"classes": scoring["classes"] or shown}
    scorer = make_scorer(for_each(lambda index: as_labels(truths[index])), **scoring)
    for _ in for_each(lambda index: scorer.prepare(truths[index])):
        pass
    return Labelled(load, len(images), scorer)
