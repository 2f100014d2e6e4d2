"""How often the image's edges place scores rightly, wrongly, or not at all."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table
from spcrf import InputError
from spcrf._shared.arrays import Extent
from spcrf.scores import Decision, Scores, decide, place, read_scores

SETS = (("voc_tune", "logits"), ("voc_tune", "logits_cnn"), ("camvid", "logits"))
BATCH = 16
TOLERANCE = 0.01  # of the image's side, or else one cell
WAYS = (
    ("Resized to the nearest multiple of 32", 8),
    ("Stretched up to a multiple of 32", 1),
    ("Squashed to a square", 8),
    ("Padded to a multiple of 32", 1),
    ("Padded to a multiple of 32", 8),
    ("Padded to a multiple of 64", 8),
    ("Letterboxed to a square", 8),
)


class Case(NamedTuple):
    image: np.ndarray
    logits: np.ndarray
    extent: Extent


def run(data: Path) -> None:
    sets = [list(samples(data / name, folder)) for name, folder in SETS]
    rows = []
    for way, stride in WAYS:
        alone, together = Counter[str](), Counter[str]()
        for each in sets:
            for start in range(0, len(each), BATCH):
                batch = [seen(sample, way, stride) for sample in each[start:][:BATCH]]
                alone.update(outcome(case, Decision()) for case in batch)
                together.update(outcomes(batch) if len(batch) > BATCH / 2 else ())
        rows.append((way, stride, percentages(alone), percentages(together)))
    header = ("The image was", "Stride", "Alone", f"In batches of {BATCH}")
    print_table("Right / stopped / wrong, in percent", header, rows)


def seen(sample: Sample, way: str, stride: int) -> Case:
    """Move real logits to where they would lie. The padding repeats the image's edge."""
    sides, multiple = np.array(sample.truth.shape), 64 if "64" in way else 32
    canvas = (np.rint if "nearest" in way else np.ceil)(sides / multiple) * multiple
    canvas = np.array([512, 512]) if "square" in way else canvas
    span = {"Padded": sides, "Letterboxed": sides * 512 / sides.max()}.get(way.split()[0], canvas)
    start = (canvas - span) // 2 * way.startswith("Letterboxed")
    logits = sample.logits
    for axis, cells in enumerate(logits.shape[1:]):
        centres = (np.arange(canvas[axis] // stride) + 0.5) * stride
        at = (centres - start[axis]) * cells / span[axis] - 0.5
        taps = np.maximum(1 - np.abs(at.clip(0, cells - 1)[:, None] - np.arange(cells)), 0)
        logits = (logits.swapaxes(1 + axis, -1) @ taps.T.astype(np.float32)).swapaxes(1 + axis, -1)
    return Case(
        sample.image, logits, tuple(zip(start / stride, (start + span) / stride, strict=True))
    )


def read(case: Case, decision: Decision) -> Scores:
    return read_scores(case.logits, case.image.shape[:2], None, decision)


def outcome(case: Case, decision: Decision) -> str:
    try:
        scores = place(read(case, decision), decision, lambda: case.image)
    except InputError:
        return "stopped"
    shifts = np.abs(np.subtract(scores.extent, case.extent)).max(axis=1)
    is_blank = np.ptp(case.logits.argmax(axis=0)) == 0
    is_near = (shifts <= np.maximum(1, TOLERANCE * np.array(scores.shape[1:]))).all()
    return "right" if is_near or is_blank else "wrong"


def outcomes(batch: Sequence[Case]) -> list[str]:
    try:
        decision = decide(read, batch, lambda case, _: case.image)
    except InputError:
        return ["stopped"] * len(batch)
    return [outcome(case, decision) for case in batch]


def percentages(counts: Counter[str]) -> str:
    names = ("right", "stopped", "wrong")
    return " / ".join(f"{100 * counts[name] / counts.total():.0f}" for name in names)
