import numpy as np
import pytest

import spcrf
from spcrf.parameters import DEFAULT_MODEL, MODELS, PARAMETERS, resolve
from tests.scenes import blobs


@pytest.mark.parametrize("model", MODELS)
def test_a_file_holds_every_value_and_reads_back(model, tmp_path):
    parameters = resolve(model, color_sigma=np.float32(0.1), iterations=np.int64(3))
    parameters.save(tmp_path / "p.toml")
    assert resolve(params=tmp_path / "p.toml") == parameters
    assert set(parameters.values) == set(MODELS[model])


def test_every_parameter_belongs_to_a_model():
    assert set().union(*MODELS.values()) == set(PARAMETERS)


def test_keywords_override_the_file_and_the_file_the_model(tmp_path):
    (tmp_path / "p.toml").write_text('model = "dense-ho"\niterations = 5\ncolor_sigma = 7')
    p = resolve(params=tmp_path / "p.toml", iterations=2, smooth_sigma=None)
    assert (p.model, p.iterations, p["color_sigma"], p["smooth_sigma"]) == ("dense-ho", 2, 7, 1)
    assert resolve("densecrf", tmp_path / "p.toml") == resolve(
        "densecrf", iterations=5, color_sigma=7
    )
    assert resolve().model == DEFAULT_MODEL


def test_refine_follows_a_file_as_windows_saves_it(tmp_path):
    text = '\ufeff\r\n  model = "densecrf"  \r\n\r\n\tsmooth_weight=0.5 # less\r\niterations = 2.0'
    (tmp_path / "p.toml").write_bytes(text.encode())
    image, logits, _ = blobs()
    found = spcrf.refine(image, logits, params=tmp_path / "p.toml")
    expected = spcrf.refine(image, logits, model="densecrf", smooth_weight=0.5, iterations=2)
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour_sigma = 3", "did you mean color_sigma"),
        ('model = "DenseCRF"', "did you mean densecrf"),
        ('model = "densecrf"\nsegment_ratio = 1', "densecrf has no segment_ratio"),
        ('model = "grid"', "spcrf grid predict"),
        ("color_sigma = 0", "color_sigma must be a number from 0.01"),
        ("color_sigma = nan", "color_sigma must be"),
        ('color_sigma = "3"', "not '3'"),
        ("iterations = 2.5", "a whole number"),
        ("iterations = true", "a whole number"),
        ("color_sigma = 3,5", "line 1"),
        ("format_version = 2", "upgrade spcrf"),
        ('format_version = "1"', "bare whole number"),
        ("# nothing", "empty"),
    ],
)
def test_a_wrong_file_names_itself_and_the_cause(text, message, tmp_path):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(spcrf.InputError, match=rf"p\.toml: .*{message}"):
        resolve(params=tmp_path / "p.toml")


def test_unreadable_files(tmp_path):
    with pytest.raises(spcrf.InputError, match="cannot read"):
        resolve(params=tmp_path / "p.toml")
    (tmp_path / "p.toml").write_text("iterations = 5", "utf-16")
    with pytest.raises(spcrf.InputError, match="as UTF-8"):
        resolve(params=tmp_path / "p.toml")
