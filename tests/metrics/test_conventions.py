"""A truth of another convention stops the scoring, with a remedy that works. Nothing else does."""

import ast
import re

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import spcrf
from spcrf import InputError, evaluate

LABEL_IDS = np.array([7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33])


def scenes(rng, classes, images):
    """Return masks of large blocks, which hold every class between them."""
    blocks = rng.permutation(np.arange(images * 6 * 8) % classes).reshape(images, 6, 8)
    return blocks.repeat(6, 1).repeat(6, 2)


def spoiled(rng, masks, share):
    """Return masks in which this share of the pixels has a random class."""
    noise = rng.integers(masks.max() + 1, size=masks.shape)
    return np.where(rng.random(masks.shape) < share, noise, masks)


def remedy(predictions, truths, **options):
    """Return the keywords that the refusal names first."""
    with pytest.raises(InputError) as refusal:
        evaluate(predictions, truths, **options)
    advice = re.split(", or | if ", str(refusal.value).partition("; ")[2])[0]
    return {name: ast.literal_eval(value) for name, value in re.findall(r"`(\w+)=(.+?)`", advice)}


@pytest.mark.parametrize("noise", [0, 0.4])
@pytest.mark.parametrize("images", [1, 10])
@pytest.mark.parametrize("knows_classes", [False, True])
@pytest.mark.parametrize(
    "stored",
    [
        LABEL_IDS,
        np.arange(1, 3),
        np.arange(1, 41),
        [0, 38],
        [1, 255],
        [0, 1, 2, 4],
        [0, 128, 255],
        [0, 85, 170, 255],
        [0, 100, 200],
        [0, 76, 150, 29],
        np.arange(21) * 10,
    ],
    ids=lambda ids: "-".join(map(str, ids[:4])),
)
def test_the_named_remedy_gives_the_right_score(rng, stored, knows_classes, images, noise):
    masks = scenes(rng, len(stored), images)
    predictions, truths = spoiled(rng, masks, noise), np.take(stored, masks)
    options = {"classes": len(stored)} if knows_classes else {}
    result = evaluate(predictions, truths, **options, **remedy(predictions, truths, **options))
    assert result.mean_iou == pytest.approx(evaluate(predictions, masks).mean_iou)


@pytest.mark.parametrize(
    "said", [LABEL_IDS, np.arange(1, 31), [0, 127, 255], [0, 3, 1, 4, 2]], ids=str
)
def test_it_may_be_the_predictions_that_are_numbered_otherwise(rng, said):
    truths = scenes(rng, len(said), 10)
    right = spoiled(rng, truths, 0.2)
    predictions = np.take(said, right)
    result = evaluate(predictions, truths, **remedy(predictions, truths))
    assert result.mean_iou == pytest.approx(evaluate(right, truths).mean_iou)


@pytest.mark.parametrize(("name", "stored"), [("cityscapes", LABEL_IDS), ("ade20k", range(1, 151))])
def test_the_known_tables_go_by_name_and_leave_out_their_void(rng, name, stored):
    masks = scenes(rng, len(stored), 10)
    truths = np.take(stored, masks)
    truths[:, :3] = 0
    assert remedy(masks, truths) == {"label_map": name}
    assert evaluate(masks, truths, label_map=name).mean_iou == 100
    assert evaluate(masks, truths, label_map="same").mean_iou < 5
    with pytest.raises(InputError, match=f'{name}"` in place of `void='):
        evaluate(masks, truths, void=0)
    with pytest.raises(InputError, match="predictions' class 0"):
        evaluate(masks, truths, void=0, label_map=name)
    with pytest.raises(InputError, match="leave out `label_map="):
        evaluate(masks, masks, label_map=name)


@pytest.mark.parametrize("options", [{}, {"classes": 2}, {"void": 254}, {"void": None}])
@pytest.mark.parametrize("sigma", [0.3, 0.7, 3])
@pytest.mark.parametrize("white", [0, 1, 255])
def test_soft_edges_are_cut_at_the_middle(sigma, white, options):
    shape = np.zeros((60, 80))
    shape[10:40, 20:60] = 1
    truth = gaussian_filter(255 * shape, sigma).round()
    assert remedy(white * shape, truth, **options) == {"label_map": "binary"}
    expected = evaluate(white * shape, truth >= 128).mean_iou
    assert evaluate(white * shape, truth, label_map="binary").mean_iou == expected


def test_soft_edges_may_have_16_bits(rng):
    mask = scenes(rng, 2, 1)[0].repeat(4, 0).repeat(4, 1)
    truth = gaussian_filter(65535.0 * mask, 0.5).round()
    assert evaluate(mask, truth, **remedy(mask, truth)).mean_iou == 100


def test_label_ids_on_both_sides_leave_out_what_cityscapes_ignores(rng):
    masks = LABEL_IDS[scenes(rng, 19, 3)]
    truths = np.where(np.arange(48) < 3, 4, masks)
    assert evaluate(masks, truths, **remedy(masks, truths)).mean_iou == 100


@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray, lambda picture: [picture]])
def test_colour_pictures_are_no_masks(rng, wrap):
    picture = wrap(np.uint8([[0, 0, 0], [128, 0, 64]])[scenes(rng, 2, 1)[0]])
    with pytest.raises(InputError, match="colour picture"):
        evaluate(picture, picture)


def test_grey_predictions_for_a_soft_truth_are_refused_in_turn(rng):
    grey = gaussian_filter(
        255.0 * (scenes(rng, 6, 1)[0] == 1).repeat(3, 0).repeat(3, 1), 1.5
    ).round()
    assert remedy(grey, grey) == {"label_map": "binary"}
    assert remedy(grey, grey, label_map="binary") == {"scores_are": "probabilities"}


@pytest.mark.parametrize("options", [{}, {"classes": 3}])
@pytest.mark.parametrize(
    "stored",
    [
        [0, 255],
        [0, 65535],
        [1, 255],
        [0, 128, 255],
        [0, 100, 255],
        [0, 70, 255],
        [0, 50, 100, 150, 255],
        [0, 300, 255],
    ],
)
def test_a_mask_that_misses_the_brightest_class_never_gets_100(rng, stored, options):
    truths = np.take(stored, scenes(rng, len(stored), 3))
    wrong = np.where(truths == stored[-1], stored[0], truths)
    if stored[0] == 0 and len(stored) == 2 and not options:
        assert evaluate(wrong, truths).mean_iou == 25
    else:
        with pytest.raises(InputError):
            evaluate(wrong, truths, **options)


def test_a_stray_pixel_or_file_does_not_turn_white_into_void(rng):
    masks = scenes(rng, 2, 4)
    stray, mixed = 255 * masks, masks * np.reshape([1, 1, 255, 255], (4, 1, 1))
    stray[0, 0, 0] = 1
    for truths in stray, mixed:
        wrong = truths % 255
        assert evaluate(wrong, truths, **remedy(wrong, truths)).mean_iou < 70


@pytest.mark.parametrize("classes", [2, 3, 5, 21, 150])
@pytest.mark.parametrize("images", [1, 12])
@pytest.mark.parametrize("has_void", [False, True])
def test_poor_predictions_are_scored(rng, classes, images, has_void):
    masks = scenes(rng, classes, images)
    truths = np.where(has_void & (np.arange(48) < 2), 255, masks)
    for poor in (
        0 * masks,
        0 * masks + 1,
        spoiled(rng, masks, 1),
        spoiled(rng, masks, 0.8),
        np.roll(masks, 9, axis=2),
        np.where(masks == 1, 0, masks),
        (masks == 0) * 1,
    ):
        assert evaluate(poor, truths).mean_iou < 100


def test_no_single_image_of_a_weak_network_is_refused(data):
    for path in sorted((data / "voc_tune/labels").iterdir()):
        truth = np.asarray(Image.open(path))[3::7, 3::7]
        coarse = np.load(data / "voc_tune/logits_cnn" / f"{path.stem}.npy").argmax(axis=0)
        mask = Image.fromarray(np.uint8(coarse)).resize(truth.shape[::-1], Image.Resampling.NEAREST)
        assert 0 <= evaluate(mask, truth).mean_iou <= 100


def test_tune_stops_before_it_searches(rng):
    masks = scenes(rng, 5, 4)
    scores = list(np.eye(6, dtype="f")[masks] * 6 - 3)
    with pytest.raises(InputError, match="ade20k"):
        spcrf.tune(list(np.uint8(40 * masks)), scores, list(masks + 1), progress=pytest.fail)


def test_any_ids_give_a_score_or_a_refusal_and_100_only_without_a_wrong_pixel(rng):
    values = [-1, 0, 0, 1, 1, 2, 3, 7, 19, 26, 64, 128, 254, 255, 255, 300, 65535]
    choices = {
        "void": ["auto", "auto", None, 0],
        "classes": [None, None, 2, 19],
        "label_map": [None, None, "same", "ade20k"],
    }
    scored = 0
    for _ in range(1500):
        layout = rng.integers(4, size=(rng.choice([1, 9]), 1, 30))
        masks, truths = (
            rng.choice(values, rng.integers(1, 5)).take(layout, mode="wrap") for _ in range(2)
        )
        options = {name: each[rng.integers(4)] for name, each in choices.items()}
        try:
            result = evaluate(masks, truths, confusion=True, **options)
        except InputError:
            continue
        scored += 1
        is_right = result.true_pixels.sum() == sum(
            n for (a, b), n in result.confusion.items() if a == b
        )
        assert (result.mean_iou == 100) == is_right
    assert scored > 300
