"""How `balanced` reads the scores."""

import functools
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import spcrf
from spcrf._shared.colors import Colors
from spcrf.engine import Accuracy, Lattice, Normalization, Term, Unary, evidence, mean_field
from spcrf.engine.evidence import Evidence
from spcrf.refining import set_up
from spcrf.refining.facts import MeasuredFacts
from spcrf.scores import ScoreOptions, as_scores
from tests.scenes import blobs, one_hot

refine = functools.partial(spcrf.refine, model="balanced")


def plain_evidence(logits, nearby, boost, score_weight, support_weight):
    def share(votes):
        return nearby.filter(np.atleast_2d(votes).astype(np.float32), Normalization.SYMMETRIC)

    confidence = np.maximum(softmax(boost * logits, axis=0) - evidence.CONFIDENT, 0)
    support = share((confidence / (1 - evidence.CONFIDENT)) ** 2)
    doubt = share(np.maximum(1 - softmax(logits, axis=0).max(axis=0) / evidence.DOUBTFUL, 0))
    logits = boost * logits + support_weight * support / (support + evidence.HALF_SUPPORT)
    undoubted = (evidence.HALF_DOUBT / (doubt + evidence.HALF_DOUBT)) ** 2
    weight = undoubted * evidence.UNDOUBTED_WEIGHT + (1 - undoubted) * score_weight
    return weight * (logits - logits.max(axis=0))


@pytest.mark.parametrize("shape", [(37, 53), (9, 20, 21)])
@pytest.mark.parametrize("boost", [1.0, 2.5])
def test_kernels_agree_with_the_formulas(shape, boost):
    logits = 3 * blobs(shape, classes=5)[1]
    nearby = Lattice.for_image(shape, [3] * len(shape))
    found, _ = Evidence(Unary(logits, shape), nearby, boost, 0.4, 3.0).logits(np.ones(5, bool))
    expected = plain_evidence(logits.reshape(5, -1), nearby, boost, 0.4, 3.0)
    np.testing.assert_allclose(found[0, : expected.shape[1], :5].T, expected, rtol=0.01, atol=0.01)


@pytest.mark.parametrize(("lead", "factor"), [(30, 1), (10, 1), (5, 2), (1, 4), (0, 4)])
@pytest.mark.parametrize("kind", ["logits", "probabilities"])
def test_timid_scores_are_boosted_within_limits(lead, factor, kind):
    logits = 2 + lead * one_hot(blobs()[2], 3, confidence=1)
    values = logits if kind == "logits" else softmax(logits, axis=0)
    scores = as_scores(values, logits.shape[1:], ScoreOptions(scores_are=kind))
    plan = set_up("balanced").plan(MeasuredFacts(Colors(blobs()[0]), scores))
    assert plan.before.boost == pytest.approx(factor, rel=1e-3)


def test_a_patch_stays_only_if_its_label_is_confident_nearby():
    image = np.full((60, 90, 3), 60, np.uint8)
    image[10:30, 10:30], image[30:50, 60:80] = (200, 40, 40), (40, 200, 40)
    foreground = np.full((60, 90), -10, np.float32)
    foreground[10:30, 10:30] = 0.5
    assert not refine(image, foreground, support_weight=4).labels.any()
    assert refine(image, foreground, support_weight=0).labels[20, 20]
    foreground[30:50, 60:80] = 8
    assert refine(image, foreground, support_weight=4).labels[20, 20]


def test_labels_that_never_come_close_are_ruled_out_whatever_the_engine_keeps():
    image, logits, _ = blobs(classes=3)
    runners_up = [logits.max(axis=0) - gap for gap in (1, 3, 0.5)]
    scores = np.concatenate([runners_up[:2], logits, runners_up[2:]])
    probabilities = refine(image, scores).probabilities
    assert (probabilities.max(axis=(1, 2)) > 1e-9).tolist() == [False] * 2 + [True] * 4

    shape = logits.shape[1:]
    weighed = Evidence(Unary(scores, shape), Lattice.for_image(shape, (9, 9)), 1.5, 0.4, 2)
    terms = [Term(Lattice.for_image(shape, (2, 2)), 4)]
    fast, exact = (mean_field(weighed, terms, 5, accuracy=Accuracy[a]) for a in ("LABELS", "EXACT"))
    np.testing.assert_allclose(fast.probabilities, exact.probabilities, atol=1e-3)


def test_scores_without_doubt_stand_even_against_the_image():
    image, _, truth = blobs()
    labels = np.roll(truth, 3, axis=1)
    labels[:, 20] = 2
    np.testing.assert_array_equal(refine(image, one_hot(labels, 3, 0.98)).labels, labels)
    doubted = refine(image, one_hot(labels, 3, 0.7)).labels
    assert np.mean(doubted != truth) < np.mean(labels != truth) / 2


def test_upsampled_scores_give_the_labels_of_coarse_ones():
    image, logits, _ = blobs((80, 112))
    coarse = 3 * logits[:, 2::4, 2::4]
    upsampled = refine(image, coarse, iterations=0).probabilities
    same = refine(image, coarse).labels == refine(image, upsampled).labels
    assert same.mean() > 0.999


def test_grey_is_three_equal_bands():
    image, logits, _ = blobs(bands=1)
    same = refine(image, logits).labels == refine(image.repeat(3, 2), logits).labels
    assert same.mean() > 0.995


@pytest.mark.parametrize(("tint", "weight"), [(0, 2.5), (5, 3.5), (40, 5)])
def test_colour_terms_weigh_less_in_duller_images(tint, weight):
    image = np.full((8, 8, 3), 100)
    image[:, :4] += [tint, 0, -tint]
    image[:, 4:] += [20 - tint, 20, 20 + tint]
    facts = MeasuredFacts(Colors(np.uint8(image)), as_scores(blobs((8, 8))[1], (8, 8)))
    _, appearance, *_ = set_up("balanced", appearance_weight=5).plan(facts).terms
    assert appearance.weight == pytest.approx(weight)


def test_the_default_sharpens_the_sample_data_more_than_densecrf():
    folder = Path(__file__).parents[1] / "sample_data"
    stems = [f"collage_{number}" for number in range(4)]
    images = [Image.open(folder / "images" / f"{stem}.jpg") for stem in stems]
    scores = [np.load(folder / "scores" / f"{stem}.npy") for stem in stems]
    truths = [np.array(Image.open(folder / "labels" / f"{stem}.png")) for stem in stems]

    def trimap_iou(**options):
        masks = [spcrf.refine(*pair, **options).labels for pair in zip(images, scores, strict=True)]
        return spcrf.evaluate(masks, truths).trimap_iou

    assert trimap_iou(model="densecrf") > trimap_iou(iterations=0)
    assert min(trimap_iou(), trimap_iou(model="balanced")) > trimap_iou(model="densecrf")
