"""`spcrf.refine`: the one call from an image and its scores to sharper labels."""

import copy
from collections.abc import Sequence

import numpy as np

from spcrf._shared.arrays import relative_steps
from spcrf._shared.colors import Colors, as_colors, image_shape
from spcrf._shared.errors import InputError
from spcrf._shared.threads import as_threads
from spcrf._shared.typing import ImageLike, ScoresLike, ValueRange
from spcrf.backends import DEFAULT_BACKEND
from spcrf.judge.weights import JudgeWeights
from spcrf.parameters import ParameterSource
from spcrf.refining.problem import Problem
from spcrf.refining.result import Refinement
from spcrf.refining.setup import set_up
from spcrf.scores import ScoreOptions, Scores, place, read_scores
from spcrf.weights import WeightSource


def refine(
    image: ImageLike | Colors,
    scores: ScoresLike,
    *,
    model: str | None = None,
    segments: Sequence[ImageLike] | ImageLike | None = None,
    params: ParameterSource | None = None,
    weights: JudgeWeights | WeightSource | None = None,
    engine: str = DEFAULT_BACKEND,
    threads: int = 1,
    out: np.ndarray | None = None,
    spacing: Sequence[float] | None = None,
    value_range: ValueRange | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    scores_are: str | None = None,
    class_axis: str | int | None = None,
    fit: str | None = None,
    confidence: float | None = None,
    unknown: int | None = None,
    class_count: int | None = None,
    background: float | None = None,
    background_power: float | None = None,
    **parameters: float,
) -> Refinement:
    """Pull a network's class scores onto the edges of the image. No input is changed.

    Parameters
    ----------
    image : (H, W) or (H, W, B) array, CPU tensor or Pillow image
        Any real type. With three numbers of `spacing`, (D, H, W) or (D, H, W, B).
    scores : (C, h, w) or (h, w, C) array or CPU tensor
        Logits or probabilities at any resolution, with or without a batch axis of one. Also one
        foreground channel, a label map, or a dictionary of class activation maps.
    model : str
        ``learned`` unless `params` names another of `spcrf.parameters.MODELS`.
    segments : list of arrays, optional
        Maps of segment ids or segment-filtered images, in place of the model's own layers.
    params : path or mapping, optional
        A parameter file, such as `spcrf.tune` writes.
    weights : path or mapping, optional
        What `spcrf.train` made, or the matrices of the CRF-RNN models.
    engine : {"numba", "pydensecrf"}
    threads : int
        Cores for superpixel layers and the tiles of a large image. The result is the same.
    out : (C, H, W) float array, optional
        Receives the probabilities, tile by tile. It may be a memory-mapped file.
    spacing : sequence of float, optional
        The distance between samples along each axis. Sigmas count samples of the finest axis.
    value_range, bands, nodata
        The values that count as 0 and 255, the bands to use, and the value of missing pixels.
    scores_are : {"probabilities", "logits", "sigmoids", "labels"}, optional
    class_axis : {"first", "last"}, optional
    fit : {"stretch", "crop", "letterbox"}, optional
        These three are needed only where the arrays leave them open; an error then says so.
    confidence, unknown
        For a label map: the probability of a pixel's own label (0.7), and the value of
        unlabelled pixels.
    class_count : int, optional
        The number of classes, for a label map or activation maps that lack some.
    background, background_power : float, optional
        For maps with no background channel: the score that a class must pass (0.15 for activation
        maps), or the power to which one minus the strongest map is raised.
    **parameters
        Keys of `spcrf.parameters.PARAMETERS`, such as ``iterations=5``. They override `params`.

    Returns
    -------
    Refinement
        With (H, W) ``labels`` and (C, H, W) ``probabilities``.

    Raises
    ------
    InputError
        With the cause and the remedy, for any input that cannot be used or is ambiguous.
    """
    layers = [segments] if segments is not None and not isinstance(segments, Sequence) else segments
    count = None if layers is None else len(layers)
    setup = set_up(model, params, weights, engine, count, **parameters)
    threads, steps = as_threads(threads), relative_steps(spacing)
    options = ScoreOptions(
        scores_are, class_axis, fit, confidence, unknown, class_count, background, background_power
    )
    # The inputs are inspected where they are, and converted only once all of them fit.
    size = image_shape(image, len(steps))
    checked = scores if isinstance(scores, Scores) else read_scores(scores, size, options)
    setup.check(size, checked.classes, count)
    shape = (checked.classes, *size)
    if out is not None and (out.shape != shape or out.dtype.kind != "f"):
        raise InputError(f"`out=` must be floats of shape {shape}, not {out.dtype} of {out.shape}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError("`out=` is read-only; open it for writing")
    colors = as_colors(image, ndim=len(steps), value_range=value_range, bands=bands, nodata=nodata)
    checked = place(checked, guide=lambda: colors.values)
    inputs = colors.values, checked.source.array
    if out is not None and any(
        isinstance(a, np.ndarray) and np.may_share_memory(a, out) for a in inputs
    ):
        colors, checked = copy.deepcopy((colors, checked))
    return Problem(setup, colors, checked, steps, layers, threads).solve(out=out).detached()
