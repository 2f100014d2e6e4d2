"""Each feature through the command and through Python, small and large, on one core.

A cost that grows faster than the pixels, or a command far behind its call, is a gap to close.
`features:NAME` runs the cases whose names hold that word.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import spcrf
from benchmarks.datasets import mosaic, samples
from benchmarks.harness import print_table, timed
from benchmarks.instances import discs
from spcrf.metrics import SCAN_FIGURES


class Case(NamedTuple):
    """Arrays for each folder, the command that reads those folders, and the same work in Python."""

    name: str
    folders: dict[str, Sequence[np.ndarray]]
    command: str
    call: Callable[..., object]
    suffixes: tuple[str, ...]


REFINE, LABELLED = "refine images scores -o out", "images scores --truth truth"
PHOTOS, MASKS, SCANS = (".jpg", ".npy", ".png"), (".jpg", ".png", ".png"), (".nii.gz",) * 3


def each(function: Callable[..., object], **options: object) -> Callable[..., object]:
    return lambda *folders: [function(*files, **options) for files in zip(*folders, strict=True)]


def refining(name: str, images: Sequence, scores: Sequence, suffixes=PHOTOS, **options) -> Case:
    flags = "".join(f" --{key.replace('_', '-')} {value}" for key, value in options.items())
    folders = {"images": images, "scores": scores}
    return Case(name, folders, REFINE + flags, each(spcrf.refine, **options), suffixes)


def read(folder: Path, count: int) -> list[np.ndarray]:
    def one(path: Path) -> np.ndarray:
        if path.name.endswith(".nii.gz"):
            return np.ascontiguousarray(np.asanyarray(nibabel.load(path).dataobj).T)
        return np.load(path) if path.suffix == ".npy" else np.array(Image.open(path))

    return [one(path) for path in sorted(folder.iterdir())[:count]]


def photographs(data: Path) -> Iterator[Case]:
    small = list(samples(data / "voc_tune", "logits_cnn", step=10))
    images, logits = [s.image for s in small], [s.full_size_logits() for s in small]
    wide, wide_logits = mosaic(data / "voc_tune", (2160, 3840))
    coarse = [each[:, 4::8, 4::8] for each in logits]
    yield refining("scores, 64 x 64", [i[:64, :64] for i in images], [c[:, :8, :8] for c in coarse])
    yield refining("scores, photographs", images, [s.logits for s in small])
    yield refining("scores, 4K", [wide], [wide_logits[:, 4::8, 4::8]])
    many = [np.concatenate([c - 2 * n for n in range(7)]) for c in coarse]
    yield refining("scores, 147 classes", images, many, fit="stretch")
    retinas = read(data / "hrf/images", 1), read(data / "hrf/probabilities", 1)
    yield refining("scores, a retina", *retinas, MASKS, scores_are="probabilities", fit="stretch")

    padded = [np.pad(c, [(0, 0), *((0, 64 - n) for n in c.shape[1:])], "edge") for c in coarse]
    folders = {"images": images, "scores": padded}
    yield Case("reading, padding", folders, REFINE, each(spcrf.refine, fit="crop"), PHOTOS)
    sigmoids = [expit(each[1:] - each[0]) for each in logits]
    yield refining("reading, no background", images, sigmoids, background=0.5)
    yield refining("reading, one-hot", images, [each == each.max(axis=0) for each in logits])
    labels = wide_logits.argmax(axis=0).astype(np.uint8)
    yield refining("reading, a 4K label map", [wide], [labels], MASKS, scores_are="labels")
    scene = np.tile(read(data / "buildings/images", 1)[0], (3, 3)).astype(np.float32)
    scene[: len(scene) // 5] = np.nan
    footprints = np.tile(read(data / "buildings/labels", 1)[0], (3, 3))
    yield refining("reading, a scene with gaps", [scene], [footprints], (".tif", ".tif"))


def scans(data: Path) -> Iterator[Case]:
    ct, mask, truth = (read(data / "ct" / name, 1)[0] for name in ("images", "masks", "labels"))
    finer = [each.repeat(2, 0).repeat(4, 1).repeat(4, 2) for each in (ct, mask, truth)]
    brains, parts = (read(data / "hippocampus" / name, 10) for name in ("images", "labels"))
    soft = [gaussian_filter(np.float32([p == n for n in range(3)]), (0, 1, 1, 1)) for p in parts]
    organs = np.stack([finer[1] % 4 == n for n in range(4)]).astype(np.float32)
    refine = each(spcrf.refine, spacing=(1, 1, 1))
    for name, images, scores, flags in (
        ("small, probabilities", brains, soft, ""),
        ("small, labels", [ct], [mask], " --scores-are labels"),
        ("large, probabilities", finer[:1], [gaussian_filter(organs, (0, 1, 2, 2))], ""),
        ("large, labels", finer[:1], finer[1:2], " --scores-are labels"),
    ):
        call = each(spcrf.refine, spacing=(1, 1, 1), scores_are="labels") if flags else refine
        folders = {"images": images, "scores": scores}
        yield Case(f"scans, {name}", folders, REFINE + flags, call, SCANS)
    evaluate = partial(spcrf.evaluate, figures=SCAN_FIGURES, spacing=(1, 1, 1))
    for name, masks, truths in ("small", [mask], [truth]), ("large", finer[1:2], finer[2:]):
        folders, command = {"masks": masks, "truth": truths}, "evaluate masks --truth truth"
        yield Case(f"surfaces, {name}", folders, command, evaluate, SCANS)


def objects(data: Path) -> Iterator[Case]:
    (small,), (large,) = read(data / "camvid/images", 1), read(data / "aeroplane/images", 1)
    call = each(spcrf.refine_instances)
    for name, image, count, radius in ("small", small, 100, 12), ("large", large, 10, 300):
        folders = {"images": [image], "scores": [discs(image.shape[:2], count, radius)]}
        yield Case(f"instances, {count} {name}", folders, f"{REFINE} --instances", call, PHOTOS)
        polygons = "refine images polygons.json --instances -o out/refined.json"
        yield Case(f"polygons, {count} {name}", folders, polygons, call, PHOTOS)

    def cut_out(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return spcrf.cut_out(image, spcrf.refine(image, mask).labels)

    (coarse,) = read(data / "aeroplane/masks", 1)
    for name, step in ("small", 8), ("large", 1):
        folders = {"images": [large[::step, ::step]], "scores": [coarse[::step, ::step] > 127]}
        yield Case(
            f"cut-outs, {name}", folders, f"{REFINE} --cutouts out/cut", each(cut_out), MASKS
        )


def fitting(data: Path) -> Iterator[Case]:
    for name, source in ("small", "camvid"), ("large", "carvana"):
        images, scores, truth = (read(data / source / n, 4) for n in ("images", "logits", "labels"))
        truth = [np.uint8(each > 0) for each in truth] if name == "large" else truth
        folders = {"images": images, "scores": scores, "truth": truth}
        void = 255 if name == "large" else 11
        flags, options = f"{LABELLED} --fit stretch --void {void}", {"fit": "stretch", "void": void}
        tune, train = partial(spcrf.tune, **options), partial(spcrf.train, **options)
        command = f"tune {flags} --budget 5 -o out/tuned.toml"
        yield Case(f"tune, {name}", folders, command, partial(tune, budget=5), PHOTOS)
        command = f"train {flags} --steps 10 -o out/trained.npz"
        yield Case(f"train, {name}", folders, command, partial(train, steps=10), PHOTOS)


def save(array: np.ndarray, path: Path) -> None:
    if path.suffix == ".npy":
        np.save(path, array)
    elif path.suffix == ".gz":
        nibabel.save(nibabel.Nifti1Image(array.T, np.eye(4)), path)
    else:
        Image.fromarray(array).save(path, **{"quality": 95} if path.suffix == ".jpg" else {})


def as_polygons(masks: np.ndarray) -> dict[str, object]:
    """Return a COCO file for one image, with an outline in place of each disc."""
    turns = np.exp(2j * np.pi * np.arange(32) / 32)
    annotations = []
    for number, (rows, columns) in enumerate(map(np.nonzero, masks)):
        points = columns.mean() + 1j * rows.mean() + turns * np.sqrt(len(rows) / np.pi)
        outline = [points.view(float).tolist()]
        annotations.append({"id": number, "image_id": 0, "segmentation": outline})
    image = {"id": 0, "file_name": "0.jpg", "height": masks.shape[1], "width": masks.shape[2]}
    return {"images": [image], "annotations": annotations}


def write(case: Case, root: Path) -> None:
    for (name, arrays), suffix in zip(case.folders.items(), case.suffixes, strict=False):
        (root / name).mkdir()
        for number, array in enumerate(arrays):
            save(array, root / name / f"{number}{suffix}")
    if "polygons.json" in case.command:
        (root / "polygons.json").write_text(json.dumps(as_polygons(case.folders["scores"][0])))


def row(case: Case) -> tuple[object, ...]:
    first = next(iter(case.folders.values()))
    pixels = sum(each.size // (3 if each.shape[-1] == 3 else 1) for each in first) / 1e6
    if pixels < 2:  # The small cases come first, and load the kernels for the large ones.
        case.call(*case.folders.values())
    in_python = timed(case.call, *case.folders.values())[0]
    with tempfile.TemporaryDirectory() as scratch:
        write(case, Path(scratch))
        command = [sys.executable, "-m", "spcrf_cli", *case.command.split(), "-j1"]
        as_command, done = timed(subprocess.run, command, cwd=scratch, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{case.name}: {done.stderr.decode()}")
    return case.name, len(first), pixels, as_command, in_python, in_python / pixels


def cases(data: Path) -> Iterator[Case]:
    for group in photographs, scans, objects, fitting:
        yield from group(data)


def run(data: Path, words: Sequence[str] = ("",)) -> None:
    chosen = (case for case in cases(data) if any(word in case.name for word in words))
    header = "Work", "Files", "Megapixels", "The command, s", "Python, s", "s a megapixel"
    print_table("Features, on one core", header, map(row, chosen))
