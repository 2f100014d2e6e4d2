"""The default model's masks against the input's own and other models', on networks' scores.

While choosing settings, keep the test images unseen:

    python -m benchmarks.accuracy DATA --without voc_test
"""

import argparse
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import joblib

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table
from spcrf.metrics import Evaluation, Scorer

CONTENDERS = {
    "Input": {"model": "densecrf", "iterations": 0},
    "densecrf": {"model": "densecrf"},
    "balanced": {"model": "balanced"},
    "learned": {},
}
FIGURES = {"mean_iou": "MeanIOU", "trimap_iou": "Trimap IoU"}


class Case(NamedTuple):
    """A row of a table. The options go to `spcrf.refine`."""

    name: str
    samples: Callable[[], Iterable[Sample]]
    void: int = 255
    options: Mapping[str, object] = {}


def cases(data: Path) -> Iterator[Case]:
    def case(name: str, logits: str = "logits", void: int = 255, **options: object) -> Case:
        title = name + logits.removeprefix("logits").replace("_", ", ")
        return Case(title, functools.partial(samples, data / name, logits), void, options)

    yield case("voc_test", "logits_deeplab", fit="stretch")
    yield case("carvana", fit="stretch")
    for name in "voc_test", "voc_tune":
        yield case(name)
        yield case(name, "logits_cnn")
    yield case("camvid", void=11)
    yield case("msrc_hq")


def measure(case: Case, contenders: Mapping[str, Mapping] = CONTENDERS) -> list[Evaluation]:
    scorer = Scorer(void=case.void)

    def count(image, scores, truth):
        prepared = scorer.prepare(truth)
        results = (spcrf.refine(image, scores, **m, **case.options) for m in contenders.values())
        return [scorer.count(result.labels, prepared) for result in results]

    counts = joblib.Parallel(-1, "threading")(joblib.delayed(count)(*s) for s in case.samples())
    return [Evaluation(scorer, list(column)) for column in zip(*counts, strict=True)]


def report(subject: str, cases: Iterable[Case], ratios: bool = False) -> None:
    """Print a table for each figure. `ratios` adds the default's gain over DenseCRF's gain."""
    results = {case.name: measure(case) for case in cases}

    def row(name: str, figure: str) -> list[object]:
        values = given, densecrf, *_, default = [each[figure] for each in results[name]]
        return [name, *values, *([(default - given) / (densecrf - given)] if ratios else [])]

    header = ["Scores", *CONTENDERS, *["Gain over densecrf's"] * ratios]
    for figure, title in FIGURES.items():
        print_table(f"{title} on {subject}", header, (row(name, figure) for name in results))


def run(data: Path, without: Collection[str] = ()) -> None:
    chosen = (case for case in cases(data) if not case.name.startswith(tuple(without)))
    report("networks' scores", chosen, ratios=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Score the default model.")
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--without", nargs="+", default=(), metavar="SET")
    run(**vars(parser.parse_args()))
