from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spcrf
from spcrf import models
from spcrf.engine import Normalization
from spcrf.parameters import MODELS
from spcrf.weights import Weights
from tests.engine import reference
from tests.scenes import blobs

IMAGE, LOGITS, TRUTH = blobs()
LAYERS = {name: model.layers for name, model in models.MODELS.items()}
POTTS_MODELS, TRAINED_MODELS = ("dense-potts", "dense-potts3"), ("crf-rnn", "crf-rnn-ho")
SAMPLES = Path(__file__).parents[1] / "sample_data"


def refine(model, image=IMAGE, logits=LOGITS, **options):
    if model in TRAINED_MODELS:
        options.setdefault("weights", Weights.initial(len(logits)))
    return spcrf.refine(image, logits, model=model, **options)


def assert_same(first, second, tolerance=1e-3):
    assert np.abs(first.probabilities - second.probabilities).mean() < tolerance / 10
    assert np.mean(first.labels == second.labels) > 1 - tolerance


def own_segments(model, image=IMAGE):
    return [spcrf.segment(image, method, **settings) for method, settings in LAYERS[model]]


@pytest.mark.parametrize("model", MODELS)
def test_every_model_improves_noisy_scores(model):
    result = refine(model)
    assert np.mean(result.labels != TRUTH) < np.mean(LOGITS.argmax(axis=0) != TRUTH) / 2
    np.testing.assert_array_equal(result.probabilities.argmax(axis=0), result.labels)
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_no_iterations_keep_the_network_s_labels(model):
    np.testing.assert_array_equal(refine(model, iterations=0).labels, LOGITS.argmax(axis=0))


def contested_scene():
    """Return a photograph with noisy scores, and two painted patches of two further classes.

    One class is sure of the small patch. The other, sure of nothing, leads in the large one.
    """
    image = np.array(Image.open(SAMPLES / "images" / "astronaut.jpg").resize((128, 128)))
    logits = np.load(SAMPLES / "scores" / "astronaut.npy").astype(np.float32)
    logits += np.random.default_rng(0).normal(0, 1.5, logits.shape)
    logits = np.stack([Image.fromarray(plane).resize((128, 128)) for plane in logits])
    logits = np.concatenate([logits - logits.max(axis=0), np.full((2, 128, 128), -20)])
    image[:16, :16], logits[-2, :16, :16] = (0, 255, 0), 12
    image[:32, 24:56], logits[-2:, :32, 24:56] = (255, 0, 255), [[[12]], [[12.7]]]
    return image, logits


@pytest.mark.parametrize("model", MODELS)
def test_every_parameter_has_an_effect(model):
    image, logits = contested_scene()
    run = partial(refine, model, image, logits, segments=own_segments(model, image))
    before = run().labels
    for name, default in MODELS[model].items():
        changed = 1 if name == "iterations" else default / 4 or 0.01
        assert np.count_nonzero(run(**{name: changed}).labels != before) > 20, name


@pytest.mark.parametrize("model", [model for model in MODELS if LAYERS[model]])
@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., 0], IMAGE * 3.3], ids=["rgb", "grey", "float"])
def test_own_layers_equal_chained_calls(model, image):
    ids = own_segments(model, image)
    expected = refine(model, image).probabilities
    for segments in ids, [spcrf.segment_filter(image, layer) for layer in ids]:
        found = refine(model, image, segments=segments).probabilities
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("model", "base"),
    [("dense-ho", "densecrf"), ("dense-ho2", "densecrf"), ("crf-rnn-ho", "crf-rnn")],
)
def test_a_ratio_of_zero_gives_the_base_model(model, base):
    assert_same(refine(model, segment_ratio=0), refine(base))


@pytest.mark.parametrize("model", POTTS_MODELS)
def test_free_cliques_give_densecrf(model):
    assert_same(refine(model, clique_weight=0, clique_unary_weight=0), refine("densecrf"))


def test_one_pixel_segments_add_to_the_appearance_weight():
    pixels = np.arange(TRUTH.size).reshape(TRUTH.shape)
    found = refine("dense-ho", segments=pixels, segment_sigma=67, segment_ratio=0.5, iterations=2)
    assert_same(found, refine("densecrf", appearance_weight=6, iterations=2))


def test_sp_crf_is_densecrf_on_the_segment_filtered_image():
    filtered = spcrf.segment_filter(IMAGE, *own_segments("sp-crf"))
    assert_same(refine("sp-crf"), refine("densecrf", filtered))


def test_the_default_model_shares_its_weight_among_any_number_of_layers():
    layer = spcrf.segment(IMAGE)
    assert_same(refine("balanced", segments=[layer]), refine("balanced", segments=[layer] * 3))
    assert_same(refine("balanced", segments=[]), refine("balanced", segment_ratio=0))


def pydensecrf_marginals(module, smooth, appearance, **options):
    crf = module.DenseCRF2D(*TRUTH.shape[::-1], len(LOGITS))
    crf.setUnaryEnergy(-LOGITS.reshape(len(LOGITS), -1))
    crf.addPairwiseGaussian(*smooth, **options)
    crf.addPairwiseBilateral(*appearance[:2], IMAGE, appearance[2], **options)
    return np.array(crf.inference(10)).reshape(LOGITS.shape)


def test_densecrf_is_pydensecrf_s_model(extra):
    expected = pydensecrf_marginals(extra("pydensecrf.densecrf"), (1, 3), (67, 3, 4))
    for engine in "numba", "pydensecrf":
        assert np.abs(refine("densecrf", engine=engine).probabilities - expected).mean() < 1e-4


def test_crf_rnn_with_diagonal_matrices_is_pydensecrf_normalized_after(extra):
    module = extra("pydensecrf.densecrf")
    expected = pydensecrf_marginals(
        module, (3, 3), (160, 3, 5), normalization=module.NORMALIZE_AFTER
    )
    assert np.abs(refine("crf-rnn").probabilities - expected).mean() < 1e-4


@pytest.mark.parametrize("model", TRAINED_MODELS)
def test_full_unsymmetric_matrices_match_the_reference(model, rng):
    image, logits, truth = blobs((8, 12))
    image //= 8  # Colours near enough to interact.
    layers = [spcrf.segment_filter(image, truth), image // 4 * 4][: len(LAYERS[model])]
    spatial, bilateral, compatibility = rng.normal(0, 0.8, (3, 3, 3)).astype(np.float32)

    def kernel(sigma, colors=None):
        features = [*np.indices(truth.shape)[::-1] / sigma]
        features += [] if colors is None else [*np.moveaxis(colors, -1, 0) / 3]
        matrix = reference.lattice_matrix(np.reshape(features, (len(features), -1)))
        return reference.normalized(matrix, Normalization.AFTER)

    terms = [(compatibility @ spatial, kernel(3)), (compatibility @ bilateral, kernel(160, image))]
    terms += [(0.5 * compatibility @ bilateral, kernel(30, layer)) for layer in layers]
    expected = reference.mean_field(logits.reshape(3, -1), terms, 10)
    weights = Weights(spatial, bilateral, compatibility)
    found = refine(model, image, logits, weights=weights, segments=layers).probabilities
    np.testing.assert_allclose(found.reshape(3, -1), expected, atol=3e-3)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("dense-ho2", {"segments": [TRUTH]}, "takes 2 layers of segments, not 1"),
        ("dense-ho", {"segments": [TRUTH.T]}, r"\(56, 40\) but the image is 40 x 56"),
        ("dense-ho", {"segments": [IMAGE / 255]}, "must be uint8"),
        ("densecrf", {"weights": Weights.initial(3)}, "takes no `weights=`"),
        ("crf-rnn", {"weights": None}, "needs trained matrices"),
        ("crf-rnn", {"weights": Weights.initial(21)}, "21 classes but the scores have 3"),
        ("dense-potts", {"engine": "pydensecrf"}, "cannot express"),
        ("densecrf", {"engine": "gpu"}, "unknown engine"),
        ("densecrf", {"threads": 0}, "threads="),
    ],
)
def test_what_a_model_cannot_use_is_refused(model, options, message):
    with pytest.raises(spcrf.InputError, match=message):
        refine(model, **options)


@pytest.mark.parametrize(("shape", "spacing"), [((6000, 6000), None), ((20, 20, 20), (1, 1, 1))])
def test_crf_rnn_ho_refuses_what_bgps_cannot_segment(shape, spacing, rng):
    logits = rng.normal(0, 3, (3, *[5] * len(shape)))
    with pytest.raises(spcrf.InputError, match=r"bgps.*give `segments=`"):
        refine("crf-rnn-ho", np.zeros(shape, np.uint8), logits, spacing=spacing)
