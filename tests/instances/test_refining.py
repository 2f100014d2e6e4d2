import numpy as np
import pytest

import spcrf
from spcrf.instances import refining
from spcrf.instances.restraint import restrained
from tests.instances.objects import SHAPE, depths, ious, scene

IMAGE, MASKS, TRUTHS = scene()


@pytest.mark.parametrize("model", ["learned", "balanced"])
@pytest.mark.parametrize("given", [MASKS, depths(shift=2) / 2], ids=["hard", "logits"])
def test_masks_move_onto_their_objects_in_order(model, given):
    result = spcrf.refine_instances(IMAGE, given, model=model)
    assert (result.masks.shape, result.masks.dtype) == (MASKS.shape, bool)
    assert ious(result.masks, TRUTHS).mean() > ious(MASKS, TRUTHS).mean() + 0.05


def test_an_instance_does_not_depend_on_the_others_or_on_threads():
    alone = [spcrf.refine_instances(IMAGE, mask)[0] for mask in MASKS]
    order = [3, 0, 0, 2, 1]
    together = spcrf.refine_instances(IMAGE, MASKS[order], threads=3)
    assert (together.masks == np.array(alone)[order]).all()


def test_boxes_and_areas_are_those_of_the_masks():
    result = spcrf.refine_instances(IMAGE, [*MASKS, np.zeros(SHAPE, bool)])
    assert result.areas.tolist() == [mask.sum() for mask in result] == [*result.areas[:-1], 0]
    for mask, box in zip(result.masks[:-1], result.boxes, strict=False):
        rows, columns = np.nonzero(mask)
        assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert (np.asarray(result) == result.masks).all()


@pytest.mark.parametrize("model", ["learned", "densecrf"])
def test_none_vanishes(model, rng):
    masks = np.zeros((12, *SHAPE), bool)
    for mask in masks[4:]:
        (top, left), (height, width) = rng.integers(0, SHAPE), rng.integers(1, 9, 2)
        mask[top : top + height, left : left + width] = True
    masks[0, 0, 0] = masks[1, -1] = masks[2] = masks[3, :, 3] = True
    result = spcrf.refine_instances(IMAGE, masks, model=model)
    assert (result.masks & masks).any(axis=(1, 2)).all()


def test_a_mask_smaller_than_a_pixel_gets_one():
    masks = np.zeros((1, 900, 1500), bool)
    masks[0, 455, 705] = True
    assert spcrf.refine_instances(IMAGE, masks, iterations=0).boxes.tolist() == [[70, 45, 71, 46]]


@pytest.mark.parametrize("none", [None, [], np.zeros((0, 1, 256, 256)), np.zeros(0)])
def test_no_detections(none):
    result = spcrf.refine_instances(IMAGE, none)
    assert (len(result), result.masks.shape, result.boxes.shape) == (0, (0, *SHAPE), (0, 4))


def test_the_work_is_that_of_the_box_and_not_of_the_image(monkeypatch):
    shapes, problem = [], refining.Problem
    monkeypatch.setattr(
        refining, "Problem", lambda *given: shapes.append(given[1].shape) or problem(*given)
    )
    for side in 100, 1500:
        mask = np.zeros((side, side), bool)
        mask[40:60, 40:50] = True
        spcrf.refine_instances(np.zeros((side, side, 3), np.uint8), mask)
    assert shapes == [(40, 30)] * 2


def test_a_mask_stays_as_it_is_where_the_image_has_no_data():
    image = IMAGE.astype(np.float32)
    image[:, :30] = image[:30, 88:] = np.nan
    result = spcrf.refine_instances(image, MASKS)
    assert (result.masks[..., :30] == MASKS[..., :30]).all()
    assert (result[3] == MASKS[3]).all()


def test_a_nearly_right_mask_changes_inside_only_where_the_model_is_sure():
    given = np.pad(np.ones((120, 120), bool), 20)
    chances = given.astype(np.float32)
    chances[19, 40:60], chances[70:75, 70:75], chances[90:95, 90:95] = 0.97, 0.2, 1e-5
    result = restrained(given, chances > 0.5, chances, 120**2)
    assert result[19, 40:60].all()
    assert result[70:75, 70:75].all()
    assert not result[90:95, 90:95].any()

    chances[20:45] = 0.4  # With a fifth of it wrong, every change counts.
    assert (restrained(given, chances > 0.5, chances, 120**2) == (chances > 0.5)).all()


def test_a_cut_out_is_the_image_under_a_narrow_smooth_edge():
    mask = TRUTHS[2].copy()
    mask[5, :40] = True
    rgba = spcrf.cut_out(IMAGE, mask)
    alpha, depth = rgba[..., 3], depths()[2]
    assert ((alpha >= 128) == mask).all()
    assert (rgba[..., :3] == IMAGE * (alpha > 0)[..., None]).all()
    assert (alpha[depth > 2] == 255).all()
    assert not alpha[10:][depth[10:] < -2].any()
    assert np.corrcoef(alpha[abs(depth) < 1], depth[abs(depth) < 1])[0, 1] > 0.95


def test_cut_outs_of_nothing_of_everything_and_of_grey():
    assert not spcrf.cut_out(IMAGE, np.zeros(SHAPE)).any()
    rgba = spcrf.cut_out(IMAGE[..., 0], np.ones(SHAPE))
    assert (rgba == np.dstack([*[IMAGE[..., 0]] * 3, np.full(SHAPE, 255)])).all()
    with pytest.raises(spcrf.InputError, match="the mask is 4 x 90 x 150"):
        spcrf.cut_out(IMAGE, MASKS)
