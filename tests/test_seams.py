"""A new model or backend takes one registration, and inputs are inspected where they are."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy.special import softmax

import spcrf
from spcrf import models
from spcrf._shared.arrays import OnDevice
from spcrf.backends import BACKENDS
from spcrf.backends.backend import Backend
from spcrf.models.model import Model
from spcrf.models.parameters import Parameter
from spcrf.models.plans import Kernel, Layer, Pairwise, Plan
from spcrf.parameters import MODELS, PARAMETERS, resolve
from spcrf.refining.facts import MeasuredFacts
from tests.scenes import blobs
from tests.tuning.scenes import scenes

IMAGE, LOGITS, TRUTH = blobs()


@dataclass(frozen=True, eq=False)
class Toy(Model):
    """One term on a layer that its parameters choose. Its optional weight multiplies the term."""

    trained: float = 1

    def plan(self, p, facts):
        layer = Layer("meanshift", {"color_radius": p["color_sigma"]})
        term = Pairwise(Kernel(9, 3, layer=0), self.trained * p["pull"])
        return Plan([term], p["iterations"], [layer])

    def with_weights(self, source):
        return self if source is None else replace(self, trained=source)


class NoInference(Backend):
    @staticmethod
    def supports(plan):
        return not plan.cliques

    def solve(self, plan):
        q = softmax(self.scores[:, *self.window], axis=0)
        return SimpleNamespace(labels=q.argmax(axis=0), probabilities=q)


@pytest.fixture
def toy():
    with mock.patch.dict(models.MODELS), mock.patch.dict(MODELS), mock.patch.dict(PARAMETERS):
        pull = Parameter("pull", float, 0, 50, "Strength of the term.", "weight")
        models.register(Toy("toy", {"color_sigma": 6.5, "pull": 4, "iterations": 5}), pull)
        yield


def test_a_new_model_refines_with_its_own_parameters_and_weights(toy, tmp_path):
    labels = spcrf.refine(IMAGE, LOGITS, model="toy").labels
    assert np.mean(labels != TRUTH) < np.mean(LOGITS.argmax(axis=0) != TRUTH) / 2
    weightless = spcrf.refine(IMAGE, LOGITS, model="toy", weights=0).labels
    np.testing.assert_array_equal(weightless, LOGITS.argmax(axis=0))

    resolve("toy", pull=0).save(tmp_path / "toy.toml")
    idle = spcrf.refine(IMAGE, LOGITS, params=tmp_path / "toy.toml").labels
    np.testing.assert_array_equal(idle, LOGITS.argmax(axis=0))


def test_a_new_model_is_tuned_with_the_layers_that_each_plan_names(toy):
    images, scores, truths = scenes(4)
    tuning = spcrf.tune(images, scores, truths, model="toy", budget=6, color_sigma=30)
    searched = [index for index in range(4) if index not in tuning.held_out]
    assert len({p["color_sigma"] for p, _ in tuning.trials}) > 1
    for p, score in tuning.trials:
        masks = [spcrf.refine(images[i], scores[i], params=p) for i in searched]
        assert score == spcrf.evaluate(masks, [truths[i] for i in searched]).mean_iou


def test_facts_that_no_model_asks_for_are_not_measured(monkeypatch):
    monkeypatch.setattr(MeasuredFacts, "lead", property(lambda _: 1 / 0))
    spcrf.refine(IMAGE, LOGITS, model="densecrf")
    with pytest.raises(ZeroDivisionError):
        spcrf.refine(IMAGE, LOGITS, model="balanced")


def test_a_new_backend_solves_what_it_supports_in_tiles(monkeypatch):
    monkeypatch.setitem(BACKENDS, "none", NoInference)
    monkeypatch.setattr("spcrf.refining.layout.tile_pixels", lambda *_: 900)
    result = spcrf.refine(IMAGE, LOGITS, model="densecrf", engine="none")
    np.testing.assert_array_equal(result.labels, LOGITS.argmax(axis=0))
    np.testing.assert_allclose(result.probabilities, softmax(LOGITS, axis=0), atol=1e-6)
    with pytest.raises(spcrf.InputError, match="none cannot express the model dense-potts"):
        spcrf.refine(IMAGE, LOGITS, model="dense-potts", engine="none")


def test_tensors_are_inspected_without_leaving_their_device(extra):
    torch = extra("torch")  # Its "meta" device has shapes but no values, so any copy fails.
    image, scores = torch.empty(1, 3, 40, 56, device="meta"), torch.empty(9, device="meta")
    with pytest.raises(spcrf.InputError, match="the 40 x 56 image"):
        spcrf.refine(image, scores)


def test_scores_on_a_device_are_read_by_window(extra):
    tensor = extra("torch").from_numpy(LOGITS)[None].half().requires_grad_()
    found, expected = (spcrf.refine(IMAGE, scores) for scores in (OnDevice(tensor), tensor))
    np.testing.assert_array_equal(found.probabilities, expected.probabilities)
