import copy
import itertools
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.datasets import samples
from spcrf import InputError
from spcrf import pydensecrf as ours
from spcrf.pydensecrf import densecrf, eigen, utils
from tests.drop_in.programs import random_program, scene, usual_calls


@pytest.mark.parametrize("seed", range(200))
def test_random_programs_give_pydensecrfs_results(original, seed):
    marginals, divergences = random_program(seed, ours)
    expected_marginals, expected_divergences = random_program(seed, original)
    assert_allclose(marginals, expected_marginals, rtol=0, atol=1e-3)
    assert_allclose(divergences, expected_divergences, rtol=1e-3, atol=1e-3)


def test_every_public_name_exists(original):
    for module in "densecrf", "eigen", "utils":
        for name, value in vars(getattr(original, module)).items():
            if not name.startswith("_") and name not in ("Number", "np", "warning", "eigen"):
                mine = getattr(getattr(ours, module), name)
                assert not isinstance(value, int) or mine == value


def test_a_volume_with_a_compatibility_matrix(original, rng):
    volume = rng.normal(size=(7, 9, 11)).astype(np.float32)
    energy = rng.normal(size=(3, volume.size)).astype(np.float32)

    def run(package):
        crf = package.densecrf.DenseCRF(np.prod(volume.shape), 3)
        crf.setUnaryEnergy(energy)
        features = package.utils.create_pairwise_bilateral((2, 3, 3), 0.5, volume)
        crf.addPairwiseEnergy(features, 5 * (1 - np.eye(3, dtype=np.float32)))
        return np.array(crf.inference(5))

    assert_allclose(run(ours), run(original), atol=1e-3)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_an_infinite_energy_bars_a_label(original):
    image, probabilities = scene(0)
    probabilities[1, :, :10] = probabilities[3] = 0

    def run(package):
        crf = package.densecrf.DenseCRF2D(26, 19, 4)
        crf.setUnaryEnergy(package.utils.unary_from_softmax(probabilities, clip=None))
        crf.addPairwiseBilateral(40, 13, image, 10)
        return crf, crf.inference(5)

    crf, q = run(ours)
    assert_allclose(q, np.array(run(original)[1]), atol=1e-3)
    assert np.isfinite(crf.klDivergence(q))


def test_arrays_may_be_reused_once_handed_over():
    image, probabilities = scene(1)
    energy = utils.unary_from_softmax(probabilities)
    features = utils.create_pairwise_gaussian((2, 2), image.shape[:2])
    compat = -np.eye(4, dtype=np.float32)

    def build():
        crf = densecrf.DenseCRF2D(26, 19, 4)
        crf.setUnaryEnergy(energy)
        crf.addPairwiseEnergy(features, compat)
        crf.addPairwiseBilateral(20, 10, image, compat[0])
        return crf

    expected, crf = np.array(build().inference(3)), build()
    for array in image, energy, features, compat, crf.inference(0), crf.inference(3):
        array[:] = 1
    assert_array_equal(crf.inference(3), expected)


def _read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        _read_only,
        np.asfortranarray,
        lambda array: array[..., ::-1].copy()[..., ::-1],
        lambda array: array.astype(np.float64),
        lambda array: array.astype(">f4"),
        lambda array: array.tolist(),
    ],
)
def test_any_type_and_memory_order(convert):
    image, probabilities = scene(2)

    def run(convert):
        crf = densecrf.DenseCRF2D(26, 19, 4)
        crf.setUnaryEnergy(convert(utils.unary_from_softmax(convert(probabilities))))
        crf.addPairwiseEnergy(convert(utils.create_pairwise_gaussian((2, 3), (19, 26))), 2)
        crf.addPairwiseBilateral(20, 10, convert(image), convert(-3 * np.eye(4)))
        return crf.inference(3)

    assert_allclose(run(convert), run(np.asarray), atol=1e-4)


def test_unsigned_energies_do_not_wrap_round():
    crf = densecrf.DenseCRF(1, 2)
    crf.setUnaryEnergy(np.array([[0], [1]], np.uint8))
    assert_allclose(crf.inference(0)[:, 0], [0.731, 0.269], atol=1e-3)


def test_an_image_in_zero_to_one_is_the_same_image():
    image, probabilities = scene(3)
    assert_array_equal(usual_calls(image / 255, probabilities), usual_calls(image, probabilities))


def test_tensors(extra):
    torch = extra("torch")
    image, probabilities = scene(3)
    q = usual_calls(torch.tensor(image), torch.tensor(probabilities, requires_grad=True))
    assert_array_equal(q, usual_calls(image, probabilities))


def test_marginals_are_a_buffer_that_steps_update_in_place():
    crf = densecrf.DenseCRF2D(26, 19, 4)
    crf.setUnaryEnergy(utils.unary_from_softmax(scene(4)[1]))
    crf.addPairwiseGaussian(2, 3)
    q, *scratch = crf.startInference()
    view = np.asarray(memoryview(q))
    assert crf.stepInference(q, *scratch) is None
    assert_allclose(view, crf.inference(1), atol=1e-3)
    assert isinstance(q, eigen.MatrixXf)
    assert [np.array(matrix).shape for matrix in scratch] == [(0, 0)] * 2
    assert {type(x) for x in (np.array(q), np.argmax(q, axis=0), np.max(q, axis=0))} == {np.ndarray}


def test_a_unary_is_empty_once_taken_over():
    unary, crf = densecrf.ConstUnary([[0], [9]]), densecrf.DenseCRF(1, 2)
    crf.setUnary(unary)
    assert crf.inference(0)[0, 0] > 0.99
    crf.setUnary(unary)
    assert crf.inference(0)[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_crf_can_be_copied(duplicate):
    image, probabilities = scene(5)
    crf = densecrf.DenseCRF2D(26, 19, 4)
    crf.setUnaryEnergy(utils.unary_from_softmax(probabilities))
    crf.addPairwiseBilateral(20, 10, image, 4)
    expected = crf.inference(3)
    assert_array_equal(duplicate(crf).inference(3), expected)


def test_threads_give_the_serial_result():
    scenes = [scene(seed, 70, 90) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(usual_calls, *zip(*scenes, strict=True)))
    assert_array_equal(found, [usual_calls(*pair) for pair in scenes])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_process_pools_give_the_serial_result(method):
    scenes = [scene(seed) for seed in range(4)]
    expected = [usual_calls(*pair) for pair in scenes]  # The parent has run kernels by now.
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert_array_equal(pool.starmap_async(usual_calls, scenes).get(120), expected)


ONES, RGB = np.ones((2, 24)), np.zeros((4, 6, 3), np.uint8)
ONE_NAN = np.where(np.arange(24) == 7, np.nan, ONES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda crf: densecrf.DenseCRF(-5, 2), "nvar must be a whole number"),
        (lambda crf: densecrf.DenseCRF2D(6, 4, 0), "nlabels must be a whole number"),
        (lambda crf: crf.setUnaryEnergy(ONES.T), r"\(2, 24\), not \(24, 2\); transpose"),
        (lambda crf: crf.setUnaryEnergy(ONES.reshape(2, 4, 6)), "flatten"),
        (lambda crf: crf.setUnaryEnergy(ONE_NAN), "NaN.* first in column 7"),
        (lambda crf: crf.setUnaryEnergy(ONES * np.inf), "infinite for every label"),
        (lambda crf: crf.setUnaryEnergy(ONES * [[1], [-np.inf]]), "minus infinity.* 24 points"),
        (lambda crf: crf.setUnaryEnergy(ONES, ONES), r"f must have shape \(24, any\)"),
        (lambda crf: crf.setUnary(densecrf.ConstUnary(ONES[:, :5])), r"not \(2, 5\)"),
        (lambda crf: crf.addPairwiseEnergy(ONES[:, :5], 1), r"\(any, 24\), not \(2, 5\)"),
        (lambda crf: crf.addPairwiseEnergy(ONE_NAN, 1), "features must be finite"),
        (lambda crf: crf.addPairwiseEnergy(ONES * 1e39, 1), "features must be finite"),
        (lambda crf: crf.addPairwiseEnergy(3, 1), r"\(any, 24\), not \(\)"),
        (lambda crf: crf.addPairwiseGaussian(1e-50, 1), "sxy .* not zero"),
        (lambda crf: crf.addPairwiseGaussian(0, 1), "sxy .* not zero"),
        (lambda crf: crf.addPairwiseGaussian(1, np.ones(3)), r"compat .* not \(3,\)"),
        (lambda crf: crf.addPairwiseGaussian(1, np.nan), "compat must be finite"),
        (lambda crf: crf.addPairwiseBilateral(1, (1, 2), RGB, 1), "srgb must be one number or 3"),
        (lambda crf: crf.addPairwiseBilateral(1, 1, RGB.swapaxes(0, 1), 1), "width first"),
        (lambda crf: crf.addPairwiseBilateral(1, 1, RGB[..., 0], 1), "create_pairwise_bilateral"),
        (lambda crf: crf.addPairwiseBilateral(1, 1, None, 1), "rgbim must be an array"),
        (lambda crf: crf.stepInference(eigen.MatrixXf(), None, None), "Q must have shape"),
        (lambda crf: crf.klDivergence(ONES[:1]), "Q must have shape"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, message):
    with pytest.raises(InputError, match=message):
        call(densecrf.DenseCRF2D(6, 4, 2))


@pytest.mark.parametrize(("index", "labels", "weight"), [(0, 2, 7), (1, 21, 3)])
def test_hard_labels_on_real_images(original, data, index, labels, weight):
    sample = next(itertools.islice(samples(data / "voc_tune", step=25), index, None))
    mask = sample.probabilities().argmax(axis=0).clip(max=labels - 1)

    def run(package):
        crf = package.densecrf.DenseCRF2D(*mask.shape[::-1], labels)
        crf.setUnaryEnergy(package.utils.unary_from_labels(mask, labels, 0.73, zero_unsure=False))
        crf.addPairwiseGaussian(3, weight)
        crf.addPairwiseBilateral(50, 5, sample.image, 10)
        return np.array(crf.inference(10))

    assert_allclose(run(ours), run(original), rtol=0, atol=1e-3)
