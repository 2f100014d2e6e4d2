"""Stacks as detectors give them. With no iterations, what was read is what comes back."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

import spcrf
from tests.instances.objects import SHAPE, depths, ious, scene

IMAGE, MASKS, _ = scene()
LOGITS, DISCS = depths(shift=2), depths() > 0


def read(masks, **options):
    return spcrf.refine_instances(IMAGE, masks, iterations=0, **options).masks


FORMS = {
    "detectron2": MASKS,
    "ultralytics, retina": MASKS.astype(np.uint8),
    "ultralytics, older": MASKS.astype(np.float32),
    "0 and 255": MASKS * np.uint8(255),
    "SAM's batch": LOGITS[:, None],
    "SAM's generator": [{"segmentation": mask, "area": 1} for mask in MASKS],
    "torchvision": expit(LOGITS)[:, None],
    "a batch of one image": MASKS[None],
    "Matterport": np.moveaxis(MASKS, 0, -1),
    "half precision": LOGITS.astype(np.float16),
    "minus infinity": np.where(LOGITS < -6, -np.inf, LOGITS),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(form):
    assert ious(read(FORMS[form]), MASKS).min() > 0.97


def test_8_bit_probabilities_must_be_told_from_ids():
    levels = np.rint(255 * expit(LOGITS)).astype(np.uint8)
    with pytest.raises(spcrf.InputError, match='scores_are="probabilities"'):
        read(levels)
    assert (read(levels, scores_are="probabilities") == (levels > 127)).all()


def test_tensors_and_lists_of_them(extra):
    logits = extra("torch").tensor(LOGITS, requires_grad=True)
    assert (read(logits) == MASKS).all()
    assert (read(list(logits[:, None] > 0)) == MASKS).all()


@pytest.mark.parametrize(
    "masks",
    [
        depths((256, 256), scale=256 / 150),
        depths((256, 256), scale=np.reshape([256 / 90, 256 / 150], (2, 1, 1))),
        depths((416, 640), scale=640 / 150, origin=(16, 0)) > 0,
        depths((640, 640), scale=640 / 150, origin=(128, 0)) > 0,
        depths((45, 75), scale=0.5),
    ],
    ids=["SAM, padded", "SAM 2, squashed", "letterbox", "square letterbox", "at a stride"],
)
def test_masks_are_placed_with_no_option(masks):
    assert abs(depths()[read(masks) != DISCS]).max(initial=0) < 0.25  # pixels from the edge


def test_a_slight_letterbox_is_presumed_where_the_edges_say_nothing():
    blank, masks = np.zeros((365, 500, 3), np.uint8), np.zeros((1, 480, 640), bool)
    masks[0, 6:134, 128:256] = True
    boxes = spcrf.refine_instances(blank, masks, iterations=0).boxes
    assert boxes.tolist() == [[100, 0, 200, 100]]


def test_ultralytics_masks_say_that_they_are_letterboxed():
    data = depths((640, 640), scale=640 / 150, origin=(128, 0)) > 0
    masks = SimpleNamespace(data=data, orig_shape=SHAPE)
    result = spcrf.refine_instances(np.zeros_like(IMAGE), masks, iterations=0)
    assert ious(result.masks, DISCS).min() > 0.95


def test_padding_that_nothing_tells_is_asked_for():
    blank, masks = np.zeros_like(IMAGE), depths((256, 256), scale=256 / 150)
    with pytest.raises(spcrf.InputError, match='fit="crop"'):
        spcrf.refine_instances(blank, masks)
    result = spcrf.refine_instances(blank, masks, fit="crop", iterations=0)
    assert ious(result.masks, DISCS).min() > 0.95
    assert spcrf.refine_instances(blank, masks - 100).areas.tolist() == [0] * 4


def test_a_nearly_square_image_is_not_presumed_stretched():
    blank, masks = np.zeros((140, 150, 3), np.uint8), depths((256, 256), scale=256 / 150)
    with pytest.raises(spcrf.InputError, match='fit="crop"'):
        spcrf.refine_instances(blank, masks)
    masks[0, 245:] = 1  # Padding has no objects.
    assert spcrf.refine_instances(blank, masks, iterations=0)[0][-4:].all()


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        (np.stack([MASKS] * 3, axis=1), "pick one"),
        ([MASKS[0], MASKS[1, 1:]], "give all one size"),
        (MASKS.argmax(axis=0), "if they are ids"),
        (np.where(MASKS[2], np.nan, LOGITS), "mask 0 holds NaN"),
        (MASKS.swapaxes(1, 2), "transpose"),
        ({"masks": MASKS}, "must be an array"),
    ],
)
def test_what_cannot_be_read_is_refused(masks, message):
    with pytest.raises(spcrf.InputError, match=message):
        read(masks)
