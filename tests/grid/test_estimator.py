import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import median_filter

from spcrf import InputError
from spcrf.grid import SGD, SHAPES, Case, DivergenceError, Graph, GridCRF, KumarHebert, MeanField
from tests.grid.reference import noisy


def ratio_to_median(crf, images, masks):
    median = np.mean(median_filter(images, 3, axes=(1, 2)) * masks < 0)
    return np.mean(crf.predict(images) != masks) / median


@pytest.mark.parametrize("shape", SHAPES)
def test_defaults_beat_the_median_filter(rng, shape):
    crf = GridCRF().fit(*noisy(rng, 50, shape))
    assert ratio_to_median(crf, *noisy(rng, 50, shape)) <= 0.7


@pytest.mark.parametrize("optimizer", ["bfgs", "cg", "sgd", "smd"])
def test_defaults_suit_any_size_and_scale(rng, optimizer):
    examples = [noisy(rng, 1, size=size) for size in (24, 48, 32, 64)]
    crf = GridCRF(optimizer=optimizer)
    crf.fit([5e4 + 1e3 * image[0, 2:] for image, _ in examples], [m[0, 2:] for _, m in examples])
    images, masks = noisy(rng, 10, size=48)
    median = np.mean(median_filter(images, 3, axes=(1, 2)) * masks < 0)
    assert 1 - crf.score(5e4 + 1e3 * images, masks) <= 0.7 * median


@pytest.mark.parametrize(
    "settings",
    [
        {"inference": "mean-field"},
        {"inference": MeanField(), "objective": "conditional"},
        {"objective": "pseudo"},
        {"objective": "conditional", "optimizer": "sgd"},
        {"features": KumarHebert((), True, True)},
        {"features": KumarHebert((), True, True, normalized=True)},
    ],
)
def test_every_part_can_be_replaced(rng, settings):
    crf = GridCRF(**settings).fit(*noisy(rng, 10, "ring"))
    assert ratio_to_median(crf, *noisy(rng, 10, "ring")) < 0.8


def test_features_of_ones_own_on_another_graph(rng, tmp_path):
    def along_rows(image):
        _, rows, columns = image.shape
        edges = Graph.lattice(rows, columns).edges[: rows * (columns - 1)]
        return Case(Graph(rows * columns, edges), image.reshape(1, -1), np.ones((1, len(edges))))

    crf = GridCRF(along_rows).fit(*noisy(rng, 5, "checks"))
    assert crf.score(*noisy(rng, 5, "checks")) > 0.9  # each pixel alone gives 0.84
    with pytest.raises(InputError, match="of your own"):
        crf.save(tmp_path / "model.toml")


def test_features_of_ones_own_may_share_an_array_of_integers(rng):
    graph = Graph.lattice(32, 32)
    shared = np.full((1, len(graph.edges)), 3)

    def fit(edge_features):
        crf = GridCRF(lambda image: Case(graph, image.reshape(1, -1), edge_features()))
        return crf.fit(*examples).model_.weights

    examples = noisy(rng, 3)
    assert_allclose(fit(lambda: shared), fit(lambda: np.full(shared.shape, 3.0)))


def test_the_score_does_not_depend_on_how_the_masks_spell_the_classes(rng):
    images, masks = noisy(rng, 3, size=16)
    crf = GridCRF().fit(images, masks)
    accuracy = np.mean(crf.predict(images) == masks)
    for spelled in masks, masks > 0, 255 * (masks > 0):
        assert crf.score(images, spelled) == pytest.approx(accuracy)
    assert crf.score(images, masks * 0 + 1) == np.mean(np.equal(crf.predict(images), 1))
    with pytest.raises(InputError, match="two classes"):
        crf.score(images, masks + 3)
    with pytest.raises(InputError, match="nothing to score"):
        crf.set_params(void=9).score(images, masks * 0 + 9)


@pytest.mark.parametrize("classes", [(0, 1), (0, 255), (-1, 1), (False, True)])
def test_predictions_use_the_masks_values(rng, classes):
    images, masks = noisy(rng, 3, size=16)
    named = np.where(masks > 0, classes[1], classes[0])
    crf = GridCRF().fit(images, named)
    assert_array_equal(crf.classes_, classes)
    probabilities = np.array(crf.predict_proba(images))
    assert_allclose(probabilities, GridCRF().fit(images, masks).predict_proba(images))
    assert_array_equal(crf.predict(images), crf.classes_[probabilities.argmax(-1)])


def test_layout_threads_and_pickling_change_nothing(rng):
    images, masks = noisy(rng, 4, size=16)
    first = np.stack([images, rng.normal(size=images.shape), np.ones(images.shape)], axis=1)
    expected = GridCRF().fit(first, masks).predict_proba(first)
    last = np.moveaxis(first, 1, -1)
    crf = pickle.loads(pickle.dumps(GridCRF(threads=3).fit(last, masks)))
    assert_allclose(crf.predict_proba(last), expected, atol=1e-9)


def test_void_pixels_and_nodata_teach_nothing(rng):
    images, masks = noisy(rng, 10, "disc")
    masks = (masks > 0).astype(np.uint8)
    masks[:, :, :8] = 255
    images[:, :4] = -9999
    crf = GridCRF().fit(np.ma.masked_equal(images, -9999), masks)
    images, masks = noisy(rng, 10, "disc")
    assert np.mean(np.array(crf.predict(images)) == (masks > 0)) > 0.98


@pytest.mark.parametrize("fill", [-9999, np.nan, -1e300])
def test_fill_values_and_masked_labels_are_void(rng, fill):
    images, masks = noisy(rng, 4, "disc")
    gap = np.zeros(images.shape, bool)
    gap[:, :4] = True
    expected = GridCRF().fit(np.ma.masked_array(images, gap), masks)
    filled = np.where(gap, fill, images)
    crf = GridCRF().fit(filled, np.ma.masked_array(np.where(gap, 7, masks), gap))
    assert_allclose(crf.model_.weights, expected.model_.weights)
    assert np.array_equal(crf.predict(filled)[0].mask, gap[0])
    assert np.array_equal(crf.predict_proba(filled)[0].any(axis=-1), ~gap[0])


def test_parameters_are_read_and_set_as_in_scikit_learn():
    crf = GridCRF(l2=2).set_params(optimizer="sgd")
    copy = GridCRF(**crf.get_params())
    assert (copy.l2, copy.optimizer) == (2, "sgd")
    with pytest.raises(InputError, match="unknown parameter"):
        crf.set_params(alpha=1)


IMAGE, MASK = np.arange(20.0).reshape(4, 5), np.eye(4, 5, dtype=int)


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        ([IMAGE] * 2, [MASK, 2 * MASK], "mask 1: .* 0, 1, 2, .* two classes"),
        ([IMAGE], [0 * MASK], "only one class"),
        ([IMAGE], [MASK / 2], "fractions"),
        ([IMAGE.T], [MASK], "5 x 4 but the mask is 4 x 5"),
        ([IMAGE, np.stack([IMAGE] * 2)], [MASK] * 2, "image 1: .* same channels"),
        ([np.ones((4, 4, 4))], [MASK[:, :4]], "channel_axis"),
        ([IMAGE * 10, IMAGE / 20], [MASK] * 2, "image 1: .* same units"),
        ([IMAGE * np.nan], [MASK], "nodata"),
        (IMAGE, MASK, r"\[image\]"),
        ([IMAGE], [], "a mask for each image"),
    ],
)
def test_bad_training_sets(images, masks, message):
    with pytest.raises(InputError, match=message):
        GridCRF().fit(images, masks)


@pytest.mark.parametrize(("trained", "given"), [(255, 1), (1, 255), (255, 65535), (65535, 255)])
def test_another_bit_depth_is_refused(trained, given):
    def image(top):
        return (IMAGE / 19 * top).astype({1: float, 255: np.uint8, 65535: np.uint16}[top])

    crf = GridCRF().fit([image(trained)], [MASK])
    with pytest.raises(InputError, match="same units"):
        crf.predict([image(given)])


def test_strips_agree_with_the_whole_image(rng, monkeypatch):
    crf = GridCRF().fit(*noisy(rng, 5))
    tall = [noisy(rng, 12)[0].reshape(-1, 32)]
    whole = crf.predict_proba(tall)
    monkeypatch.setattr("spcrf.grid.model.STRIP_BYTES", 1)
    assert_allclose(crf.predict_proba(tall), whole, atol=1e-3)


def test_a_training_set_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("spcrf.grid.inputs.MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="fewer or smaller"):
        GridCRF().fit([IMAGE] * 2, [MASK] * 2)


def test_an_image_past_the_limit_is_refused_unread():
    with pytest.raises(InputError, match="over the limit"):
        GridCRF().fit([IMAGE], [MASK]).predict([np.broadcast_to(0, (30_000, 30_000))])


def test_a_run_that_ends_uphill_is_refused(rng):
    with pytest.raises(DivergenceError, match="step"):
        GridCRF(optimizer=SGD(1000, passes=2)).fit(*noisy(rng, 5))


def test_smd_names_the_objective_that_it_cannot_take():
    with pytest.raises(InputError, match="conditional"):
        GridCRF(objective="marginal", optimizer="smd").fit([IMAGE], [MASK])
