import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from spcrf.judge.contest import Contest
from spcrf.judge.judging import Question, judge
from spcrf.judge.patches import patches


@pytest.mark.parametrize("seed", range(12))
def test_patches_answer_each_doubt_once_with_context(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 1500, 2))
    doubt = rng.random(shape) < 10 ** rng.uniform(-5.5, -3)
    doubt.flat[rng.integers(doubt.size)] = True
    answers, has_context = np.zeros(shape, int), np.zeros(shape, bool)
    for patch in patches(doubt, np.ones(shape, bool)):
        answers[patch.core] += 1
        unseen = np.ones(shape, bool)
        unseen[patch.window] = False
        has_context[patch.core] = ~maximum_filter(unseen, 33)[patch.core]
        assert doubt[patch.window].size <= 512**2
    assert answers.max() == 1
    assert has_context[maximum_filter(doubt, 33)].all()


def test_patches_follow_an_outline_and_leave_out_its_inside():
    distance = np.hypot(*(np.indices((1400, 1400)) - 700))
    found = patches(distance < 601, distance > 599)
    assert sum(distance[patch.window].size for patch in found) < 0.5 * 1200**2


def test_a_class_that_leads_nowhere_is_not_asked_about():
    logits = np.zeros((3, 64, 64), np.float32)
    logits[0, :, 32:] = logits[1, :, :32] = logits[2] = -0.5
    contest, asked = Contest(np.arange(3), logits), []

    def forward(picture, margin, vote):
        asked.append(margin.max())
        return margin

    for vote, expected in (-0.2, [0.5, 0.5]), (0.2, [0.5, 0.5, -0.5]):
        asked.clear()
        votes = np.full((64, 64), vote, np.float32)
        questions = (Question((k,), logits, contest.margin(k), votes) for k in range(3))
        judge(forward, questions, contest, only_leaders=True)
        assert asked == expected
