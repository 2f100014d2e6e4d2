import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.special import softmax

import spcrf
from spcrf._shared.errors import OpenQuestion
from spcrf.refining import unrefined_labels
from spcrf.scores import ScoreOptions, as_scores, decide, read_scores

PLACEMENTS = ("resized", "rounded", "squashed", "padded", "centred", "letterboxed", "fitted")


def scene(rng, shape, classes):
    """Return a noisy picture of a few ellipses, and its labels."""
    rows, columns = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    truth = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(3, 7)):
        (row, column), (height, width) = rng.uniform(0.1, 0.9, 2), rng.uniform(0.08, 0.25, 2)
        inside = np.hypot((rows - row) / height, (columns - column) / width) < 1
        truth[inside] = rng.integers(1, classes)
    image = rng.uniform(20, 235, (classes, 3))[truth] + rng.normal(0, 5, (*shape, 3))
    return image.clip(0, 255).astype(np.uint8), truth


def network(truth, classes, placement, stride, multiple=32):
    """Return the logits of a perfect network that saw the image so, and the pixels in a cell."""
    sides = np.array(truth.shape)
    padded = np.ceil(sides / multiple) * multiple
    fitted = np.rint(sides * 320 / sides.max())
    canvas, seen = {
        "resized": (sides, sides),
        "rounded": (np.rint(sides / multiple) * multiple,) * 2,
        "squashed": (np.array([256, 256]),) * 2,
        "padded": (padded, sides),
        "centred": (padded, sides),
        "letterboxed": (np.ceil(fitted / multiple) * multiple, fitted),
        "fitted": (np.array([320, 320]), fitted),
    }[placement]
    start = (canvas - seen) // 2 * (placement in ("centred", "letterboxed"))
    size = np.ceil(canvas / stride).astype(int)
    taps = min(stride, 3)
    centres = [
        (np.arange(n * taps) + 0.5) * side / n / taps for n, side in zip(size, canvas, strict=True)
    ]
    at = [
        (c - a) * side / b - 0.5 for c, a, b, side in zip(centres, start, seen, sides, strict=True)
    ]
    labels = map_coordinates(truth, np.meshgrid(*at, indexing="ij"), order=0, mode="grid-constant")
    hot = labels == np.arange(classes)[:, None, None]
    shares = hot.reshape(classes, size[0], taps, size[1], taps).mean(axis=(2, 4))
    logits = 9.3 * shares - np.arange(classes)[:, None, None] % 3 / 7
    return logits.astype(np.float32), (sides / seen * canvas / size).max()


def error_in_cells(scores, truth, cell):
    """Return the mean width of the band of wrong pixels along the outlines."""
    outline = np.count_nonzero(np.diff(truth, axis=0)) + np.count_nonzero(np.diff(truth, axis=1))
    return np.count_nonzero(unrefined_labels(scores, truth.shape) != truth) / outline / max(cell, 2)


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_the_right_mask_or_a_clear_stop(placement):
    rng, draws, stops = np.random.default_rng(PLACEMENTS.index(placement)), 30, 0
    for _ in range(draws):
        shape = tuple(rng.integers(130, 360, 2).tolist())
        classes, stride = rng.choice([2, 3, 8, 21, 40]), rng.choice([1, 2, 4, 8])
        image, truth = scene(rng, shape, classes)
        logits, cell = network(truth, classes, placement, stride, rng.choice([32, 64]))
        values = softmax(logits, axis=0) if rng.random() < 0.5 else logits
        values = np.moveaxis(values, 0, rng.choice([0, -1]))
        values = values[None] if rng.random() < 0.5 else values
        try:
            scores = as_scores(values, shape, guide=image.view)
        except OpenQuestion as question:
            assert f"`{question.option}=" in str(question)  # noqa: PT017
            stops += 1
        else:
            assert scores.classes == classes
            assert error_in_cells(scores, truth, cell) < 0.6, (shape, values.shape)
    assert stops < draws / 3


@pytest.mark.parametrize("stride", [1, 4, 8])
@pytest.mark.parametrize(
    ("placement", "fit"),
    [
        ("padded", "crop"),
        ("fitted", "crop"),
        ("centred", "letterbox"),
        ("letterboxed", "letterbox"),
    ],
)
def test_a_stated_fit_finds_the_scale(placement, fit, stride, rng):
    image, truth = scene(rng, (170, 230), 4)
    logits, cell = network(truth, 4, placement, stride)
    scores = as_scores(logits, truth.shape, ScoreOptions(fit=fit), guide=image.view)
    assert error_in_cells(scores, truth, cell) < 0.3


def test_a_flat_image_settles_nothing_unless_the_scores_are_flat_too(rng):
    image, truth = scene(rng, (170, 230), 3)
    logits, _ = network(truth, 3, "padded", 1)
    with pytest.raises(OpenQuestion, match="letterbox"):
        spcrf.refine(0 * image, logits)
    assert not spcrf.refine(0 * image, logits * 0 + logits[:, -1:, -1:]).labels.any()


def test_scores_of_the_middle_are_not_stretched(rng):
    image, truth = scene(rng, (200, 300), 3)
    with pytest.raises(OpenQuestion, match="crop the image"):
        spcrf.refine(image, network(truth[:, 50:250], 3, "resized", 4)[0])


def decided(batch):
    def read(item, so_far):
        return read_scores(item[1], item[0].shape[:2], None, so_far)

    return decide(read, batch, lambda item, _: item[0])


def test_a_batch_places_what_one_image_cannot(rng):
    scenes = [scene(rng, (170, 230), 3) for _ in range(4)]
    batch = [(image, network(truth, 3, "padded", 4)[0]) for image, truth in scenes]
    decision = decided([(0 * batch[0][0], batch[0][1]), *batch[1:]])
    assert as_scores(batch[0][1], (170, 230), None, decision).extent == ((0, 42.5), (0, 57.5))


def test_a_batch_does_not_stretch_an_odd_file(rng):
    scenes = [scene(rng, (170, 230), 3) for _ in range(5)]
    batch = [(image, network(truth, 3, "rounded", 4)[0]) for image, truth in scenes]
    odd = batch[0][1][:, :, :25]
    decision = decided([(batch[0][0], odd), *batch[1:]])
    assert decision.placement == "stretch"
    with pytest.raises(OpenQuestion, match="fit="):
        as_scores(odd, (170, 230), None, decision)


@pytest.mark.parametrize(
    ("canvas", "stride", "fit"),
    [((184, 240), 1, None), ((240, 320), 1, None), ((520, 520), 8, "crop")],
)
def test_a_canvas_of_a_fixed_size(canvas, stride, fit, rng):
    image, truth = scene(rng, (180, 240), 4)
    padded = np.pad(truth, [(0, n - side) for n, side in zip(canvas, truth.shape, strict=True)])
    logits, _ = network(padded, 4, "resized", stride)
    scores = as_scores(logits, truth.shape, ScoreOptions(fit=fit), guide=image.view)
    assert scores.extent == ((0, 180 / stride), (0, 240 / stride))
