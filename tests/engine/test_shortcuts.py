"""Dropping labels and narrowing to doubtful pixels must not show in the result."""

import numpy as np
import pytest

from benchmarks.datasets import samples
from spcrf.engine import (
    Accuracy,
    Lattice,
    Memo,
    Normalization,
    Term,
    Unary,
    chunks,
    mean_field,
    narrowing,
)
from spcrf.engine.filtering import FilterBank

SHAPE = (130, 150)


def spatial(sigma, weight, normalization=Normalization.SYMMETRIC, shape=SHAPE):
    return Term(Lattice.for_image(shape, (sigma, sigma)), weight, normalization)


def check_against_exact(logits, terms, iterations=10, shape=SHAPE):
    unary = Unary(logits, shape)
    fast = mean_field(unary, terms, iterations)
    exact = mean_field(unary, terms, iterations, accuracy=Accuracy.EXACT)
    assert (fast.labels == exact.labels).mean() >= 0.9999
    assert np.abs(fast.probabilities - exact.probabilities).mean() < 1e-3
    return exact.labels


def noise_in_first_place(rng, winners, runner_up):
    """Label 0 is second everywhere, behind a random one of `winners`."""
    logits = np.full((winners + 6, *SHAPE), -12.0)
    np.put_along_axis(logits, rng.integers(1, winners + 1, (1, *SHAPE)), 0, axis=0)
    logits[0] = np.log(runner_up)
    return logits


@pytest.mark.parametrize(("winners", "odds", "weight"), [(4, 0.9, 7), (8, 0.45, 7), (16, 0.2, 13)])
def test_a_label_that_is_second_everywhere_can_win(rng, winners, odds, weight):
    logits = noise_in_first_place(rng, winners, odds)
    assert (check_against_exact(logits, [spatial(5, weight)]) == 0).mean() > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_any_runner_up_is_safe(seed):
    rng = np.random.default_rng(seed)
    logits = noise_in_first_place(rng, rng.choice([2, 4, 8, 16]), 10 ** rng.uniform(-2, 0))
    check_against_exact(logits, [spatial(rng.uniform(1, 6), rng.uniform(2, 20))], iterations=5)


@pytest.mark.parametrize("weight", [-9.0, np.outer(np.eye(6)[5], np.eye(6)[0]) * 12])
def test_negative_weights_and_matrices_can_lift_any_label(weight):
    logits = np.zeros((6, *SHAPE)) + np.reshape([0, -30, -30, -30, -30, -7], (6, 1, 1))
    assert (check_against_exact(logits, [spatial(3, weight)], iterations=1) == 5).mean() > 0.9


def test_a_front_moves_on_through_pixels_that_looked_certain():
    rows, columns = np.indices(SHAPE)
    logits = np.stack([np.ones(SHAPE), np.where(columns + rows / 9 < 30, 30, 0)])
    weights = np.array([14.0, 40.0])
    labels = check_against_exact(logits, [spatial(3, weights, Normalization.AFTER)])
    assert labels.mean() > 1.5 * logits.argmax(axis=0).mean()


def test_unnormalised_kernels_count_at_their_real_strength(rng):
    logits = noise_in_first_place(rng, 16, 0.1)
    labels = check_against_exact(logits, [spatial(6, 0.3, Normalization.NONE)], iterations=5)
    assert (labels == 0).mean() > 0.9


def test_real_images_take_both_shortcuts_once(data, monkeypatch):
    kept, narrowed = [], []
    logits_of, finish_among = Unary.logits, narrowing.finish_among

    def note_labels(unary, mask):
        kept.append(mask.sum())
        return logits_of(unary, mask)

    def note_pixels(field, pixels, updates):
        narrowed.append(len(pixels) / field.pixels)
        return finish_among(field, pixels, updates)

    monkeypatch.setattr(Unary, "logits", note_labels)
    monkeypatch.setattr(narrowing, "finish_among", note_pixels)
    for image, logits, truth in samples(data / "voc_tune", step=50):
        appearance = Term(Lattice.for_image(truth.shape, (67, 67), image, 3), 4)
        check_against_exact(
            logits, [spatial(1, 3, shape=truth.shape), appearance], shape=truth.shape
        )
    assert len(kept) == 4
    assert max(kept[::2]) <= 8
    assert len(narrowed) == 2
    assert max(narrowed) < 0.3


@pytest.mark.parametrize("dimensions", [1, 2, 5])
@pytest.mark.parametrize("normalization", [Normalization.SYMMETRIC, Normalization.AFTER])
def test_a_split_route_carries_the_same_messages(rng, dimensions, normalization):
    lattice = Lattice(rng.normal(size=(dimensions, 3000)) * 60 / dimensions**2)
    pixels, values = np.flatnonzero(rng.random(3000) < 0.05), rng.random((5, 3000))
    route = lattice.route(normalization)
    within, outward = route.split(pixels)
    values[:, np.setdiff1d(range(3000), pixels)] = 0
    expected = lattice.filter(values, normalization).T

    everywhere = chunks.pack(values)
    taken = chunks.take(everywhere, pixels)
    FilterBank([outward], 8).filter(taken, everywhere)
    FilterBank([within], 8).filter(taken, taken)
    np.testing.assert_allclose(everywhere[0, :3000, :5], expected, rtol=1e-5)
    np.testing.assert_allclose(taken[0, : len(pixels), :5], expected[pixels], rtol=1e-5)
    assert within.size < route.size


def test_a_lone_kept_label_narrows_like_any_other():
    logits = np.zeros((3, *SHAPE))
    logits[0] = 12
    logits[0, 40:60, 50:90] = 5
    unary, terms = Unary(logits, SHAPE), [spatial(2, 1)]
    fast, exact = (
        mean_field(unary, terms, 10, accuracy=a) for a in (Accuracy.LABELS, Accuracy.EXACT)
    )
    np.testing.assert_allclose(fast.probabilities, exact.probabilities, atol=1e-4)


def test_a_memo_filters_each_term_once_and_changes_nothing(rng, monkeypatch):
    unary = Unary(rng.normal(size=(11, 9, 9)) - np.arange(11)[:, None, None] ** 2 / 4, SHAPE)
    trials = [[spatial(2, 3), spatial(sigma, w)] for sigma, w in [(5, 4), (5, 1), (7, 4), (7, -1)]]
    expected = [mean_field(unary, terms, 1).probabilities for terms in trials]

    memo, filtered, run = Memo(), [], FilterBank.filter
    monkeypatch.setattr(FilterBank, "filter", lambda *given: filtered.append(run(*given)))
    for terms, probabilities in zip(trials, expected, strict=True):
        found = mean_field(unary, terms, 1, memo=memo).probabilities
        np.testing.assert_allclose(found, probabilities, atol=1e-5)
    assert len(filtered) == 3
