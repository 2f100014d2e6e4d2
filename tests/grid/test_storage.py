import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spcrf import InputError
from spcrf.grid import BeliefPropagation, GridCRF, KumarHebert
from tests.grid.reference import noisy

VERSION_1 = """\
format_version = 1
model = "grid"
classes = [0, 255]
inference = "bp"
max_sweeps = 200
tolerance = 0.0001
damping = 0.0
scales = []
quadratic_nodes = false
quadratic_edges = false
normalized = false
mean = [10.0]
deviation = [2.0]
peak = 20.0
node_weights = [0.5, 1.0]
edge_weights = [0.0, 0.0]
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.toml"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"inference": "mean-field", "features": KumarHebert([2], True, False, True)},
        {"inference": BeliefPropagation(3e1, 1e-6, 0.25), "features": KumarHebert(())},
    ],
)
def test_a_saved_model_predicts_the_same(rng, path, settings):
    images, masks = noisy(rng, 2, size=16)
    crf = GridCRF(**settings).fit(images, masks)
    crf.save(path)
    assert_array_equal(GridCRF.load(path).predict_proba(images), crf.predict_proba(images))


def test_a_version_1_file_saved_on_windows_means_what_it_says(path):
    path.write_text(VERSION_1, encoding="utf-8-sig", newline="\r\n")
    crf = GridCRF.load(path)
    assert crf.predict_proba([[[12]]])[0][0, 0, 1] == pytest.approx((1 + np.tanh(1.5)) / 2)
    assert crf.predict([[[8, 9, 12]]])[0].tolist() == [[0, 255, 255]]  # a tie goes to the second


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "upgrade"),
        ('"grid"', '"balanced"', "spcrf grid train"),
        ("[0.5, 1.0]", "[0.5]", "node_weights has 1 numbers"),
        ("[0.5, 1.0]", "[0.5, nan]", "list of numbers"),
        ("[2.0]", "[0]", "positive"),
        ("false", '"no"', "true or false"),
        ("damping = 0.0", "damping = 2", ": damping must be"),
        ("edge_weights = [0.0, 0.0]", "", "edge_weights is missing"),
        ("peak", "colour = 1\npeak", "unknown setting 'colour'"),
        ("= 200", "=", "TOML"),
    ],
)
def test_damage_is_named(path, old, new, message):
    path.write_text(VERSION_1.replace(old, new))
    with pytest.raises(InputError, match=message) as caught:
        GridCRF.load(path)
    assert re.match(re.escape(str(path)), str(caught.value))
