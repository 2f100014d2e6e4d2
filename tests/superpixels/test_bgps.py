import numpy as np
import pytest
from PIL import Image
from scipy import linalg
from skimage.data import astronaut

import spcrf
from benchmarks.segment_quality import rand_index, variation_of_information
from spcrf._shared.colors import as_colors
from spcrf.superpixels import bgps, spectral
from tests.superpixels import reference
from tests.superpixels.reference import same_partition, scene

PHOTO = astronaut()[40:200, 150:350]


@pytest.fixture(scope="module")
def small():
    """A small image's graph, and the same written out with a row for every pixel."""
    image = PHOTO[60:84, 30:60]
    lab = bgps.lab_colors(as_colors(image))
    layers = [
        spcrf.segment(image, min_size=5),
        spcrf.segment(image, "felzenszwalb", scale=30, min_size=5),
        spcrf.segment(image, "slic", count=30),
    ]
    pixels = np.hstack([1e-3 * np.eye(layer.max() + 1)[layer.ravel()] for layer in layers])
    links = linalg.block_diag(*(slow_affinities(layer, lab) for layer in layers))
    return bgps.SuperpixelGraph(layers, lab, None), np.vstack([pixels, links])


def slow_affinities(layer, lab):
    size = layer.max() + 1
    means = [lab[layer == superpixel].mean(axis=0, dtype=float) for superpixel in range(size)]
    distances = np.full((size, size), np.nan)
    for a, b in layer.ravel()[reference.neighbours(layer.shape)]:
        if a != b:
            distances[a, b] = distances[b, a] = np.linalg.norm(means[a] - means[b])
    weights = np.nan_to_num(np.exp(-20 * distances / np.nanmax(distances)) + 1e-5)
    strongest = weights == weights.max(axis=0)
    return weights * (strongest | strongest.T) + np.eye(size)


def row_of_each_node(graph):
    superpixels = np.arange(graph.cells.max() + 1, graph.ties.shape[0])
    return np.concatenate([graph.cells.ravel(), superpixels])


def test_the_graph_matches_a_slow_reference(small):
    graph, ties = small
    np.testing.assert_allclose(graph.ties.toarray()[row_of_each_node(graph)], ties, rtol=1e-6)


@pytest.mark.parametrize("dense_size", [0, 1000], ids=["sparse", "dense"])
def test_transfer_cut_matches_an_eigensolver_on_the_whole_graph(monkeypatch, small, dense_size):
    monkeypatch.setattr(spectral, "DENSE_SIZE", dense_size)
    graph, ties = small
    rows, columns = ties.shape
    assert columns > 8 * 5
    whole = np.block([[np.zeros((rows, rows)), ties], [ties.T, np.zeros((columns, columns))]])
    degrees = np.diag(whole.sum(axis=1))
    expected_values, expected = linalg.eigh(degrees - whole, degrees, subset_by_index=(0, 4))

    values, vectors = spectral.transfer_cut(graph.ties, graph.repeats, 5)
    vectors = vectors[row_of_each_node(graph)]
    # Each side holds half of an eigenvector's norm, and its sign is free.
    expected = np.sqrt(2) * expected[:rows] * np.sign(expected[0] * vectors[0])
    np.testing.assert_allclose(values, expected_values, atol=1e-10)
    np.testing.assert_allclose(vectors, expected, atol=1e-6)


def test_weighted_kmeans_equals_plain_kmeans_on_repeated_rows(rng):
    rows, weights = rng.normal(size=(80, 4)), rng.integers(1, 9, 80)
    points = np.repeat(rows / np.linalg.norm(rows, axis=1, keepdims=True), weights, axis=0)

    def distances(centres):
        return np.linalg.norm(points[:, None] - centres, axis=2)

    centres = [points[0]]
    while len(centres) < 6:
        centres.append(points[distances(centres).min(axis=1).argmax()])
    for _ in range(50):
        labels = distances(centres).argmin(axis=1)
        centres = [points[labels == cluster].mean(axis=0) for cluster in range(6)]
    found = spectral.cluster_directions(rows, weights.astype(float), 6, 0)
    np.testing.assert_array_equal(np.repeat(found, weights), labels)


@pytest.mark.parametrize("count", [1, 2, 15])
def test_count_is_met(count):
    assert spcrf.segment(PHOTO, "bgps", count=count).max() + 1 == count


def test_four_blocks_are_four_segments(rng):
    image, truth = scene(rng, (90, 120))
    assert rand_index(spcrf.segment(image, "bgps", count=4), truth) > 0.97


def test_a_count_beyond_the_superpixels_gives_what_there_is():
    image = np.zeros((12, 20), np.uint8)
    image[:, 10:] = 200
    ids = spcrf.segment(image, "bgps", count=500)
    assert 2 <= ids.max() + 1 <= 4
    assert not set(ids[image == 0]) & set(ids[image > 0])
    assert 50 < spcrf.segment(PHOTO[:100, :100], "bgps", count=200).max() < 200


def test_a_graph_in_many_equal_pieces_is_cut_alike_every_time():
    blocks = np.kron(np.arange(400, dtype=np.int32).reshape(20, 20), np.ones((2, 2), np.int32))
    lab = (blocks // 2 % 2 + blocks // 20 * 3).astype(np.float32)[..., None]
    graph = bgps.SuperpixelGraph([blocks, blocks], lab, None)
    first, *others = (graph.cut(15) for _ in range(4))
    assert first.max() == 14
    assert all(same_partition(first, other) for other in others)


def test_bgps_beats_each_of_its_layers_on_real_images(data):
    margins = []
    for path in sorted((data / "bsds" / "images").iterdir())[:5]:
        colors = as_colors(Image.open(path))
        truth = np.array(Image.open(min(data.glob(f"bsds/labels/{path.stem}_*"))))
        layers = bgps.superpixel_layers(colors, bgps.lab_colors(colors))
        best_layer = min(variation_of_information(layer, truth) for layer in layers)
        margins.append(best_layer - variation_of_information(spcrf.segment(colors, "bgps"), truth))
    assert np.mean(margins) > 0.3
