"""`spcrf.refine`: the one call from an image and its scores to sharper labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf import models
from spcrf._shared.arrays import relative_steps
from spcrf._shared.colors import as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.threads import as_threads
from spcrf.parameters import ParameterSource, resolve
from spcrf.refining.problem import Problem
from spcrf.refining.result import Refinement
from spcrf.scores import ScoreOptions, as_scores
from spcrf.weights import WeightSource, as_weights


def refine(
    image: Any,
    scores: Any,
    *,
    model: str | None = None,
    segments: Sequence[Any] | None = None,
    params: ParameterSource | None = None,
    weights: WeightSource | None = None,
    engine: str = "numba",
    threads: int = 1,
    out: np.ndarray | None = None,
    spacing: Sequence[float] | None = None,
    value_range: Any = None,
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
        ``balanced`` unless `params` names another of `spcrf.parameters.MODELS`.
    segments : list of arrays, optional
        Maps of segment ids or segment-filtered images, in place of the model's own layers.
    params : path or mapping, optional
        A parameter file, such as `spcrf.tune` writes.
    weights : path or mapping, optional
        The matrices of the CRF-RNN models.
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
    fit : {"stretch", "crop"}, optional
        These three are needed only where the arrays leave them open; an error then says so.
    confidence, unknown
        For a label map: the probability of a pixel's own label (0.7), and the value of
        unlabelled pixels.
    class_count : int, optional
        The number of classes, for a label map or activation maps that lack some.
    background, background_power : float, optional
        For activation maps: the background's constant score (0.15), or the power to which one
        minus the strongest map is raised.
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
    settled = resolve(model, params, **parameters)
    threads = as_threads(threads)
    if segments is not None and not isinstance(segments, Sequence):
        segments = [segments]
    layers = None if segments is None else len(segments)
    models.check_inputs(settled.model, layers, weights is not None, engine)
    matrices = None if weights is None else as_weights(weights)
    options = ScoreOptions(
        scores_are, class_axis, fit, confidence, unknown, class_count, background, background_power
    )
    steps = relative_steps(spacing)
    colors = as_colors(image, ndim=len(steps), value_range=value_range, bands=bands, nodata=nodata)
    checked = as_scores(scores, colors.shape, options)
    if matrices is not None:
        matrices.check_classes(checked.classes)
    shape = (checked.classes, *colors.shape)
    if out is not None and (out.shape != shape or out.dtype.kind != "f"):
        raise InputError(f"`out=` must be floats of shape {shape}, not {out.dtype} of {out.shape}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError("`out=` is read-only; open it for writing")
    problem = Problem(settled.model, colors, checked, steps, segments, matrices, threads)
    return problem.solve(settled, engine, out)
