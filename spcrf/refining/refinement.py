"""`spcrf.refine`: the one call from an image and its scores to sharper labels."""

import copy
import functools
from collections.abc import Sequence

import numpy as np

from spcrf._shared.arrays import Shape, relative_steps
from spcrf._shared.colors import Colors, as_colors, image_shape
from spcrf._shared.errors import InputError
from spcrf._shared.threads import as_threads, in_threads, share
from spcrf._shared.typing import ImageLike, ScoresLike, ValueRange
from spcrf.backends import choose_engine
from spcrf.judge.weights import JudgeWeights
from spcrf.parameters import ParameterSource
from spcrf.refining.batches import Item, is_batch, naming_image, split, stack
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
    engine: str | None = None,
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
    image : (H, W) or (H, W, B) array, tensor or Pillow image
        Any real type. With three numbers of `spacing`, (D, H, W) or (D, H, W, B).
        A batch is (N, B, H, W), with (N, C, h, w) scores and (N, H, W) layers of segments.
    scores : (C, h, w) or (h, w, C) array or tensor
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
    engine : {"numba", "cuda", "pydensecrf"}, optional
        ``numba``, unless the scores or the image are CUDA tensors.
    threads : int
        Cores to use, within one image and across a batch. The result is the same.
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
        With (H, W) ``labels`` and (C, H, W) ``probabilities``, or a batch of each. From CUDA
        tensors, the engine ``cuda`` makes tensors on their device.

    Raises
    ------
    InputError
        With the cause and the remedy, for any input that cannot be used or is ambiguous.
    """
    layers = [segments] if segments is not None and not isinstance(segments, Sequence) else segments
    count = None if layers is None else len(layers)
    engine, device = choose_engine(engine, scores, image)
    setup = set_up(model, params, weights, engine, count, **parameters).on(device)
    threads, steps = as_threads(threads), relative_steps(spacing)
    options = ScoreOptions(
        scores_are, class_axis, fit, confidence, unknown, class_count, background, background_power
    )
    in_color_units = functools.partial(
        as_colors, ndim=len(steps), value_range=value_range, bands=bands, nodata=nodata
    )

    def solve(item: Item, threads: int, out: np.ndarray | None) -> Refinement:
        inputs = item.colors, item.scores, steps, item.layers
        return Problem(setup, *inputs, threads, stays=device is not None).solve(out=out).detached()

    if is_batch(image, scores, len(steps)):
        items = split(image, scores, layers, in_color_units, options)
        size, classes = items[0].colors.shape, items[0].scores.classes
        setup.check(size, classes, count)
        _check_out(out, (len(items), classes, *size))
        items = [_apart_from(out, item) for item in items]

        def solve_one(index: int) -> Refinement:
            with naming_image(index):
                return solve(items[index], share(), None if out is None else out[index])

        return stack(in_threads(solve_one, range(len(items)), threads), out, device)

    # The inputs are inspected where they are, and converted only once all of them fit.
    size = image_shape(image, len(steps))
    checked = scores if isinstance(scores, Scores) else read_scores(scores, size, options)
    setup.check(size, checked.classes, count)
    _check_out(out, (checked.classes, *size))
    colors = in_color_units(image)
    item = Item(colors, place(checked, guide=lambda: colors.values), layers)
    return solve(_apart_from(out, item), threads, out).to(device)


def _check_out(out: np.ndarray | None, shape: Shape) -> None:
    if out is None:
        return
    if not isinstance(getattr(out, "dtype", None), np.dtype):
        raise InputError(f"`out=` must be a NumPy array, not a {type(out).__name__}")
    if out.shape != shape or out.dtype.kind != "f":
        raise InputError(f"`out=` must be floats of shape {shape}, not {out.dtype} of {out.shape}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise InputError("`out=` is read-only; open it for writing")


def _apart_from(out: np.ndarray | None, item: Item) -> Item:
    """Copy inputs that share memory with `out`."""
    inputs = item.colors.values, item.scores.source.array
    if out is not None and any(
        isinstance(a, np.ndarray) and np.may_share_memory(a, out) for a in inputs
    ):
        return Item(*copy.deepcopy((item.colors, item.scores)), item.layers)
    return item
