"""A small scan, and ways to save it as other programs do."""

import json
from pathlib import Path

import nibabel
import numpy as np
from click.testing import CliRunner
from nibabel.affines import from_matvec
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from spcrf_cli.main import cli
from tests.cli import helpers

AFFINE = from_matvec(np.diag([-0.8, -0.9, 2.5]), (90, 60, -200))
OBLIQUE = from_matvec(Rotation.from_euler("xz", (12, 25), degrees=True).as_matrix()) @ AFFINE


def scan(shape=(22, 18, 12)):
    """Return an image, (X, Y, Z, C) probabilities and a truth, which no turn leaves as they are."""
    truth = np.zeros(shape, np.uint8)
    truth[2:11, 3:10, :7], truth[13:20, 5:16, -9:] = 1, 2
    image = np.array([-900, 40, 700])[truth] + np.random.default_rng(0).integers(0, 9, shape)
    chances = gaussian_filter(np.eye(3)[truth], (0.4, 0.4, 0.4, 0)) * 0.94 + 0.02
    return image.astype(np.int16), chances.astype(np.float32), truth


def write(path, values, affine=AFFINE, turn=None):
    """Save an array or a nibabel image, turned by one of nibabel's orientations."""
    image = nibabel.Nifti1Image(values, affine) if isinstance(values, np.ndarray) else values
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image if turn is None else image.as_reoriented(np.array(turn)), path)


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def refined(*options, name="a.nii.gz"):
    helpers.refine("--model", "balanced", *options)
    return voxels(f"out/{name}")


def evaluated(*arguments):
    command = ["evaluate", *map(str, arguments), "--json"]
    result = CliRunner().invoke(cli, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)["results"]
