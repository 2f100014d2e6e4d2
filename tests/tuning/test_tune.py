from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import spcrf
from spcrf._shared.colors import as_colors
from spcrf.engine import Lattice
from spcrf.metrics import Difference, Evaluation, Scorer
from spcrf.parameters import resolve
from spcrf.refining import set_up
from spcrf.scores import as_scores
from spcrf.tuning import Sample, Trials
from tests.tuning.scenes import WEAK, scenes


def test_it_reports_what_refine_and_evaluate_give_on_held_out_images(tmp_path):
    images, scores, truths = scenes(16)
    result = spcrf.tune(images, scores, truths, metric="trimap_iou", budget=30, **WEAK)
    result.save(tmp_path / "tuned.toml")

    def held_out(**options):
        masks = [spcrf.refine(images[i], scores[i], **options) for i in result.held_out]
        return spcrf.evaluate(masks, [truths[i] for i in result.held_out]).trimap_iou

    assert result.improved
    assert result.best_score == held_out(params=tmp_path / "tuned.toml") > result.start_score + 5
    assert (result.start_score, result.network_score) == (held_out(**WEAK), held_out(iterations=0))


def test_a_gain_on_the_searched_images_alone_keeps_the_start():
    images, scores, truths = scenes(12)
    honest = spcrf.tune(images, scores, truths, budget=15, **WEAK)
    for index in honest.held_out:
        truths[index] = scores[index].argmax(axis=0)
    result = spcrf.tune(images, scores, truths, budget=15, **WEAK)
    assert result.trials == honest.trials
    assert result.best != result.start == result.parameters
    assert "kept the starting" in result.to_toml()


def test_threads_change_nothing():
    one, two = (spcrf.tune(*scenes(6), budget=6, threads=threads) for threads in (1, 2))
    assert one == two


def test_volumes():
    data = scenes(4, (8, 14, 18))
    result = spcrf.tune(*data, spacing=(2, 1, 1), budget=2, model="densecrf", scores_are="logits")
    assert result.start_score > result.network_score


@pytest.mark.parametrize(("kept_bytes", "loads"), [(2**30, [1, 1, 1]), (40_000, [1, 2, 2])])
def test_work_is_reused_within_the_memory_allowed(monkeypatch, kept_bytes, loads):
    images, scores, truths = scenes(3)
    calls, build = Counter(), Lattice.for_image

    def load(index):
        calls[index] += 1
        colors = as_colors(images[index])
        return Sample(colors, as_scores(scores[index], colors.shape), truths[index])

    def counted(*arguments, **options):
        calls["lattices"] += 1
        return build(*arguments, **options)

    monkeypatch.setattr(Lattice, "for_image", counted)
    scorer = Scorer()
    trials = Trials(set_up("dense-ho"), load, scorer, kept_bytes=kept_bytes)
    candidates = [resolve("dense-ho", appearance_weight=weight) for weight in (0.2, 1, 4)]
    first, second = (
        [Evaluation(scorer, counts).mean_iou for counts in trials.run(candidates, range(3))]
        for _ in range(2)
    )
    assert first == second
    assert [calls[index] for index in range(3)] == loads
    assert calls["lattices"] == 2 * 3 * 3  # rounds, images and terms; not candidates


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (3, {}, "at least 4"),
        (4, {"budget": 0}, "budget"),
        (4, {"threads": 0}, "threads"),
        (4, {"mean_over": "all", "progress": pytest.fail}, "union"),
        (4, {"metric": "f1"}, "mean_iou"),
        (4, {"fixed": ["sigma"]}, "fixed"),
        (4, {"colour_sigma": 3}, "color_sigma"),
        (4, {"model": "crf-rnn"}, "weights"),
        (4, {"segments": [[]]}, "as many"),
    ],
)
def test_refusals(count, options, message):
    with pytest.raises(spcrf.InputError, match=message):
        spcrf.tune(*scenes(count), **options)


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize(
    ("truth", "message"), [(np.zeros((5, 5)), "5 x 5"), (np.full((28, 36), 3), "void=3")]
)
def test_a_bad_truth_is_refused_before_the_search(index, truth, message):
    images, scores, truths = scenes(4)
    truths[index] = truth
    with pytest.raises(spcrf.InputError, match=f"image {index}.*{message}"):
        spcrf.tune(images, scores, truths, progress=pytest.fail)


def test_a_nan_is_found_before_the_search():
    images, scores, truths = scenes(4)
    scores[3][0, -1, -1] = np.nan
    with pytest.raises(spcrf.InputError, match=r"image 3: .* NaN"):
        spcrf.tune(images, scores, truths, progress=pytest.fail)


def test_a_distance_is_lowered():
    start = WEAK | {"appearance_weight": 0.8}
    tuning = spcrf.tune(*scenes(8), metric="hd95", budget=8, **start)
    searched = {each.to_toml(): score for each, score in tuning.trials}
    assert 0 <= searched[tuning.best.to_toml()] < searched[tuning.start.to_toml()]
    better = replace(tuning, difference=Difference(-2, -3, -1))
    assert better.improved
    assert "lowered it" in better.to_toml()
    assert not replace(tuning, difference=Difference(2, 1, 3)).improved
