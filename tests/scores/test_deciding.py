import pickle

import numpy as np
import pytest

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf.scores import as_scores, decide

SIZE = (4, 4)
CLEAR = np.linspace(-5, 5, 48).reshape(3, *SIZE) + 5
OPEN_KIND = np.full((3, *SIZE), 0.9)
OPEN_AXIS = np.linspace(-5, 5, 64).reshape(4, *SIZE)
BROKEN = np.zeros(3)


def read(scores, batch=None):
    return as_scores(scores, SIZE, None, batch)


@pytest.mark.parametrize(
    ("scores", "option", "choices"),
    [
        (OPEN_KIND, "scores_are", ("sigmoids", "probabilities", "logits")),
        (OPEN_AXIS, "class_axis", ("first", "last")),
        (CLEAR[0, :1] - 1, "fit", ("stretch", "crop", "letterbox")),
    ],
)
def test_a_question_carries_its_option_even_between_processes(scores, option, choices):
    with pytest.raises(OpenQuestion) as raised:
        read(scores)
    question = pickle.loads(pickle.dumps(raised.value))
    assert (question.option, question.choices) == (option, choices)
    assert f"`{option}=" in str(question)


@pytest.mark.parametrize(
    ("scores", "clear"), [(OPEN_KIND, CLEAR), (OPEN_AXIS, OPEN_AXIS[:, ::2, ::2] + 5)]
)
def test_a_clear_item_settles_an_open_one(scores, clear):
    settled = read(scores, decide(read, [scores, BROKEN, clear]))
    assert (settled.kind, settled.class_axis) == ("logits", "first")


def test_a_batch_asks_only_if_every_item_does():
    with pytest.raises(OpenQuestion, match="scores_are"):
        decide(read, [OPEN_KIND, OPEN_AXIS])
    with pytest.raises(InputError):
        read(OPEN_KIND, decide(read, [OPEN_KIND, BROKEN]))


def test_the_nearer_aspect_does_not_choose_the_class_axis(rng):
    """21 : 36 is nearer than 36 : 64 to this image's aspect."""
    logits = rng.normal(0, 5, (21, 1, 1)) + rng.normal(0, 0.1, (21, 36, 64))
    assert as_scores(logits, (298, 500)).classes == 21
