"""`spcrf evaluate` on a folder of masks, against the script that people write for it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.datasets import samples
from benchmarks.harness import print_table, seconds
from spcrf_cli.datasets.masks import mask_file

LARGE_FOLDER = 1449  # as many images as VOC's validation set

SCRIPT = """
import json, sys
from pathlib import Path
import numpy as np
from PIL import Image
{imports}

def confusion(truth, mask):
    return np.bincount(21 * truth.astype(int) + mask, minlength=441).reshape(21, 21)

def mean_iou(counts):
    hits, true = counts.diagonal(), counts.sum(1)
    return 100 * np.mean(hits[true > 0] / (true + counts.sum(0) - hits)[true > 0])

disc = (np.hypot(*np.ogrid[-4:5, -4:5]) < 5).astype(np.uint8)
whole = near = 0
for path in sorted(Path(sys.argv[1]).glob("*.png")):
    mask = np.asarray(Image.open(path))
    truth = np.asarray(Image.open(Path(sys.argv[2], path.name)))
    padded = np.pad(truth, 1, mode="edge")
    edge = (truth != padded[:-2, 1:-1]) | (truth != padded[2:, 1:-1])
    edge |= (truth != padded[1:-1, :-2]) | (truth != padded[1:-1, 2:])
    valid = truth != 255
    band = valid & ({band})
    whole += confusion(truth[valid], mask[valid])
    near += confusion(truth[band], mask[band])
hits, true = whole.diagonal(), whole.sum(1)
print(json.dumps(dict(
    mean_iou=mean_iou(whole),
    trimap_iou=mean_iou(near),
    average=100 * np.mean(hits[true > 0] / true[true > 0]),
) | {{"global": 100 * hits.sum() / true.sum()}}))
"""
BANDS = {
    "SciPy": {
        "imports": "from scipy import ndimage",
        "band": "ndimage.distance_transform_edt(~edge) < 5",
    },
    "OpenCV": {"imports": "import cv2", "band": "cv2.dilate(edge.view(np.uint8), disc) > 0"},
}


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        header = [
            "Images",
            "Script's band by",
            "Script, s",
            "-j 1, s",
            "Ratio",
            "spcrf, s",
            "Ratio",
        ]
        print_table("Evaluating masks, whole process", header, _rows(data, Path(scratch)))


def _rows(data: Path, scratch: Path) -> Iterator[list[object]]:
    truths = sorted((data / "voc_test" / "labels").iterdir())
    network = (sample.probabilities().argmax(axis=0) for sample in samples(data / "voc_test"))
    for path in truths:
        (scratch / path.name).write_bytes(mask_file(next(network), 21)[0])
    for count, libraries in (len(truths), BANDS), (LARGE_FOLDER, ["OpenCV"]):
        masks, truth = scratch / f"masks{count}", scratch / f"truth{count}"
        masks.mkdir()
        truth.mkdir()
        for index in range(count):
            path = truths[index % len(truths)]
            (masks / f"{index}.png").write_bytes((scratch / path.name).read_bytes())
            (truth / f"{index}.png").write_bytes(path.read_bytes())
        for library in libraries:
            yield [count, library, *_race(SCRIPT.format(**BANDS[library]), masks, truth)]


def _race(script: str, masks: Path, truth: Path) -> list[float]:
    answers = []
    # An installed package has its bytecode, which a checkout may lack.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(masks.parent / "bytecode")}

    def python(*arguments: str | Path) -> None:
        output = subprocess.check_output([sys.executable, *arguments], env=os.environ | cache)
        answer = json.loads(output)
        answers.append(answer.get("results", [answer])[0])

    command = ("-m", "spcrf_cli", "evaluate", masks, "--truth", truth, "--json", "-q")
    theirs, one_core, ours = seconds(
        lambda: python("-c", script, masks, truth),
        lambda: python(*command, "-j", "1"),
        lambda: python(*command),
        repeats=2,
    )
    for figure, value in answers[0].items():
        np.testing.assert_allclose([answer[figure] for answer in answers], value)
    return [theirs, one_core, theirs / one_core, ours, theirs / ours]
