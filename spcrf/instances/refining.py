"""`spcrf.refine_instances`: each mask refined alone, in a crop that suits its size."""

import math
from collections.abc import Sequence

import numpy as np

from spcrf._shared.arrays import grown
from spcrf._shared.colors import Colors, as_colors
from spcrf._shared.threads import as_threads, in_threads
from spcrf._shared.typing import ImageLike, ScoresLike, ValueRange
from spcrf.backends import DEFAULT_BACKEND
from spcrf.instances.patches import Patch
from spcrf.instances.proposals import Proposal
from spcrf.instances.restraint import restrained
from spcrf.instances.result import Instances
from spcrf.instances.stacks import read_stack
from spcrf.judge.weights import JudgeWeights
from spcrf.parameters import ParameterSource
from spcrf.refining import Problem, Setup, set_up
from spcrf.scores import ScoreOptions, Scores, as_scores, place
from spcrf.weights import WeightSource

# Around a box, as a share of its side and in pixels. More is no better, nor is enlarging the crop.
_CONTEXT, _LEAST_CONTEXT = 0.15, 10


def refine_instances(
    image: ImageLike | Colors,
    masks: ScoresLike | Sequence[ScoresLike] | None,
    *,
    model: str | None = None,
    params: ParameterSource | None = None,
    weights: JudgeWeights | WeightSource | None = None,
    engine: str = DEFAULT_BACKEND,
    threads: int = 1,
    value_range: ValueRange | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    scores_are: str | None = None,
    fit: str | None = None,
    **parameters: float,
) -> Instances:
    """Pull each of an image's instance masks onto its edges. They may overlap, and none vanishes.

    Parameters
    ----------
    image : (H, W) or (H, W, B) array, tensor or Pillow image
    masks : (N, h, w) or (N, 1, h, w) array or tensor, or a list of (h, w) ones
        Hard masks, probabilities or logits at any resolution. Also ultralytics' ``Masks``, and the
        dictionaries of SAM's automatic generator. None or an empty stack means no detections.
    threads : int
        How many instances to refine at once. The result is the same.
    scores_are : {"probabilities", "logits"}, optional
    fit : {"stretch", "crop", "letterbox"}, optional
        These two are needed only where the arrays leave them open; an error then says so.
    model, params, weights, engine, value_range, bands, nodata, **parameters
        As for `spcrf.refine`.

    Returns
    -------
    Instances
        With (N, H, W) bool ``masks`` in the given order, and their ``boxes`` and ``areas``.

    Raises
    ------
    InputError
        With the cause and the remedy, for any input that cannot be used or is ambiguous.
    """
    setup = set_up(model, params, weights, engine, None, **parameters).on()
    threads = as_threads(threads)
    colors = as_colors(image, value_range=value_range, bands=bands, nodata=nodata)
    stack, outlines = read_stack(masks, colors.shape, ScoreOptions(scores_are, fit=fit))
    stack = stack.placed(place(outlines, guide=lambda: colors.values))
    patches = in_threads(lambda n: refine_one(setup, colors, stack[n]), range(len(stack)), threads)
    return Instances(colors.shape, patches)


def refine_one(setup: Setup, colors: Colors, proposal: Proposal) -> Patch:
    patch = proposal.patch(colors.shape)
    if not patch.inside.size:
        return patch
    context = max(int(_CONTEXT * math.sqrt(patch.inside.size)), _LEAST_CONTEXT)
    window = grown(patch.box, context, colors.shape)
    crop, given = colors.crop(window), patch.within(window)
    if proposal.is_hard:
        scores = as_scores(given, crop.shape)
    else:
        logits = proposal.logits(window, colors.shape)
        scores = Scores.of_logits(np.stack([np.zeros_like(logits), logits]))
    setup.check(crop.shape, scores.classes)
    result = Problem(setup, crop, scores).solve()
    refined = result.labels == 1
    if result.valid is not None:  # Without data there is nothing to judge by.
        refined = np.where(result.valid, refined, given)
    return Patch.of(restrained(given, refined, result.probabilities[1], patch.inside.size), window)
