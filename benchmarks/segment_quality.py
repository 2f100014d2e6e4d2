"""How well each segmentation method agrees with people's segmentations of BSDS500 images."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

import spcrf
from benchmarks.edison import run_pymeanshift
from benchmarks.harness import print_table
from spcrf._shared.colors import as_colors
from spcrf.metrics.bands import label_boundary
from spcrf.superpixels import bgps

COUNTS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40)


def overlaps(ids: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the share of the pixels in each segment (rows) and true segment (columns)."""
    columns = int(truth.max()) + 1
    pairs = ids.astype(np.int64) * columns + truth
    counts = np.bincount(pairs.ravel(), minlength=(int(ids.max()) + 1) * columns)
    return counts.reshape(-1, columns) / ids.size


def rand_index(ids: np.ndarray, truth: np.ndarray) -> float:
    """The share of pixel pairs on which both agree. Its mean over truths is the PRI."""
    joint = overlaps(ids, truth)
    disputed = np.sum(joint.sum(0) ** 2) + np.sum(joint.sum(1) ** 2) - 2 * np.sum(joint**2)
    return 1 - disputed * ids.size / (ids.size - 1)


def variation_of_information(ids: np.ndarray, truth: np.ndarray) -> float:
    """The bits that each partition leaves untold of the other."""
    joint = overlaps(ids, truth)
    return 2 * _entropy(joint) - _entropy(joint.sum(0)) - _entropy(joint.sum(1))


def _entropy(shares: np.ndarray) -> float:
    shares = shares[shares > 0]
    return -np.sum(shares * np.log2(shares))


def boundary_recall(ids: np.ndarray, truth: np.ndarray) -> float:
    """The share of true boundary pixels within 0.25% of the diagonal of a segment's boundary."""
    side = 2 * round(0.0025 * math.hypot(*ids.shape)) + 1
    found = ndimage.maximum_filter(label_boundary(ids), side)[label_boundary(truth)]
    return found.mean() if found.size else math.nan


def achievable_accuracy(ids: np.ndarray, truth: np.ndarray) -> float:
    """The share of pixels that are right when each segment takes its best true label."""
    return overlaps(ids, truth).max(axis=1).sum()


MEASURES = {
    "Boundary recall": boundary_recall,
    "Achievable accuracy": achievable_accuracy,
    "PRI": rand_index,
    "VoI": variation_of_information,
}


def _segmentations(image: np.ndarray, truths: list[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    for radius in 6.5, 9.5:
        yield f"meanshift (7, {radius}, 20)", spcrf.segment(image, color_radius=radius)
    for method in "slic", "felzenszwalb":
        yield method, spcrf.segment(image, method)

    colors = as_colors(image)
    lab = bgps.lab_colors(colors)
    layers = bgps.superpixel_layers(colors, lab)
    graph = bgps.SuperpixelGraph(layers, lab, None)
    cuts = {count: graph.cut(count) for count in COUNTS}
    yield "bgps, count 15", cuts[15]
    yield (
        "bgps, each image's best count by PRI",
        max(cuts.values(), key=lambda ids: sum(rand_index(ids, truth) for truth in truths)),
    )
    for number, layer in enumerate(layers, 1):
        yield f"bgps layer {number}", layer


def run(data: Path) -> None:
    paths = sorted((data / "bsds" / "images").iterdir())
    images = [np.array(Image.open(path)) for path in paths]
    _, peers = run_pymeanshift(images)

    results = defaultdict(list)
    for path, image, peer in zip(paths, images, peers, strict=True):
        files = sorted((data / "bsds" / "labels").glob(f"{path.stem}_*"))
        truths = [np.array(Image.open(file)) for file in files]
        for name, ids in ("pymeanshift (7, 6.5, 20)", peer), *_segmentations(image, truths):
            scores = [[measure(ids, truth) for measure in MEASURES.values()] for truth in truths]
            results[name].append([ids.max() + 1, *np.nanmean(scores, axis=0)])

    rows = []
    for name, figures in results.items():
        segments, *means = np.mean(figures, axis=0)
        rows.append([name, len(figures), round(segments), *(f"{mean:.3f}" for mean in means)])
    print_table("Segment quality on BSDS500", ["Method", "Images", "Segments", *MEASURES], rows)
