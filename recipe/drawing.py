"""Drawn scenes of the kinds that the photographs lack: vessels and wires, scans, plain colours."""

import cv2
import numpy as np
from numpy.random import Generator

from spcrf.training.examples import SIDE

_FINER = 4  # Shapes are drawn this much larger, and shrunk for soft edges.


def between(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def waves(rng: Generator, shape: tuple[int, ...], length: float) -> np.ndarray:
    """Return smooth noise of about unit deviation, which varies over `length` pixels."""
    cells = [int(side / length) + 2 for side in shape]
    noise = rng.standard_normal(cells, np.float32)
    return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)


def blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def strands(rng: Generator, photograph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture of branching lines or of dots, often faint, and its labels."""
    widest, bend = between(rng, 2.5, 28), rng.choice([0.0, 0.15, 0.3])
    canvas = np.zeros((SIDE * _FINER,) * 2, np.uint8)
    starts = [
        (rng.uniform(0, SIDE, 2), rng.uniform(0, 7), widest) for _ in range(rng.integers(2, 6))
    ]
    are_dots = rng.random() < 0.2
    for _ in range(rng.integers(4, 40)):
        place, angle, width = starts[rng.integers(len(starts))]
        angle, width = angle + rng.normal(0, 1), max(width * rng.uniform(0.5, 1), widest / 6, 1)
        for _ in range(1 if are_dots else rng.integers(5, 25)):
            angle += rng.normal(0, bend)
            place = rng.uniform(0, SIDE, 2) if are_dots else place
            end = place + (1 if are_dots else 8) * np.array([np.cos(angle), np.sin(angle)])
            ends = (np.array([place, end]) * _FINER).astype(int).tolist()
            cv2.line(canvas, *ends, 255, int((width + 2 * are_dots) * _FINER))
            place = end
            starts.append((place, angle, width))
    cover = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)

    ground = photograph.astype(np.float32)
    if rng.random() < 0.65:
        ground = 0.3 * blur(ground, between(rng, 2, 20)) + rng.uniform(10, 170, 3)
    strength = between(rng, 8, 100) * np.exp(0.4 * waves(rng, cover.shape, 40))
    ink = rng.choice([-1, -1, 1]) * rng.uniform(0.3, 1, 3)
    picture = (
        ground + (blur(cover, 0.4 + widest * rng.uniform(0, 0.15)) * strength)[..., None] * ink
    )
    return _noisy(rng, picture, between(rng, 0.5, 6)), (cover > 0.5).astype(np.uint8)


def scan(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a grey picture of organs or roofs, some of which look alike, and its labels."""
    shape, size, are_boxes = (SIDE, SIDE), between(rng, 8, 45), rng.random() < 0.3
    regions = np.zeros(shape, np.uint8)
    radii = sorted((between(rng, size / 6, size) for _ in range(int(1500 / size))), reverse=True)
    for number, radius in enumerate(radii, 1):
        box = (
            tuple(rng.uniform(0, SIDE, 2)),
            tuple(radius * rng.uniform(1, 3, 2)),
            rng.uniform(0, 180),
        )
        if are_boxes:
            cv2.fillConvexPoly(regions, cv2.boxPoints(box).astype(np.int32), number)
        else:
            cv2.ellipse(regions, box, number, -1)
    if not are_boxes:
        regions = warp(rng, regions, size / 7, size, cv2.INTER_NEAREST)
    tissues = rng.uniform(20, 230, 4)
    levels = rng.choice(tissues, 256, p=[0.55, 0.25, 0.1, 0.1]) + rng.normal(
        0, between(rng, 1, 15), 256
    )
    # What is seen never lies exactly where it was outlined.
    seen = warp(rng, levels[regions].astype(np.float32), rng.uniform(0, 1.5), 12)
    seen = blur(seen, rng.uniform(0.4, 1.3)) + between(rng, 1, 15) * waves(
        rng, shape, between(rng, 2, 20)
    )
    picture = _noisy(rng, seen[..., None], between(rng, 1, 12)).repeat(3, axis=2)
    classes = rng.integers(1, rng.choice([2, 5, 9]), 256) * (rng.random(256) < 0.6)
    classes[0] = 0
    return picture, classes[regions].astype(np.uint8)


def cartoon(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture of plain colours, such as a chart or a stained slide, and its labels."""
    classes, length = rng.integers(2, 6), between(rng, 12, 120)
    labels = np.argmax([waves(rng, (SIDE, SIDE), length) for _ in range(classes)], axis=0)
    colors = 128 + between(rng, 40, 120) * rng.uniform(-1, 1, (classes, 3))
    picture = blur(colors[labels], between(rng, 0.1, 0.8))
    return _noisy(rng, picture, between(rng, 0.3, 8)), labels.astype(np.uint8)


def warp(
    rng: Generator, plane: np.ndarray, shift: float, length: float, how: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Move pixels by about `shift`, smoothly over `length`."""
    rows, columns = np.indices(plane.shape[:2], np.float32)
    rows += np.float32(shift) * waves(rng, rows.shape, length)
    columns += np.float32(shift) * waves(rng, rows.shape, length)
    return cv2.remap(plane, columns, rows, how, borderMode=cv2.BORDER_REPLICATE)


def _noisy(rng: Generator, picture: np.ndarray, noise: float) -> np.ndarray:
    return (picture + noise * rng.standard_normal(picture.shape)).clip(0, 255).astype(np.uint8)
