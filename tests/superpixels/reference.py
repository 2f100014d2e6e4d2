"""Slow, obvious versions of the mean-shift stages, and a scene to try them on."""

import numpy as np


def scene(rng, shape=(36, 52), bands=3, noise=3.0):
    """Return a noisy image of four flat blocks, and the blocks' ids."""
    rows, columns = np.indices(shape)[-2:]
    truth = 2 * (rows >= shape[-2] // 3) + (columns >= shape[-1] // 2)
    levels = np.array([rng.permutation([30, 95, 160, 225]) for _ in range(bands)]).T
    image = levels[truth] + rng.normal(0, noise, (*shape, bands))
    return image.clip(0, 255).astype(np.uint8), truth


def same_partition(a, b):
    pairs = np.unique(np.stack([a.ravel(), b.ravel()]), axis=1).shape[1]
    return pairs == len(np.unique(a)) == len(np.unique(b))


def neighbours(shape):
    """List each pixel with the one before it on each axis, in raster order."""
    numbers = np.arange(np.prod(shape)).reshape(shape)
    return [
        (numbers[place], numbers[tuple(np.subtract(place, step))])
        for place in np.ndindex(shape)
        for step in np.eye(len(shape), dtype=int)[::-1]
        if np.dot(place, step)
    ]


def find_modes(colors, window, radius, moves, settled):
    shape, modes = colors.shape[:-1], colors.copy()
    for place in np.ndindex(shape):
        places = window + place
        samples = colors[tuple(places[((places >= 0) & (places < shape)).all(axis=1)].T)]
        for _ in range(moves):
            near = np.linalg.norm(samples - modes[place], axis=1) < radius
            step = samples[near].mean(axis=0) - modes[place]
            modes[place] += step
            if step @ step <= settled * radius**2:
                break
    return modes


def fuse(ids, colors, pairs, distance):
    ids = ids.copy()
    for a, b in pairs:
        first, second = ids == ids[a], ids == ids[b]
        if np.linalg.norm(colors[first].mean(axis=0) - colors[second].mean(axis=0)) < distance:
            ids[second] = ids[a]
    return ids


def prune(ids, colors, pairs, min_size):
    ids = ids.copy()
    while len(np.unique(ids)) > 1:
        means = {region: colors[ids == region].mean(axis=0) for region in np.unique(ids)}
        borders = [pair for a, b in pairs if ids[a] != ids[b] for pair in ((a, b), (b, a))]
        links = [
            min(
                (pair for pair in borders if ids[pair[0]] == region),
                key=lambda pair: np.linalg.norm(means[ids[pair[0]]] - means[ids[pair[1]]]),
            )
            for region in means
            if np.sum(ids == region) < min_size
        ]
        if not links:
            break
        for a, b in links:
            ids[ids == ids[b]] = ids[a]
    return ids
