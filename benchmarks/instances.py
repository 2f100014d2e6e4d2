"""Instance masks: accuracy by size beside pydensecrf, the cost of small ones, and a large file.

`python -m benchmarks.instances FOLDER [--step N]` measures only the accuracy, on any data set.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import measure

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table, seconds
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels
from spcrf._shared.arrays import box_of, grown
from spcrf.metrics.bands import rim

SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}  # COCO's, by the true area
LEAST_AREA = 16  # Smaller regions are slips of the brush.
VOID, CELLS = 255, 28
RIM = 0.02  # of the image's diagonal, as Boundary IoU has it
HARD_LEAD = math.log(0.7 / 0.3)  # what pydensecrf's `unary_from_labels` is usually given

Pairs = list[tuple[np.ndarray, np.ndarray]]  # of a given mask and the true one


def true_regions(sample: Sample) -> np.ndarray:
    """Number the connected regions of each class but the background."""
    regions = measure.label(np.where(is_known(sample), sample.truth, 0))
    return np.where(np.bincount(regions.ravel())[regions] < LEAST_AREA, 0, regions)


def is_known(sample: Sample) -> np.ndarray:
    return (sample.truth >= 0) & (sample.truth != VOID)


def network_regions(sample: Sample) -> Pairs:
    """Pair each region of the network's mask with a true one, if each is the other's best match."""
    labels, truths = sample.full_size_logits().argmax(axis=0), true_regions(sample)
    found = measure.label(labels)
    shared = np.zeros((found.max() + 1, truths.max() + 1))
    agree = (labels == sample.truth) & (truths > 0)
    np.add.at(shared, (found[agree], truths[agree]), 1)
    areas = np.bincount(found[is_known(sample)], minlength=len(shared))
    ious = shared / np.maximum(areas[:, None] + np.bincount(truths.ravel()) - shared, 1)
    return [
        (found == mine, truths == true)
        for mine, true in enumerate(ious.argmax(axis=1))
        if ious[mine, true] and ious[:, true].argmax() == mine
    ]


def coarsened_regions(sample: Sample) -> Pairs:
    """Make each true region Mask R-CNN's target, hard and 28 x 28, and paste it as that does."""
    pairs, regions = [], true_regions(sample)
    for true in (regions == number for number in np.unique(regions) if number):
        box, given = box_of(true), np.zeros_like(true)
        how = Image.Resampling.BOX if max(true[box].shape) >= CELLS else Image.Resampling.BILINEAR
        cells = resized(true[box], (CELLS, CELLS), how)
        given[box] = resized(cells, true[box].shape, Image.Resampling.BILINEAR)
        pairs.append((given, true))
    return [pair for pair in pairs if pair[0].any()]


def resized(mask: np.ndarray, shape: tuple[int, ...], how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(mask.astype(np.float32)).resize(shape[::-1], how)) >= 0.5


def with_pydensecrf(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Run it around the mask's box. On the whole image it is far slower."""
    box = box_of(mask)
    window, result = grown(box, max(max(mask[box].shape) // 4, 32), mask.shape), np.zeros_like(mask)
    logits = HARD_LEAD * np.stack([~mask[window], mask[window]]).astype(np.float32)
    parameters = PARAMETER_SETS["1/3 + 67/3/4"]
    result[window] = pydensecrf_labels(image[window].copy(), logits, **parameters)
    return result


def ious(mask: np.ndarray, true: np.ndarray, known: np.ndarray) -> list[float]:
    """Return IoU and Boundary IoU over the labelled pixels, and whether the mask has vanished."""
    depth, box = round(RIM * math.hypot(*mask.shape)), box_of(mask | true)
    whole = mask[box], true[box]
    rims = [each & rim(each.view(np.uint8), depth) for each in whole]
    shares = [(a & b).sum() / ((a | b) & known[box]).sum() for a, b in (whole, rims)]
    return [*shares, not mask.any()]


def accuracy(folder: Path, step: int = 1) -> None:
    def rows(name: str, make: Callable[[Sample], Pairs]) -> Iterator[list[object]]:
        by_size: dict[str, list[list[list[float]]]] = {size: [] for size in SIZES}
        for sample in samples(folder, step=step):
            pairs, known = make(sample), is_known(sample)
            refined = spcrf.refine_instances(sample.image, [given for given, _ in pairs])
            for (given, true), ours in zip(pairs, refined, strict=True):
                size = next(size for size, most in SIZES.items() if true.sum() < most)
                masks = given, with_pydensecrf(sample.image, given), ours
                by_size[size].append([ious(mask, true, known) for mask in masks])
        for size, figures in by_size.items():
            if figures:
                means, lost = 100 * np.mean(figures, axis=0), np.sum(figures, axis=0)[1:, 2]
                cells = (f"{iou:.2f} / {boundary:.2f}" for iou, boundary, _ in means)
                yield [name, size, len(figures), *cells, "{:.0f} / {:.0f}".format(*lost)]

    kinds = {"The network's regions": network_regions, "True regions at 28 x 28": coarsened_regions}
    print_table(
        f"Instances of {folder.name}: mean IoU / Boundary IoU",
        ["Masks", "Size", "Count", "Given", "pydensecrf", "spcrf", "Vanished: pydensecrf / spcrf"],
        (row for name, make in kinds.items() for row in rows(name, make)),
    )


def discs(shape: tuple[int, ...], count: int, radius: int) -> np.ndarray:
    centres = np.random.default_rng(0).integers(radius, np.subtract(shape, radius), (count, 2))
    rows, columns = np.indices(shape)
    return np.stack([np.hypot(rows - y, columns - x) < radius for y, x in centres])


def cost(data: Path) -> None:
    def row(image: np.ndarray) -> list[object]:
        masks = discs(image.shape[:2], 100, radius=12)
        together, apart = seconds(
            lambda: spcrf.refine_instances(image, masks),
            lambda: [spcrf.refine(image, mask) for mask in masks],
            repeats=2,
        )
        return ["{} x {}".format(*image.shape), together, apart, f"{together / apart:.3f}"]

    print_table(
        "100 instances, each 24 pixels wide, on one core",
        ["Image", "refine_instances, s", "100 calls of refine, s", "Ratio"],
        [row(next(samples(data / "voc_test")).image)],
    )


def large_file(data: Path, counts: tuple[int, ...] = (10_000, 100_000)) -> None:
    """Refine ten discs on each of many links to one photograph, with a kill half way."""
    from pycocotools import mask as rle

    photograph = min((data / "voc_test" / "images").iterdir())
    shape = Image.open(photograph).size[::-1]
    encoded = (rle.encode(np.asfortranarray(disc, np.uint8)) for disc in discs(shape, 10, 6))
    masks = [{**runs, "counts": runs["counts"].decode()} for runs in encoded]

    def row(count: int, folder: Path) -> list[object]:
        (folder / "images").mkdir()
        for number in range(images := count // len(masks)):
            (folder / "images" / f"{number:012}.jpg").symlink_to(photograph)
        results = [{"image_id": n, "segmentation": mask} for mask in masks for n in range(images)]
        (folder / "in.json").write_text(json.dumps(results))
        command = [sys.executable, "-m", "spcrf_cli", "refine", "-j1", folder / "images"]
        command += [folder / "in.json", "-o", folder / "out.json"]
        start = time.perf_counter()
        with subprocess.Popen(command) as first:
            halfway = f".spcrf/out.json.parts/refined/{images // 2:012}.jsonl"
            while first.poll() is None and not (folder / halfway).exists():
                time.sleep(0.1)
            first.kill()
        peak, second = 0, subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while second.poll() is None:  # `getrusage` would count this process's own peak too.
            status = Path(f"/proc/{second.pid}/status").read_text().partition("VmHWM:")[2]
            peak = int(status.split()[0]) if status else peak
            time.sleep(0.05)
        spent, kept = time.perf_counter() - start, second.communicate()[1].partition(", in")[0]
        assert len(json.loads((folder / "out.json").read_bytes())) == count
        return [f"{count:,}", spent, peak // 1024, kept]

    def rows() -> Iterator[list[object]]:
        for count in counts:
            with tempfile.TemporaryDirectory() as folder:
                yield row(count, Path(folder))

    header = ["Annotations", "Seconds", "Peak MiB", "Images, after the kill"]
    print_table("A COCO file on one core, killed half way and run again", header, rows())


def run(data: Path) -> None:
    accuracy(data / "voc_test")
    cost(data)
    large_file(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--step", type=int, default=1, help="take only every so-manyth image")
    accuracy(**vars(parser.parse_args()))
