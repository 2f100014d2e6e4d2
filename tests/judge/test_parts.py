"""The judge's kernels and measurements, against slow references and known answers."""

import numpy as np
import pytest
from scipy.special import softmax

from spcrf._shared.colors import Colors
from spcrf.backends.scene import Scene
from spcrf.judge import scaling
from spcrf.judge.clear_edges import onto_clear_edges
from spcrf.judge.contest import Contest
from spcrf.judge.judging import as_picture, judge, questions
from spcrf.judge.ranking import Ranking
from spcrf.judge.safeguards import drop_islands
from spcrf.judge.survey import survey
from spcrf.scores import ScoreOptions, as_scores
from tests.scenes import blobs


@pytest.mark.parametrize("classes", [2, 3, 9])
def test_a_ranking_is_the_top_of_a_stable_sort(classes, rng):
    logits = rng.integers(-5, 5, (classes, 7, 9)).astype(np.float32)
    order = np.argsort(-logits, axis=0, kind="stable")[:2]
    top = np.take_along_axis(logits, order, 0)
    ranking = Ranking.of(logits, 3 * np.arange(classes))
    np.testing.assert_array_equal(ranking, [*(3 * order), top[0] - top[1]])
    shares = np.stack([ranking.probability(3 * plane) for plane in range(classes)])
    np.testing.assert_allclose(np.take_along_axis(shares, order, 0), softmax(top, 0), atol=1e-3)
    np.testing.assert_array_equal(shares.argmax(axis=0), order[0])


def test_islands_go_if_they_are_faint_or_the_scores_were_sure():
    def ranking(*logits):
        return Ranking.of(np.float32([[np.zeros(len(logits))], [logits]]))

    verdict = ranking(0.5, 0.5, -3, 0.5, 0.9, -3, 0.5, 2, -3, 5)
    given = ranking(4, -1, -1, -1, -1, -1, -1, -1, -1, -4)
    drop_islands(verdict, given, given.lead > 3)
    assert verdict.first.tolist() == [[1, 1, 0, 0, 0, 0, 1, 1, 0, 0]]


def slow_clear_edges(colors, given, proposed, reach):
    settled, accepted = np.where(given == proposed, given, -1), np.zeros(given.shape, bool)
    for place in map(tuple, np.argwhere(settled < 0)):
        near, around = (
            tuple(slice(max(at - radius, 0), at + radius + 1) for at in place)
            for radius in (reach, reach + 3)
        )
        old, new = (colors[around][settled[around] == each[place]] for each in (given, proposed))
        if proposed[place] in settled[near] and min(len(old), len(new)) >= 6:
            spread = np.sqrt(max(old.var(0).sum(), new.var(0).sum(), 4))
            to_old, to_new = (np.linalg.norm(colors[place] - each.mean(0)) for each in (old, new))
            is_clear = np.linalg.norm(old.mean(0) - new.mean(0)) >= 5 * spread
            accepted[place] = is_clear and 2 * to_new < to_old
    return accepted


@pytest.mark.parametrize("reach", [1, 3])
@pytest.mark.parametrize(("shape", "bands"), [((40, 50), 3), ((8, 16, 18), 1)])
def test_clear_edges_match_the_reference(shape, bands, reach):
    image, _, truth = blobs(shape, bands=bands, seed=1)
    given, proposed = np.roll(truth, 2, -1), np.roll(truth, -1, -1)
    found = onto_clear_edges(Scene(Colors(image), (1.0,) * len(shape)), given, proposed, reach)
    np.testing.assert_array_equal(found, slow_clear_edges(image, given, proposed, reach))
    assert 0 < found.sum() < np.sum(given != proposed)


@pytest.mark.parametrize("stride", [1, 4])
@pytest.mark.parametrize("blur", [3, 12])
def test_blur_is_measured_from_edges_not_from_the_arrays_size(blur, stride):
    distance = np.arange(stride / 2, 400, stride) - 200
    logit = np.tile(np.clip(distance / blur, -4, 4) * 5, (200 // stride, 1)).astype(np.float32)
    scores = as_scores(np.stack([0 * logit, logit]), (200, 400), ScoreOptions("logits", "first"))
    found = survey(scores, (200, 400), (1.0, 1.0))
    assert (found.lead, found.blur) == pytest.approx((20, blur), rel=0.02)
    assert not found.grain


def test_noise_is_told_from_detail():
    _, noisy, truth = blobs((90, 120))
    stripes = np.float32([np.indices(truth.shape)[1] // 3 % 2 == n for n in range(2)])
    for logits, expected in (noisy, 1), (noisy[:, ::3, ::3], 3), (8 * stripes - 4, 0):
        scores = as_scores(logits, truth.shape, ScoreOptions("logits", "first"))
        assert survey(scores, truth.shape, (1.0, 1.0)).grain == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_pyramid_climbs_to_the_full_size_in_small_steps(seed):
    rng = np.random.default_rng(seed)
    shape, scale = tuple(rng.integers(600, 9000, 2).tolist()), rng.uniform(1.5, 20)
    heights = np.array(scaling.pyramid(shape, scale))[:, 0]
    assert (heights[0], heights[-1]) == (pytest.approx(shape[0] / scale, abs=1), shape[0])
    assert (abs(heights[1:] / heights[:-1] - 2) < 0.55).all()


@pytest.mark.parametrize("shape", [(1, 1), (45, 70), (900, 1100), (5, 40, 33)])
def test_the_network_is_asked_about_every_doubtful_pixel_in_sizes_that_it_takes(shape, rng):
    logits = np.zeros((3, *shape), np.float32)
    logits[1:] = np.where(rng.random((2, *shape)) < 0.002, -1, -15)
    logits[1].flat[0] = -1
    contest = Contest(np.arange(3), logits)

    def opposite(picture, margin, vote):
        assert picture.shape[1:] == margin.shape == vote.shape
        assert not any(side % 32 for side in margin.shape)
        return np.where(abs(margin) < 2, -margin, margin)

    asked = questions(np.zeros((3, *shape), np.float32), contest, None)
    np.testing.assert_array_equal(judge(opposite, asked, contest).first > 0, (logits == -1).any(0))


@pytest.mark.parametrize(
    ("bands", "expected"), [([9], [9, 9, 9]), ([1, 2, 3], [1, 2, 3]), (range(6), [0.5, 2.5, 4.5])]
)
def test_any_bands_make_three(bands, expected):
    np.testing.assert_allclose(as_picture(np.uint8([[bands]]))[:, 0, 0], expected, atol=1e-5)


def test_chances_rank_as_their_logarithms_do(rng):
    logits = rng.normal(size=(5, 40, 50)).astype(np.float32)
    found, expected = Ranking.of(softmax(logits, axis=0), are_chances=True), Ranking.of(logits)
    np.testing.assert_array_equal(found[:2], expected[:2])
    np.testing.assert_allclose(found.lead, expected.lead, atol=1e-4)
