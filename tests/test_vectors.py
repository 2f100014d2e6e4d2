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
def _rearrange(table, out):
    rows = v.load(table, 0, 64)
    v.store(out, 0, v.transpose(rows, 16))
    v.store(out, 64, v.transpose(v.transpose(rows, 16), 4))
    v.store(out, 128, v.repeat(v.convert(v.lane_numbers(16), np.float32), 4))


def test_rearranging_matches_numpy(rng):
    table, out = rng.random((16, 4), np.float32), np.empty((3, 64), np.float32)
    _rearrange(table, out)
    np.testing.assert_array_equal(out, [table.T.ravel(), table.ravel(), np.arange(16).repeat(4)])


@numba.njit
def _fan_out(width, four, out):
    lanes = v.constant(width)
    for row, vector in enumerate(v.fan_out(v.tile(v.load(four, 0, 4), lanes), lanes)):
        v.store(out[row], 0, vector)


@pytest.mark.parametrize("lanes", [1, 4, 8])
def test_four_numbers_fan_out_to_a_vector_each(rng, lanes):
    four, out = rng.random((4, 1), np.float32), np.empty((4, lanes), np.float32)
    _fan_out(v.width(lanes), four, out)
    np.testing.assert_array_equal(out, four.repeat(lanes, axis=1))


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
def _by_rows(width, matrix, out):
    columns = v.constant(width)
    rows = v.load_matrix(matrix, 0, 16, columns)
    v.store(out, 0, v.row_sums(rows, columns))
    v.store(out, 16, v.row_maxima(rows, columns))


@pytest.mark.parametrize("columns", [4, 8])
def test_rows_are_reduced_as_in_numpy(rng, columns):
    matrix, out = rng.random((16, columns), np.float32), np.empty((2, 16), np.float32)
    _by_rows(v.width(columns), matrix, out)
    np.testing.assert_allclose(out, [matrix.sum(axis=1), matrix.max(axis=1)], rtol=1e-6)
