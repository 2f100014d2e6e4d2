import functools
import math
import threading

import numpy as np
import pytest

import spcrf
from benchmarks.datasets import mosaic
from spcrf.backends.numba import NumbaBackend
from spcrf.refining import layout, problem
from spcrf.refining.tiling import peak_bytes, plan_tiles, tile_pixels
from tests.scenes import blobs


@pytest.fixture
def limit_tiles(monkeypatch):
    return lambda pixels: monkeypatch.setattr(layout, "tile_pixels", lambda *_: pixels)


@pytest.mark.parametrize("seed", range(20))
def test_cores_cover_the_box_once_and_windows_keep_to_the_limit(seed):
    rng = np.random.default_rng(seed)
    axes = 2 + seed % 2
    sides = rng.choice([1, 7, 40, 130], axes)
    box = tuple(slice(3, 3 + side) for side in sides)
    covered = np.zeros(sides + 5, int)
    for tile in plan_tiles(box, 2000, rng.choice([0.01, 3, 1e5], axes)):
        assert 0 < covered[tile.window].size <= 2000
        covered[tile.window][tile.core_in_window] += 1
    assert (covered[box] == 1).all()
    assert covered.sum() == math.prod(sides)


def test_photographs_need_no_tiles():
    assert tile_pixels(2, 171) >= 640 * 640


@pytest.mark.parametrize("classes", [8, 1000])
def test_the_memory_estimate_grows_with_the_job(classes):
    small, large = (peak_bytes((side, side), classes) for side in (300, 10_000))
    assert small < large < 9 * 2**30


@pytest.mark.parametrize("model", ["learned", "balanced", "dense-potts"])
def test_tiles_agree_with_the_whole_on_photographs(model, data, limit_tiles):
    image, logits = mosaic(data / "voc_tune", (600, 800))
    whole = spcrf.refine(image, logits, model=model).labels
    limit_tiles(220_000)
    assert np.mean(spcrf.refine(image, logits, model=model, threads=2).labels == whole) > 0.998


@pytest.mark.parametrize(("shape", "spacing"), [((90, 120), None), ((20, 30, 36), (2, 1, 1))])
@pytest.mark.parametrize("model", ["learned", "balanced"])
def test_threads_change_nothing(shape, spacing, model, limit_tiles):
    refine = functools.partial(spcrf.refine, model=model, spacing=spacing)
    image, logits, _ = blobs(shape)
    image = np.ma.masked_array(image, np.zeros(image.shape, bool))
    image[:2] = image[: shape[0] // 2, : shape[1] // 2] = np.ma.masked
    coarse = logits[:, ::2, ::2] if spacing is None else logits
    whole = refine(image, coarse)
    limit_tiles(math.prod(shape) // 4)
    one, three = (refine(image, coarse, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.labels, three.labels)
    np.testing.assert_array_equal(one.probabilities, three.probabilities)
    np.testing.assert_array_equal(one.labels == 255, ~whole.valid)
    np.testing.assert_array_equal(one.probabilities.argmax(0)[one.valid], one.labels[one.valid])
    assert np.mean(one.labels == whole.labels) > 0.98


@pytest.mark.parametrize("bands", [1, 3])
def test_a_large_image_computes_the_same_probabilities_again(bands, limit_tiles, monkeypatch):
    image, logits, _ = blobs(bands=bands)
    limit_tiles(900)
    kept = spcrf.refine(image, logits, model="balanced").probabilities
    monkeypatch.setattr(problem, "_KEPT_MARGINALS", 0)
    again = spcrf.refine(image, logits, model="balanced").probabilities
    np.testing.assert_array_equal(again, kept)


def test_a_scribble_spreads_farther_than_a_usual_tile():
    image = np.zeros((60, 20_000), np.uint8)
    image[30:] = 255
    scribbles = np.zeros(image.shape, np.uint8)
    scribbles[10:20, :50], scribbles[40:50, :50] = 1, 2
    assert image.size > tile_pixels(2, 2, 1)
    options = {"model": "densecrf", "appearance_sigma": 10_000, "smooth_weight": 0}
    labels = spcrf.refine(image, scribbles, unknown=0, **options).labels
    np.testing.assert_array_equal(labels, 1 + image // 255)


def test_scores_are_read_by_window(limit_tiles):
    image, logits, _ = blobs((300, 400))
    sizes = []

    class Reader:
        shape, dtype = logits.shape, logits.dtype

        def __getitem__(self, index):
            sizes.append(logits[index].size)
            return logits[index]

    limit_tiles(40_000)
    found = spcrf.refine(image, Reader(), model="densecrf").labels
    np.testing.assert_array_equal(found, spcrf.refine(image, logits, model="densecrf").labels)
    assert max(sizes) <= 3 * 40_000


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_failed_tile_waits_for_no_other(error, limit_tiles, monkeypatch):
    release, finished = threading.Event(), []

    def solve(backend, plan):
        if any(backend.scene.origin):
            raise error
        release.wait(10)
        finished.append(backend.scene.origin)
        raise error

    limit_tiles(500)
    monkeypatch.setattr(NumbaBackend, "solve", solve)
    with pytest.raises(error):
        spcrf.refine(*blobs()[:2], model="densecrf", threads=2)
    assert not finished
    release.set()
