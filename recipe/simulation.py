"""Scores made from the truth, with the faults that networks have."""

import cv2
import numpy as np
from numpy.random import Generator

from recipe.drawing import between, blur, warp, waves


def resize(planes: np.ndarray, shape: tuple[int, ...], how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return np.stack([cv2.resize(plane, shape[::-1], interpolation=how) for plane in planes])


def shrink(planes: np.ndarray, stride: float) -> np.ndarray:
    shape = tuple(max(round(side / stride), 2) for side in planes.shape[1:])
    return resize(planes, shape, cv2.INTER_AREA)


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    return (labels == np.arange(classes)[:, None, None]).astype(np.float32)


def coarse_logits(rng: Generator, labels: np.ndarray, classes: int, stride: float) -> np.ndarray:
    """Return logits on a grid of this stride: displaced, blurred, biased, and wrong in patches."""
    shift, length = stride * rng.uniform(0, 0.45), stride * between(rng, 2, 8)
    shares = shrink(one_hot(warp(rng, labels, shift, length, cv2.INTER_NEAREST), classes), stride)
    grid, sigma = shares.shape[1:], between(rng, 0.4, 1.5)
    roughness, bias, depth = between(rng, 0.02, 0.2), rng.uniform(0, 0.15), rng.uniform(0, 0.8)
    logits = []
    for share in shares:
        logit = blur(share, sigma) + depth * blur(share, 3 * sigma)
        logit *= np.exp(0.25 * waves(rng, grid, 8))
        logit += roughness * waves(rng, grid, between(rng, 1.5, 5)) + rng.normal(0, bias)
        if rng.random() < 0.35:
            patches = np.maximum(waves(rng, grid, between(rng, 2, 7)) - 1.3, 0)
            logit += rng.uniform(0.4, 1.1) * np.minimum(patches, 1.3)
        logits.append(logit)
    return np.stack(logits) * between(rng, 5, 12)


def fine_logits(rng: Generator, labels: np.ndarray, classes: int, stride: float) -> np.ndarray:
    """Return logits like a good U-Net's, whose doubts and gaps the picture cannot settle."""
    moved = warp(rng, labels, 0.3 * stride, 6 * stride, cv2.INTER_NEAREST)
    shares = shrink(one_hot(moved, classes), stride)
    grid, sigma, floor = shares.shape[1:], between(rng, 0.4, 1.8), between(rng, 1e-4, 3e-2)
    roughness, logits = between(rng, 0.1, 0.9), []
    for share in shares:
        soft = 0.9 * blur(share, sigma) + 0.1 * blur(share, 2 * sigma)
        logits.append(np.log(soft + floor) + roughness * waves(rng, grid, between(rng, 2, 10)))
    logits[0] += rng.normal(0, 0.7)
    return np.stack(logits)


def swollen(planes: np.ndarray, width: int, kept: int) -> np.ndarray:
    """Grow every class at the cost of one, as a network does that learned from rough outlines."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    changes = [cv2.erode if n == kept else cv2.dilate for n in range(len(planes))]
    return np.stack([change(plane, disc) for change, plane in zip(changes, planes, strict=True)])
