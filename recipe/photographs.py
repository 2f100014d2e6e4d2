"""The training sets' photographs, zoomed, turned and recoloured at random."""

import functools
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from recipe.drawing import between, blur, waves
from recipe.simulation import resize, shrink
from spcrf.training.examples import SIDE

VOID = 255
MOST_REGIONS = 10


class Scene(NamedTuple):
    picture: np.ndarray
    truth: np.ndarray
    classes: int
    logits: np.ndarray | None = None  # A real network's.


def photograph(rng: Generator, data: Path, scores: Path | None, name: str) -> Scene:
    """Take a square from one of a set's images, with its classes numbered from 0."""
    paths = _listing(data / name / "images")
    path = paths[rng.integers(len(paths))]
    picture = np.array(Image.open(path).convert("RGB"))
    truth = np.array(Image.open(path.parents[1] / "labels" / f"{path.stem}.png"))
    areas = np.bincount(truth.ravel(), minlength=256)[:VOID]
    ids, logits = np.argsort(-areas)[: min(np.count_nonzero(areas), MOST_REGIONS)], None
    if scores:
        views = _listing(scores / name / path.stem)
        logits = np.load(views[rng.integers(len(views))]).astype(np.float32)
        contenders = (logits - logits.max(axis=0)).max(axis=(1, 2)) > -2
        ids = np.union1d(np.flatnonzero(areas), np.flatnonzero(contenders))
        logits = logits[ids]

    placing = _placing(rng, truth)

    def view(plane: np.ndarray, how: int = cv2.INTER_LINEAR) -> np.ndarray:
        flags = how | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, placing, (SIDE, SIDE), None, flags, cv2.BORDER_REFLECT)

    if logits is not None:
        logits = np.stack([view(plane) for plane in resize(_degraded(rng, logits), truth.shape)])
    shares = [*(truth == ids[:, None, None]), ~np.isin(truth, ids)]
    truth = np.argmax([view(share * np.uint8(255)) for share in shares], axis=0).astype(np.uint8)
    truth[truth == len(ids)] = VOID
    return Scene(view(picture, cv2.INTER_LANCZOS4), truth, len(ids), logits)


def _placing(rng: Generator, truth: np.ndarray) -> np.ndarray:
    """Return the (2, 3) map from a scene's pixels to the image's: zoomed, turned, near an edge."""
    angle = rng.choice([0, 0.4, np.pi], p=[0.3, 0.5, 0.2]) * rng.uniform(-1, 1)
    zooms = between(rng, 0.8, 1.6) * between(rng, 0.8, 1.25) ** np.array([1, -1])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear, size = turn / zooms[:, None], np.array(truth.shape[::-1])
    edges = np.argwhere(truth[1:, 1:] != truth[:-1, :-1])[:, ::-1]
    near = edges[rng.integers(len(edges))] if len(edges) else size / 2
    room = np.minimum(SIDE / 2 / zooms, size / 2)
    centre = np.clip(near + rng.uniform(-0.6, 0.6, 2) * room, room, size - room)
    return np.column_stack([linear, centre - linear @ [SIDE / 2, SIDE / 2]])


def _degraded(rng: Generator, logits: np.ndarray) -> np.ndarray:
    """Vary a real network's errors, so that they cannot be learned by heart."""
    noise, grid = rng.uniform(0, 0.8), logits.shape[1:]
    logits = np.stack([each + noise * waves(rng, grid, 8) + rng.normal(0, 0.3) for each in logits])
    if rng.random() < 0.2:
        logits = shrink(logits, between(rng, 1.2, 2.5))
    if rng.random() < 0.04:
        logits += rng.uniform(0.3, 2) * rng.standard_normal(logits.shape, np.float32)
    return logits


def recolor(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Change the picture as other cameras would."""
    values = picture.astype(np.float32)
    grey = values.mean(axis=2, keepdims=True)
    values = grey + (values - grey) * (0 if rng.random() < 0.08 else between(rng, 0.6, 1.3))
    if rng.random() < 0.08:  # Bands that are not red, green and blue.
        values = values @ rng.dirichlet([0.5] * 3, 3).T.astype(np.float32)
    values = (values - 128) * between(rng, 0.7, 1.15) + 128 + rng.normal(0, 10)
    values += rng.uniform(-0.6, 1) * (values - blur(values, 1))
    if rng.random() < 0.1:
        values += between(rng, 1, 8) * rng.standard_normal(grey.shape, np.float32)
    return values.clip(0, 255).astype(np.uint8)


@functools.cache
def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())
