"""Training examples: a picture and scores of some kind for it, put through the model itself."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage, special

from recipe import drawing, simulation
from recipe.drawing import between, blur, warp
from recipe.photographs import VOID, Scene, photograph, recolor
from recipe.simulation import one_hot, resize, shrink
from spcrf._shared.colors import Colors
from spcrf.judge.climbing import enlarge
from spcrf.judge.judging import Question, as_picture, questions
from spcrf.judge.ranking import Ranking
from spcrf.judge.weights import shipped_weights
from spcrf.refining import Problem, set_up
from spcrf.scores import ScoreOptions, as_scores
from spcrf.training.examples import SIDE, Example, as_example

# Scores are a real network's; simulated and coarse; simulated and so fine that they are the
# target; the truth itself; or a verdict at half the size, as in the climb.
KINDS = ("real", "coarse", "fine", "right", "climb")
# How often each source is drawn, and then how often its scores are of each kind.
SOURCES = {
    "voc": (0.27, (0.62, 0.22, 0.00, 0.16, 0.00)),
    "salient": (0.35, (0.52, 0.28, 0.01, 0.05, 0.14)),
    "davis": (0.06, (0.45, 0.30, 0.01, 0.07, 0.17)),
    "ccp": (0.07, (0.45, 0.40, 0.01, 0.10, 0.04)),
    "bsds": (0.13, (0.00, 0.78, 0.02, 0.14, 0.06)),
    "strands": (0.08, (0.00, 0.05, 0.80, 0.12, 0.03)),
    "scan": (0.04, (0.00, 0.12, 0.28, 0.60, 0.00)),
    "cartoon": (0.025, (0.00, 1.00, 0.00, 0.00, 0.00)),
}
DRAWN = ("strands", "scan")
CLASSES_A_SCENE = 2

Asked = Iterator[tuple[Question, np.ndarray]]


def examples(rng: Generator, data: Path, scores: Path) -> list[Example]:
    shares = np.array([share for share, _ in SOURCES.values()])
    name = str(rng.choice(list(SOURCES), p=shares / shares.sum()))
    kind = str(rng.choice(KINDS, p=SOURCES[name][1]))
    if name == "strands":
        scene = Scene(*drawing.strands(rng, photograph(rng, data, None, "bsds").picture), 2)
    elif name in ("scan", "cartoon"):
        picture, truth = drawing.scan(rng) if name == "scan" else drawing.cartoon(rng)
        scene = Scene(picture, truth, int(truth.max()) + 1)
    else:
        scene = photograph(rng, data, scores if kind == "real" else None, name)
    if scene.classes < 2 or (scene.truth == VOID).all():
        return []
    if not (asked := list(_ask(rng, scene, kind, name in DRAWN))):
        return []
    odds = np.sqrt([np.count_nonzero(np.diff(q.margin > -0.7)) + 5 for q, _ in asked])
    chosen = rng.choice(len(asked), min(len(asked), CLASSES_A_SCENE), False, odds / odds.sum())
    return [as_example(*asked[number]) for number in chosen]


def _ask(rng: Generator, scene: Scene, kind: str, is_drawn: bool) -> Asked:
    picture, truth = recolor(rng, scene.picture), scene.truth
    filled = truth[tuple(ndimage.distance_transform_edt(truth == VOID, None, False, True))]
    if kind == "climb":
        return _climbing(rng, picture, filled, scene.classes, truth)
    if kind == "right":
        if rng.random() < 0.3 and not is_drawn:  # Outlines as people draw them, a little off.
            filled = warp(rng, filled, rng.uniform(0.3, 1.5), 20, cv2.INTER_NEAREST)
        return _through_the_model(picture, filled, "labels", filled)

    if kind == "real":
        full = scene.logits
    elif kind == "coarse":
        stride = between(rng, 2.5, 6) if is_drawn else between(rng, 3, 16)
        full = resize(simulation.coarse_logits(rng, filled, scene.classes, stride), truth.shape)
    else:
        logits = simulation.fine_logits(
            rng, filled, scene.classes, between(rng, 1, 4.5) ** is_drawn
        )
        full = np.log(resize(special.softmax(logits, axis=0), truth.shape) + 1e-6)
        truth = full.argmax(axis=0)
    if kind != "fine" and rng.random() < (0.3 if kind == "coarse" else 0.08):
        background = np.bincount(filled.ravel()).argmax() if kind == "coarse" else 0
        full = simulation.swollen(full, 2 * rng.integers(1, 8) + 1, background)
    return _through_the_model(picture, *_as_stored(rng, full, is_plain=kind == "fine"), truth)


def _as_stored(rng: Generator, logits: np.ndarray, is_plain: bool) -> tuple[np.ndarray, str]:
    """Return full-size logits in one of the forms in which people keep scores, and its kind."""
    forms = {"logits": 0.69, "probabilities": 0.07, "noisy": 0.02, "mask": 0.17, "small": 0.04}
    form = rng.choice([*forms, "salted"], p=[*forms.values(), 0.01])
    labels = logits.argmax(axis=0).astype(np.uint8)
    if form == "mask":
        return labels, "labels"
    if form == "logits" or is_plain:
        return logits, "logits"
    if form == "noisy":
        noise = between(rng, 0.3, 3) * rng.standard_normal(logits.shape, np.float32)
        return logits + noise, "logits"
    if form == "salted":
        is_flipped = rng.random(labels.shape) < between(rng, 0.01, 0.2)
        return np.where(is_flipped, rng.choice(np.unique(labels), labels.shape), labels), "labels"
    small = shrink(logits, between(rng, 2, 9))
    if form == "probabilities":
        return special.softmax(small * between(rng, 0.7, 2), axis=0), "probabilities"
    labels = small.argmax(axis=0).astype(np.uint8)
    is_blocky = rng.random() < 0.5
    return resize(labels[None], (SIDE, SIDE), cv2.INTER_NEAREST_EXACT)[
        0
    ] if is_blocky else labels, "labels"


def _through_the_model(
    picture: np.ndarray, values: np.ndarray, kind: str, truth: np.ndarray
) -> Asked:
    # Weights that count as fine-tuned are asked about sharp scores too.
    setup = set_up("learned", weights=replace(shipped_weights(), fine_tuned=True))
    options = ScoreOptions(kind, "first" if values.ndim == 3 else None, "stretch")
    problem = Problem(setup, Colors(picture), as_scores(values, truth.shape, options))
    return problem.examples(np.where(truth == VOID, -1, truth.astype(int)))


def _climbing(
    rng: Generator, picture: np.ndarray, filled: np.ndarray, classes: int, truth: np.ndarray
) -> Asked:
    moved = warp(rng, filled, rng.uniform(0, 1.6), between(rng, 5, 30), cv2.INTER_NEAREST)
    sigma, boldness = between(rng, 0.4, 1.5), between(rng, 4, 12)
    shares = [
        blur(share, sigma) for share in shrink(one_hot(moved, classes), between(rng, 1.5, 2.4))
    ]
    contest = enlarge(Ranking.of(boldness * np.stack(shares)), truth.shape, (slice(0, SIDE),) * 2)
    if len(contest.planes) > 1:
        for question in questions(as_picture(picture), contest, None):
            yield question, np.where(truth == VOID, -1, truth == contest.planes[question.place[0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of training sets")
    parser.add_argument("scores", type=Path, help="the folder that recipe.heads filled")
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=(0, 15_000), help="one for each scene"
    )
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for seed in range(*arguments.seeds):
        made = examples(np.random.default_rng(seed), arguments.data, arguments.scores)
        for number, example in enumerate(made):
            np.save(arguments.out / f"{seed:06}_{number}.npy", example)


if __name__ == "__main__":
    main()
