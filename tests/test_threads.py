"""Work within one image is shared among threads, and comes out the same."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import spcrf
from spcrf._shared import threads
from tests.scenes import blobs


@pytest.mark.parametrize(
    ("count", "tasks", "expected"),
    [
        (1, 3, [1, 1, 1]),
        (8, 1, [8]),
        (8, 3, [2, 2, 2]),
        (2, 3, [1, 1, 2]),
        (4, 6, [1] * 4 + [2, 2]),
    ],
)
def test_tasks_divide_their_callers_share(count, tasks, expected):
    assert threads.in_threads(lambda _: threads.share(), range(tasks), count) == expected
    assert threads.share() == 1


def test_nested_tasks_run_at_once_and_leave_no_thread():
    before, all_four = set(threading.enumerate()), threading.Barrier(4, timeout=30)
    threads.in_threads(lambda _: threads.side_by_side(lambda _: all_four.wait(), "ab"), "ab", 4)
    assert set(threading.enumerate()) <= before


def test_an_error_in_a_part_reaches_the_caller():
    with pytest.raises(ZeroDivisionError), threads.using(3):
        threads.in_parts(lambda start, stop: 1 / (9 - stop), 9, threads.LEAST_PIXELS)


def test_objects_compute_their_cached_properties_at_once():
    both = threading.Barrier(2, timeout=30)

    class Slow:
        @threads.cached_property
        def place(self):
            return both.wait()

    assert sorted(threads.in_threads(lambda each: each.place, [Slow(), Slow()], 2)) == [0, 1]


@pytest.mark.parametrize("model", [None, "densecrf", "dense-potts"])
@pytest.mark.parametrize("shape", [(131, 157), (70, 9)])
def test_one_image_comes_out_the_same_on_any_number_of_threads(model, shape, monkeypatch):
    monkeypatch.setattr(threads, "LEAST_PIXELS", 64)
    image, logits, _ = blobs(shape)
    one, *others = (spcrf.refine(image, logits, model=model, threads=count) for count in (1, 2, 5))
    assert len(np.unique(one.labels)) > 1
    for other in others:
        assert_array_equal(other.labels, one.labels)
        assert_array_equal(other.probabilities, one.probabilities)
