"""`spcrf.train`: fine-tuning on arrays."""

from collections.abc import Callable, Sequence
from typing import Any

from spcrf._shared.threads import as_threads
from spcrf._shared.typing import FilePath, ImageLike, ScoresLike
from spcrf.judge.weights import JudgeWeights
from spcrf.metrics.evaluation import Void
from spcrf.metrics.label_maps import LabelMapSource
from spcrf.refining import set_up
from spcrf.training.trainer import DEFAULT_STEPS, Trainer, Training
from spcrf.tuning.arrays import from_arrays, take_reading


def train(
    images: Sequence[ImageLike],
    scores: Sequence[ScoresLike],
    truths: Sequence[ImageLike],
    *,
    steps: int = DEFAULT_STEPS,
    weights: JudgeWeights | FilePath | None = None,
    metric: str = "mean_iou",
    void: Void = "auto",
    classes: int | None = None,
    label_map: LabelMapSource | None = None,
    mean_over: str = "truth",
    segments: Sequence[Sequence[ImageLike]] | None = None,
    threads: int = 1,
    progress: Callable[[], object] = lambda: None,
    **options: Any,
) -> Training:
    """Fine-tune the network of `learned` on two thirds of some images, and judge it on the rest.

    It needs the ``torch`` extra, and uses a GPU if there is one. The arguments that are not
    described here are those of `spcrf.tune`.

    Parameters
    ----------
    steps : int
        How long to train. Each step takes eight crops.
    weights : path, optional
        Earlier weights to go on from, in place of the shipped ones.
    threads : int
        The cores to use. The last digits of the weights depend on it.
    progress : callable, optional
        Called after each step.

    Returns
    -------
    Training
        Its ``weights`` go to ``refine(weights=...)``. They are the starting ones unless the new
        ones were better on the held-out images.
    """
    threads, reading = as_threads(threads), take_reading(options)
    setup = set_up(weights=weights, **options)
    trainer = Trainer(setup, metric, steps, mean_over)
    scoring = {"void": void, "classes": classes, "label_map": label_map, "figures": [metric]}
    labelled = from_arrays(setup, images, scores, truths, segments, reading, scoring)
    return trainer.run(labelled, threads, threads, progress)
