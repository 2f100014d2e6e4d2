import numpy as np
import pytest
from PIL import Image
from skimage import color, measure
from skimage.data import astronaut

import spcrf
from benchmarks.segment_quality import achievable_accuracy, boundary_recall
from spcrf.superpixels import meanshift, modes, regions
from spcrf.superpixels.luv import write_luv
from tests.superpixels import reference
from tests.superpixels.reference import same_partition, scene

PHOTO = astronaut()[:200, 100:380]


def luv(values):
    rows = values.reshape(1, -1, values.shape[-1])
    planes = np.zeros((max(3, rows.shape[2]), rows.shape[1]), np.float32)
    write_luv(rows, planes, np.zeros(1, np.int64))
    return planes.T.reshape(*values.shape[:-1], -1)


def grouped(colors):
    """Lay (N, B) colours out in groups of bands, as the region kernels take them."""
    padded = np.pad(colors, ((0, 0), (0, -colors.shape[1] % regions.GROUP)))
    return padded.reshape(len(colors), -1, regions.GROUP).swapaxes(0, 1).copy()


def test_rgb_becomes_cie_luv(rng):
    rgb = rng.integers(0, 256, (50, 50, 3), np.uint8)
    rgb[0, :2] = [[0], [255]]
    np.testing.assert_allclose(luv(rgb), color.rgb2luv(rgb), atol=0.15)


@pytest.mark.parametrize("bands", [2, 4, 9])
def test_copies_of_a_band_are_as_far_apart_as_its_greys(bands):
    grey = np.arange(256, dtype=np.uint8)[:, None]
    lengths = np.linalg.norm(luv(grey.repeat(bands, 1)), axis=1)
    np.testing.assert_allclose(lengths, luv(grey)[:, 0], atol=0.06)


@pytest.mark.parametrize("radii", [(1, 2, 2), (1, 7, 7), (1, 100, 100), (7, 7, 7), (0.4, 7, 3.5)])
def test_the_window_is_a_balanced_sample_of_its_ellipsoid(radii):
    window = modes.sample_window(radii, (500, 500, 500))
    grid = np.indices([2 * int(radius) + 1 for radius in radii]).reshape(3, -1).T
    inside = [point for point in grid - np.array(radii, int) if np.sum((point / radii) ** 2) < 1]
    assert set(map(tuple, window)) == set(map(tuple, -window)) <= set(map(tuple, inside))
    assert len(window) == min(len(inside), modes.WINDOW_SAMPLES + 1)
    np.testing.assert_allclose(window.std(axis=0), np.std(inside, axis=0), rtol=0.2)


@pytest.mark.parametrize(
    ("shape", "bands"),
    [((1, 14, 37), 3), ((1, 9, 16), 1), ((1, 30, 3), 2), ((1, 10, 19), 9), ((5, 6, 17), 4)],
)
def test_modes_match_a_slow_reference(rng, shape, bands):
    values, _ = scene(rng, shape, bands, noise=7)
    radii = (3.0, 5.0, 5.0)
    window = modes.sample_window(radii, shape)
    colors = luv(values).astype(float)
    expected = reference.find_modes(colors, window, 6.5, modes.MOST_MOVES, modes.SETTLED)
    found = np.hstack(modes.find_modes(values, None, radii, 6.5))[: np.prod(shape), :bands]
    errors = np.abs(found - expected.reshape(len(found), -1)[:, :bands]).max(axis=1)
    assert np.abs(expected - colors).mean() > 0.2
    assert np.mean(errors < 1e-3) > 0.99  # rounding can tip a colour at the window's very rim


@pytest.mark.parametrize(("shape", "bands"), [((1, 13, 17), 3), ((4, 6, 7), 7), ((1, 60, 1), 3)])
def test_growth_fusion_and_pruning_match_a_slow_reference(rng, shape, bands):
    colors = rng.normal(0, bands**-0.5, (np.prod(shape), bands)).astype(np.float32)
    pairs = reference.neighbours(shape)

    ids, graph = regions.grow(grouped(colors), shape, 0.8)
    grown = reference.fuse(np.arange(len(colors)), colors, pairs, 0.8)
    assert same_partition(ids, grown)

    graph.fuse(0.95)
    pixel_of = np.unique(ids, return_index=True)[1]
    fused = reference.fuse(grown, colors, pixel_of[regions.touching_pairs(ids)], 0.95)
    assert same_partition(graph.numbers()[ids], fused)

    graph.prune(5)
    pruned = reference.prune(fused, colors, pairs, 5)
    assert same_partition(graph.numbers()[ids], pruned)
    assert 1 < len(set(pruned)) < len(set(fused)) < len(set(grown)) < len(colors)


@pytest.mark.parametrize("shape", [(1, 9, 11), (4, 5, 3), (1, 1, 8), (3, 1, 1)])
def test_every_touching_pair_is_listed(rng, shape):
    for _ in range(50):
        ids = (rng.integers(0, 30, shape) * (rng.random(shape) < rng.random())).astype(np.uint32)
        pairs = {frozenset(ids.flat[[a, b]]) for a, b in reference.neighbours(shape)}
        listed = set(map(frozenset, regions.touching_pairs(ids)))
        assert listed == {pair for pair in pairs if len(pair) == 2}


@pytest.mark.parametrize("strip_values", [meanshift.STRIP_VALUES, 30_000])
@pytest.mark.parametrize("min_size", [1, 20, 300])
def test_segments_are_connected_and_large_enough(monkeypatch, strip_values, min_size):
    monkeypatch.setattr(meanshift, "STRIP_VALUES", strip_values)
    ids = spcrf.segment(PHOTO, min_size=min_size)
    assert np.bincount(ids.ravel()).min() >= min_size
    assert same_partition(ids, measure.label(ids, background=-1, connectivity=1))


@pytest.mark.parametrize("shape", [(100, 52), (40, 12, 20)])
def test_strips_are_stitched(monkeypatch, rng, shape):
    monkeypatch.setattr(meanshift, "STRIP_VALUES", 1)
    image, truth = scene(rng, shape, noise=1)
    assert same_partition(spcrf.segment(image, spacing=np.ones(len(shape))), truth)


def test_a_larger_color_radius_is_coarser():
    counts = [spcrf.segment(PHOTO, color_radius=radius).max() for radius in (4, 6.5, 9.5, 15)]
    assert counts == sorted(set(counts), reverse=True)


def test_a_nodata_frame_changes_nothing_inside():
    framed = np.pad(PHOTO.astype(np.float32), ((3, 9), (5, 2), (0, 0)), constant_values=np.nan)
    assert same_partition(spcrf.segment(framed)[3:-9, 5:-2], spcrf.segment(PHOTO))


def test_a_small_island_stays_apart_from_the_nodata_around_it():
    image = np.zeros((20, 30), np.uint8)
    image[4:6, 4:6] = 1
    assert same_partition(spcrf.segment(image, nodata=0), image)


def test_the_window_does_not_reach_across_thick_slices(rng):
    volume, _ = scene(rng, (3, 20, 30), noise=6)
    together = modes.find_modes(volume, None, (0.7, 7.0, 7.0), 6.5)[0, :600]
    alone = modes.find_modes(volume[:1], None, (0.7, 7.0, 7.0), 6.5)[0, :600]
    np.testing.assert_array_equal(together, alone)


def test_spacing_counts_only_by_its_ratios(rng):
    volume, _ = scene(rng, (12, 20, 30), noise=9)
    ids = spcrf.segment(volume, spacing=(4, 1, 1))
    np.testing.assert_array_equal(spcrf.segment(volume, spacing=(2, 0.5, 0.5)), ids)
    assert not same_partition(spcrf.segment(volume, spacing=(1, 1, 1)), ids)


def test_real_boundaries_are_found_as_well_as_by_edison(data):
    scores = [
        (boundary_recall(ids, truth), achievable_accuracy(ids, truth))
        for path in (data / "bsds" / "images").iterdir()
        for ids in [spcrf.segment(Image.open(path))]
        for truth in map(np.array, map(Image.open, data.glob(f"bsds/labels/{path.stem}_*")))
    ]
    recall, accuracy = np.mean(scores, axis=0)
    assert recall > 0.85  # pymeanshift reaches 0.84 and 0.94
    assert accuracy > 0.945
