import numba
import numpy as np
import pytest

from spcrf._compile import vectors as v


@numba.njit
def _exp(x):
    out = np.empty_like(x)
    for at in range(0, x.size, 16):
        v.store(out, at, v.exp(v.load(x, at, 16)))
    return out


def test_exp_is_accurate_and_never_denormal():
    x = np.linspace(-40, 80, 4096, dtype=np.float32)
    np.testing.assert_allclose(_exp(x), np.exp(x.astype(float)), rtol=1e-5)
    assert _exp(np.full(16, -np.inf, np.float32)) == pytest.approx(np.exp(-40), rel=1e-5, abs=0)


@numba.njit
def _rearrange(table, indices, out):
    rows = v.load_rows(table, 4, indices, 0, 16)
    v.store(out, 0, v.transpose(rows, 16))
    v.store(out, 64, v.transpose(v.transpose(rows, 16), 4))
    v.store(out, 128, v.repeat(v.convert(v.lane_numbers(16), np.float32), 4))


def test_rearranging_matches_numpy(rng):
    table = rng.random((50, 4), np.float32)
    indices = rng.integers(0, 50, 16, np.int32)
    out = np.empty((3, 64), np.float32)
    _rearrange(table, indices, out)
    expected = [table[indices].T.ravel(), table[indices].ravel(), np.arange(16).repeat(4)]
    np.testing.assert_array_equal(out, expected)


@numba.njit
def _calculate(x):
    lanes = v.load(x, 0, 8)
    lanes += 1
    inside = (lanes > 0) & (lanes <= 3)
    return v.total(v.select(inside, 2 * lanes - 1, 0)), v.bits(inside), lanes[2]


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.int64])
def test_operators_work_lane_by_lane(dtype):
    assert _calculate(np.arange(-3, 5).astype(dtype)) == (9, 0b111000, 0)


@numba.njit
def _by_rows(width, matrix, indices, table, out):
    columns = v.constant(width)
    rows = v.load_matrix(matrix, 0, 16, columns)
    v.store(out, 0, v.row_sums(rows, columns))
    v.store(out, 16, v.row_maxima(rows, columns))
    v.add_to_rows(table, columns, indices, 0, rows)


@pytest.mark.parametrize("columns", [4, 8])
def test_rows_are_reduced_and_added_as_in_numpy(rng, columns):
    matrix, indices = rng.random((16, columns), np.float32), rng.integers(0, 5, 16, np.int32)
    table, expected = np.ones((2, 5, columns), np.float32)
    out = np.empty((2, 16), np.float32)
    _by_rows(v.width(columns), matrix, indices, table, out)
    np.add.at(expected, indices, matrix)
    np.testing.assert_array_equal(table, expected)
    np.testing.assert_allclose(out, [matrix.sum(axis=1), matrix.max(axis=1)], rtol=1e-6)
