"""The default model's masks against the network's own and DenseCRF's, on every data set.

While choosing parameters, keep the test images unseen:

    python -m benchmarks.accuracy DATA --without voc_test
"""

import argparse
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from skimage.measure import label

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table
from spcrf.metrics import Evaluation, Scorer

SPECK_PIXELS = 20
CONTENDERS = {
    "Network": {"model": "densecrf", "iterations": 0},
    "densecrf": {"model": "densecrf"},
    "Default": {},
}


class DataSet(NamedTuple):
    folder: str
    logits: str = "logits"
    void: int = 255

    def __str__(self) -> str:
        return self.folder + self.logits.removeprefix("logits").replace("_", ", ")


DATA_SETS = (
    DataSet("voc_test"),
    DataSet("voc_test", "logits_cnn"),
    DataSet("voc_tune"),
    DataSet("voc_tune", "logits_cnn"),
    DataSet("camvid", void=11),
    DataSet("msrc_hq"),
)


class Quality(NamedTuple):
    mean_iou: float
    trimap_iou: float
    specks: float  # In an average image.

    def __str__(self) -> str:
        return f"{self.mean_iou:.2f} / {self.trimap_iou:.2f}"


def count_specks(labels: np.ndarray) -> int:
    """Count the 4-connected regions of one label that are smaller than `SPECK_PIXELS`."""
    regions = label(labels.astype(np.int32) + 1, connectivity=1)
    return int(np.count_nonzero(np.bincount(regions.ravel())[1:] < SPECK_PIXELS))


def measure(cases: Iterable[Sample], void: int, **options: object) -> list[Quality]:
    """Score each of `CONTENDERS`. The options go to `spcrf.refine`."""
    scorer = Scorer(void=void)
    results: dict[str, list] = {name: [] for name in CONTENDERS}
    for image, scores, truth in cases:
        prepared = scorer.prepare(truth)
        for name, model in CONTENDERS.items():
            labels = spcrf.refine(image, scores, **model, **options).labels
            results[name].append((scorer.count(labels, prepared), count_specks(labels)))

    qualities = []
    for result in results.values():
        counts, specks = zip(*result, strict=True)
        pooled = Evaluation(scorer, list(counts))
        qualities.append(Quality(pooled.mean_iou, pooled.trimap_iou, float(np.mean(specks))))
    return qualities


def speck_counts(qualities: Iterable[Quality]) -> str:
    return " / ".join(f"{quality.specks:.1f}" for quality in qualities)


def run(data: Path, without: Collection[str] = ()) -> None:
    def row(data_set: DataSet) -> list[object]:
        qualities = measure(samples(data / data_set.folder, data_set.logits), data_set.void)
        network, densecrf, default = np.array(qualities)[:, :2]
        ratios = " / ".join(f"{ratio:.2f}" for ratio in (default - network) / (densecrf - network))
        return [data_set, *qualities, ratios, speck_counts(qualities)]

    print_table(
        "MeanIOU / trimap IoU",
        ["Set", *CONTENDERS, "Gain over densecrf's gain", "Specks an image"],
        (row(data_set) for data_set in DATA_SETS if data_set.folder not in without),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Score the default model.")
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--without", nargs="+", default=(), metavar="SET")
    run(**vars(parser.parse_args()))
