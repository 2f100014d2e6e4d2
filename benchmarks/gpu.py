"""The engine cuda, on 500 x 375 images with 21 classes from sample_data. `make gpu-check` runs it.

Each of `PARTS` takes the device, and returns its figure.
"""

import io
import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import triton
from PIL import Image

import spcrf
from benchmarks.harness import timed
from spcrf._shared.threads import in_threads
from spcrf.models import MODELS
from spcrf.torch import CRF

SAMPLES = Path(__file__).parents[1] / "sample_data"
SIZE, CLASSES, BATCH, FOLDER = (500, 375), 21, 8, 400


def describe(device: torch.device) -> str:
    name = torch.cuda.get_device_name(device)
    return f"{name}, PyTorch {torch.__version__}, Triton {triton.__version__}"


def samples(count: int = BATCH) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, H, W, 3) images, and (N, 21, h, w) logits whose added classes are absent."""
    images, logits = [], []
    for path in sorted((SAMPLES / "images").iterdir())[:count]:
        images.append(np.asarray(Image.open(path).resize(SIZE)))
        planes = np.load(SAMPLES / "scores" / f"{path.stem}.npy").astype(np.float32)
        planes = [*planes, *[planes.min(axis=0)] * (CLASSES - len(planes))]
        logits.append([np.asarray(Image.fromarray(each).resize((63, 47))) for each in planes])
    return np.stack(images), np.array(logits)


def median_seconds(function: Callable[[], object], device: torch.device, repeats: int = 5) -> float:
    def finish() -> None:
        function()
        torch.cuda.synchronize(device)

    finish()
    return statistics.median(timed(finish)[0] for _ in range(repeats))


def from_tensors(model: str, device: torch.device) -> str:
    images, logits = samples()
    layers = [
        np.stack([spcrf.segment_filter(a, spcrf.segment(a, method, **settings)) for a in images])
        for method, settings in MODELS[model].layers
    ]
    options = {"model": model, "segments": layers or None, "fit": "stretch"}
    inputs = torch.from_numpy(images).movedim(-1, 1), torch.from_numpy(logits)
    refine = partial(spcrf.refine, *(each.to(device) for each in inputs), **options)
    same = refine().labels.cpu().numpy() == spcrf.refine(*inputs, **options).labels
    worst = same.mean(axis=(1, 2)).min()
    assert worst >= 0.999, f"only {worst:.3%} of an image's labels are the CPU's"
    milliseconds = 1e3 * median_seconds(refine, device) / len(images)
    return f"{milliseconds:.2f} ms an image; on the worst, {worst:.3%} of labels are the CPU's"


def from_files(model: str, device: torch.device) -> str:
    """Do the command's work without its packages: decode, refine and encode on threads."""
    images, logits = samples()
    files = [io.BytesIO() for _ in images]
    for image, file in zip(images, files, strict=True):
        Image.fromarray(image).save(file, "JPEG", quality=92)

    def work(number: int) -> None:
        image = Image.open(io.BytesIO(files[number % BATCH].getvalue()))
        result = spcrf.refine(
            image, logits[number % BATCH], model=model, engine="cuda", fit="stretch"
        )
        Image.fromarray(result.labels).save(io.BytesIO(), "PNG")

    threads = len(os.sched_getaffinity(0))
    count = min(FOLDER, 16 * threads)
    in_threads(work, range(BATCH), 1)
    seconds, _ = timed(in_threads, work, range(count), threads)
    return f"{count / seconds:.0f} images a second on {threads} threads"


def training_step(device: torch.device) -> str:
    images, logits = (torch.from_numpy(each).to(device) for each in samples(2))
    layer = CRF(CLASSES, iterations=5).to(device)

    def step() -> None:
        layer(images.movedim(-1, 1), logits.requires_grad_()).sum().backward()

    return f"{1e3 * median_seconds(step, device) / len(images):.1f} ms an image"


PARTS = {
    "time of densecrf, from tensors": partial(from_tensors, "densecrf"),
    "time of the default, from tensors and given its segments": partial(from_tensors, "learned"),
    "time of densecrf, from JPEG to PNG": partial(from_files, "densecrf"),
    "time of the default, from JPEG to PNG": partial(from_files, "learned"),
    "time of the layer, forwards and backwards": training_step,
}
