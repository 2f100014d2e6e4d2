"""Files that spcrf 0.1.1 wrote, at format version 1, open whole. Never write them again."""

import tomllib
from pathlib import Path

import numpy as np

from spcrf.grid import GridCRF
from spcrf.parameters import resolve
from spcrf.weights import as_weights

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_parameter_file():
    path = FIXTURES / "parameters.toml"
    found = resolve(params=path)
    table = {"format_version": 1, "model": found.model, **found.values}
    assert table == tomllib.loads(path.read_text())


def test_crf_rnn_weights():
    found = as_weights(FIXTURES / "crf_rnn_weights.npz")
    matrices = found.spatial, found.bilateral, found.compatibility
    np.testing.assert_array_equal(matrices, np.arange(27).reshape(3, 3, 3) / 8)


def test_a_grid_model(tmp_path):
    path, again = FIXTURES / "grid_model.toml", tmp_path / "again.toml"
    crf = GridCRF.load(path)
    (probabilities,) = crf.predict_proba([np.sin(np.arange(12.0)).reshape(3, 4)])
    as_released = [
        [0.11557, 0.1805, 0.21, 0.18422],
        [0.02607, 0.0045, 0.01491, 0.10002],
        [0.25631, 0.08532, 0.00853, 0.01191],
    ]
    np.testing.assert_allclose(probabilities[..., 1], as_released, atol=1e-5)
    crf.save(again)
    assert tomllib.loads(again.read_text()) == tomllib.loads(path.read_text())
