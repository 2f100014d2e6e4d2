import copy
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import spcrf
from spcrf.weights import NAMES
from tests.drop_in.programs import scene

MODELS = ["crf-rnn", "crf-rnn-ho"]


@pytest.fixture
def torch(extra):
    torch = extra("torch")
    torch.manual_seed(0)
    return torch


@pytest.fixture
def make_layer(torch, extra):
    def make(*arguments, noise=0.5, **options):
        """Make a layer whose matrices are neither diagonal nor symmetric."""
        layer = extra("spcrf.torch").CRF(*arguments, **options)
        with torch.no_grad():
            for matrix in layer.parameters():
                matrix += noise * torch.randn_like(matrix) * matrix.abs().mean()
        return layer

    return make


def batch(torch, height=29, width=38):
    images, probabilities = zip(*(scene(seed, height, width) for seed in range(2)), strict=True)
    return torch.tensor(np.array(images)).movedim(-1, 1), torch.tensor(np.log(probabilities))


def assert_matches_refine(layer, images, scores, segments=None, **options):
    found = layer(images, scores, segments).softmax(dim=1).detach()
    options = {"model": layer.model, "weights": layer.state_dict()} | options
    for index, (image, logits) in enumerate(zip(images.movedim(1, -1), scores, strict=True)):
        given = segments and [ids[index] for ids in segments]
        expected = spcrf.refine(image, logits, segments=given, **options)
        assert_allclose(found[index], expected.probabilities, atol=2e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("step", [1, 3])
def test_output_matches_refine(torch, make_layer, model, step):
    images, scores = batch(torch)
    assert_matches_refine(make_layer(4, model), images, scores[..., ::step, ::step])


def test_given_segments_and_parameters_match_refine(torch, make_layer):
    images, scores = batch(torch)
    segments = [images[:, 0] // 40, images[:, 1] // 90]
    parameters = {"color_sigma": 9, "segment_ratio": 0.2, "iterations": 3}
    layer = make_layer(4, "crf-rnn-ho", **parameters)
    assert_matches_refine(layer, images / 255, scores, segments, **parameters)


def test_grey_volumes_match_refine(torch, make_layer):
    volumes, scores = 255 * torch.rand(1, 1, 6, 10, 12), 3 * torch.randn(1, 2, 3, 5, 6)
    options = {"spacing": (2, 1, 1), "iterations": 3}
    assert_matches_refine(make_layer(2, **options), volumes, scores, **options)


def test_a_short_image_of_many_bands_keeps_its_axes(torch, make_layer):
    images, scores = torch.randint(9, (1, 21, 8, 32)).byte(), torch.randn(1, 2, 8, 32)
    layer = make_layer(2, iterations=1)
    # The lattice is not quite symmetric in its axes.
    turned = layer(images.mT, scores.mT).mT
    assert (layer(images, scores) - turned).abs().mean() < 0.2


def test_the_first_matrices_are_pydensecrfs_row_normalised_model(torch, make_layer, extra):
    densecrf = extra("pydensecrf.densecrf")
    image, probabilities = scene(0)
    crf = densecrf.DenseCRF2D(26, 19, 4)
    crf.setUnaryEnergy(-np.log(probabilities).reshape(4, -1))
    crf.addPairwiseGaussian(3, 3, normalization=densecrf.NORMALIZE_AFTER)
    crf.addPairwiseBilateral(160, 3, image, 5, normalization=densecrf.NORMALIZE_AFTER)
    found = make_layer(4, noise=0)(*batch(torch, 19, 26))[0].softmax(dim=0).detach()
    assert_allclose(found.flatten(1), np.array(crf.inference(10)), atol=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_gradients_match_finite_differences(torch, make_layer, model):
    layer = make_layer(4, model, iterations=2, color_sigma=15).double()
    images, scores = batch(torch, 6, 7)
    segments = [images[:, 0] // 40, images[:, 1] // 90] if model == "crf-rnn-ho" else None
    projection = torch.randn(5, scores.numel()).double() / 10

    def run(scores, *matrices):
        named = dict(zip(NAMES, matrices, strict=True))
        logits = torch.func.functional_call(layer, named, (images, scores, segments))
        return projection @ logits.flatten()

    inputs = scores[..., ::2, ::2].double().requires_grad_(), *layer.parameters()
    # The filters work in float32, so the step must be far above its rounding.
    assert torch.autograd.gradcheck(run, inputs, eps=2e-3, atol=2e-3, rtol=1e-3)


def test_training_learns_that_two_labels_are_swapped(torch, make_layer):
    images, scores = batch(torch)
    truth = torch.tensor([1, 0, 2, 3])[make_layer(4, noise=0)(images, scores).argmax(dim=1)]
    layer = make_layer(4, noise=0, iterations=1)
    optimizer = torch.optim.Adam(layer.parameters(), 0.1)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(layer(images, scores), truth).backward()
        optimizer.step()
    assert (layer(images, scores).argmax(dim=1) == truth).float().mean() > 0.9


@pytest.mark.parametrize("name", ["weights.npz", "weights.pth"])
def test_refine_reads_the_saved_weights(torch, make_layer, tmp_path, name):
    layer = make_layer(4)
    layer.save(tmp_path / name)
    assert_matches_refine(layer, *batch(torch), weights=tmp_path / name)


@pytest.mark.parametrize("name", ["weights.npz", "weights.pth"])
def test_the_widths_are_saved_with_the_weights(torch, make_layer, tmp_path, name):
    from spcrf.refining import set_up

    make_layer(4, appearance_sigma=5, color_sigma=30).save(path := tmp_path / name)
    values = set_up("crf-rnn", weights=path, color_sigma=7).parameters.values
    assert (values["appearance_sigma"], values["color_sigma"]) == (5, 7)
    assert "appearance_sigma=5," in repr(make_layer(4, weights=path))
    if name.endswith(".pth"):
        make_layer(4).load_state_dict(torch.load(path))


def test_the_public_checkpoint_layout_loads(torch, make_layer, tmp_path):
    checkpoint = {f"crfrnn.{name}": torch.randn(4, 4) for name in NAMES}
    torch.save(checkpoint | {"conv1_1.weight": torch.ones(2, 3, 3, 3)}, tmp_path / "public.pth")
    from_file = make_layer(4, weights=tmp_path / "public.pth", noise=0)
    network = torch.nn.ModuleDict({"crfrnn": make_layer(4)})
    network.load_state_dict(checkpoint)
    for layer in from_file, network["crfrnn"], copy.deepcopy(from_file):
        torch.testing.assert_close(layer.state_dict(prefix="crfrnn."), checkpoint)


def test_mixed_precision(torch, make_layer):
    layer, (images, scores) = make_layer(4, iterations=2), batch(torch)
    with torch.autocast("cpu"):
        logits = layer(images, scores.bfloat16())
    logits.sum().backward()
    assert (logits - layer(images, scores)).abs().mean() < 0.05
    assert all(matrix.grad.isfinite().all() for matrix in layer.parameters())


def test_a_compiled_network_may_hold_the_layer(torch, make_layer):
    layer, (images, scores) = make_layer(4), batch(torch)
    compiled = torch.compile(lambda scores: layer(images, 2 * scores), backend="eager")
    torch.testing.assert_close(compiled(scores), layer(images, 2 * scores))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda make, images, scores: make(4, "balanced"), "crf-rnn or crf-rnn-ho"),
        (lambda make, images, scores: make(1), "two classes"),
        (lambda make, images, scores: make(4, smooth_weight=2), "has no smooth_weight"),
        (lambda make, images, scores: make(3, weights=make(4).state_dict()), "for 4 classes"),
        (lambda make, images, scores: make(4)(scores, images), "and then scores"),
        (lambda make, images, scores: make(4)(images[0], scores[0]), r"\(B, bands, H, W\)"),
        (lambda make, images, scores: make(4)(images, scores[..., :0]), r"\(2, 4, 29, 0\)"),
        (lambda make, images, scores: make(4)(images.movedim(1, -1), scores), "bands last"),
        (lambda make, images, scores: make(4)(images, scores, [images[:, 0]]), "takes 0 layers"),
        (lambda make, images, scores: make(4).save("weights.h5"), "must end in"),
    ],
)
def test_bad_input_gets_a_clear_error(torch, make_layer, call, message):
    with pytest.raises(spcrf.InputError, match=message):
        call(make_layer, *batch(torch))


def test_spcrf_does_not_import_torch():
    code = "import sys, spcrf; spcrf.refine, spcrf.evaluate; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
