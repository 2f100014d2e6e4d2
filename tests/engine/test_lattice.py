import numba
import numpy as np
import pytest

from spcrf._shared.threads import using
from spcrf.engine import Lattice, Normalization, chains, chunks
from spcrf.engine.keys import KeyTable
from tests.engine import reference


def random_features(rng, dimensions, points=120):
    return rng.normal(size=(dimensions, points)).astype(np.float32) * 3 / dimensions


@pytest.mark.parametrize("dimensions", [1, 2, 3, 5, 8, 14])
@pytest.mark.parametrize("normalization", list(Normalization))
def test_filter_and_its_transpose_match_the_reference(rng, dimensions, normalization):
    features = random_features(rng, dimensions)
    matrix = reference.normalized(reference.lattice_matrix(features), normalization)
    values = rng.random((3, 120))
    lattice = Lattice(features)
    np.testing.assert_allclose(lattice.filter(values, normalization), values @ matrix.T, rtol=1e-4)
    transposed = lattice.filter(values, normalization, transpose=True)
    np.testing.assert_allclose(transposed, values @ matrix, rtol=1e-4)


@pytest.mark.parametrize("rows", [1, 2, 4, 5, 8, 9, 21, 40])
def test_each_row_is_filtered_on_its_own(rng, rows):
    lattice, values = Lattice(random_features(rng, 3, 1003)), rng.random((rows, 1003))
    alone = [lattice.filter(row[None])[0] for row in values]
    np.testing.assert_allclose(lattice.filter(values), alone, rtol=1e-5)


def test_filter_approximates_a_gaussian(rng):
    features = rng.random((2, 1500), np.float32) * 8
    kernel = np.exp(-((features[:, :, None] - features[:, None]) ** 2).sum(axis=0) / 2)
    values = np.sin(features[:1])
    filtered = Lattice(features).filter(values, Normalization.AFTER)
    assert np.abs(filtered - values @ kernel / kernel.sum(axis=0)).mean() < 0.03


def test_the_vertex_table_grows(rng):
    """Points so far apart that each has vertices of its own, and so receives only its own value."""
    features = rng.random((6, 5000), np.float32) * 1e4
    values = rng.random((2, 5000))
    np.testing.assert_allclose(
        Lattice(features).filter(values, Normalization.AFTER), values, rtol=1e-4
    )


@pytest.mark.parametrize("seed", range(3))
def test_keys_are_numbered_as_they_first_come(seed):
    rng = np.random.default_rng(seed)
    pool = np.append(rng.integers(-(2**63), 2**63, 3000), 0)
    table, expected = KeyTable(1), {}
    for count in 5, 400, 2500, 3001:
        other = KeyTable(count + 1)
        wanted = rng.permutation(pool)[:count]
        other.keys[1 : count + 1], other.count = wanted, count + 1
        numbers = [expected.setdefault(key, len(expected) + 1) for key in wanted.tolist()]
        assert table.merge(other).tolist() == [0, *numbers]
    assert table.keys[1 : table.count].tolist() == list(expected)


@pytest.mark.parametrize(("threads", "spread"), [(2, 3), (3, 300), (5, 30)])
def test_a_lattice_built_in_parts_is_the_same(rng, threads, spread):
    features = rng.random((3, 170_003), np.float32) * spread
    values, valid = rng.random((2, 170_003)), rng.random(170_003) < 0.9
    with using(threads):
        filtered = Lattice(features, valid).filter(values, Normalization.SYMMETRIC)
    alone = Lattice(features, valid).filter(values, Normalization.SYMMETRIC)
    np.testing.assert_array_equal(filtered, alone)


def test_coordinates_past_16_bits_do_not_wrap_around():
    period = 65536 / np.sqrt(4 / 3)
    features = np.array([[0, 0, period, period]], np.float32)
    filtered = Lattice(features).filter(np.array([[1, 1, 0, 0]]), Normalization.AFTER)
    np.testing.assert_allclose(filtered, [[1, 1, 0, 0]], atol=1e-6)


def test_invalid_points_are_as_good_as_absent(rng):
    features, values = random_features(rng, 3, 100), rng.random((2, 100))
    valid = rng.permutation(100) < 60
    filtered = Lattice(features, valid).filter(values, Normalization.SYMMETRIC)
    expected = Lattice(features[:, valid]).filter(values[:, valid], Normalization.SYMMETRIC)
    np.testing.assert_allclose(filtered[:, valid], expected, rtol=1e-5)
    assert not filtered[:, ~valid].any()


def test_image_features_are_column_row_then_bands(rng):
    colors = rng.integers(0, 60, (6, 10, 2), np.uint8)
    rows, columns = np.indices((6, 10), np.float32)
    features = np.stack(
        [columns / 3, rows / 2, *(colors / np.float32([20, 30])).transpose(2, 0, 1)]
    )
    values = rng.random((2, 60))
    np.testing.assert_array_equal(
        Lattice.for_image((6, 10), (2, 3), colors, (20, 30)).filter(values),
        Lattice(features.reshape(4, -1)).filter(values),
    )


@numba.njit
def _blur_along(ahead, scratch, entries, values):
    chains.follow(ahead, scratch[0], scratch[1], entries)
    chains.blur(4, entries, entries[-1], values)


@pytest.mark.parametrize("seed", range(5))
def test_a_blur_along_chains_adds_half_of_each_neighbour(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 300))
    order, is_linked = rng.permutation(np.arange(1, size)), rng.random(size - 2) < seed / 4
    ahead, matrix = np.zeros(size, np.uint32), np.eye(size)
    pairs = order[:-1][is_linked], order[1:][is_linked]
    ahead[pairs[0]] = pairs[1]
    matrix[pairs] = matrix[pairs[::-1]] = 0.5

    values = rng.random((size, 4), np.float32)
    expected = matrix @ values
    _blur_along(ahead, np.empty((2, size), np.uint32), chains.room(1, size)[0], values)
    np.testing.assert_allclose(values, expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (4, 16), (5, 17), (8, 31), (19, 100)])
def test_chunks_hold_each_pixels_labels_together(rng, shape):
    values = rng.random(shape, np.float32)
    packed = chunks.pack(values)
    by_label = packed.transpose(0, 2, 1).reshape(-1, packed.shape[1])
    np.testing.assert_array_equal(by_label[: shape[0], : shape[1]], values)
    assert np.count_nonzero(packed) == values.size
    unpacked = chunks.unpack(packed, np.arange(shape[0])[::-1].copy(), np.empty_like(values))
    np.testing.assert_array_equal(unpacked, values[::-1])
