"""Small stand-ins for the reader's own files, under the names that the manual gives them."""

import json
import pickle
import shutil
from pathlib import Path

import nibabel
import numpy as np
import rasterio
from PIL import ExifTags, Image
from pycocotools import mask as coco
from scipy.ndimage import gaussian_filter
from scipy.special import logit, softmax

from tests.cli.helpers import save

SAMPLES = Path(__file__).parents[1] / "sample_data"
STEMS = [f"collage_{number}" for number in range(4)]


def collage(stem):
    """Return a sample's image and truth at a third of their size, and its logits."""
    image = Image.open(SAMPLES / f"images/{stem}.jpg").reduce(3)
    truth = Image.open(SAMPLES / f"labels/{stem}.png").resize(image.size, Image.Resampling.NEAREST)
    logits = np.load(SAMPLES / f"scores/{stem}.npy").astype(np.float32)
    return np.asarray(image), np.asarray(truth), logits


def photographs():
    shutil.copy(SAMPLES / "classes.txt", "classes.txt")
    Path("few.txt").write_text(STEMS[0])
    for stem in STEMS:
        image, truth, logits = collage(stem)
        save(f"images/{stem}.jpg", image, quality=95)
        save(f"scores/{stem}.npy", logits)
        save(f"labels/{stem}.png", truth)


def phone_photograph():
    """The camera stored it on its side, and the mask was made of it upright."""
    image, _, logits = collage(STEMS[0])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save("photos/a.jpg", np.rot90(image), exif=exif, quality=95)
    save("coarse/a.png", np.uint8(255) * (logits.argmax(axis=0) > 0))


def detections():
    photographs()
    images, annotations = [], []
    for number, stem in enumerate(STEMS):
        _, truth, _ = collage(stem)
        masks = np.roll(truth, 2, axis=1) == np.unique(truth)[1:3, None, None]
        save(f"stacks/{stem}.npy", masks)
        height, width = truth.shape
        images.append({"id": number, "file_name": f"{stem}.jpg", "height": height, "width": width})
        for mask in masks:
            runs = coco.encode(np.asfortranarray(mask))
            runs["counts"] = runs["counts"].decode()
            found = {"image_id": number, "category_id": 1, "segmentation": runs}
            annotations.append({"id": len(annotations), **found})
    Path("instances.json").write_text(json.dumps({"images": images, "annotations": annotations}))
    Path("results.json").write_text(json.dumps(annotations))


def nnunet_case():
    """An organ with a clear edge, which the network found a voxel to one side."""
    z, y, x = np.ogrid[-6:6, -16:16, -20:20]
    truth = np.uint8((3 * z) ** 2 + y**2 + (0.8 * x) ** 2 < 11**2)
    image = np.random.default_rng(0).normal(200.0 * truth, 10).astype(np.int16)
    affine = np.diag([0.8, 0.8, 2.5, 1])
    for folder in "imagesTs", "labelsTs", "predicted":
        Path(folder).mkdir()
    nibabel.save(nibabel.Nifti1Image(image.T, affine), "imagesTs/case_1_0000.nii.gz")
    nibabel.save(nibabel.Nifti1Image(truth.T, affine), "labelsTs/case_1.nii.gz")
    organ = gaussian_filter(np.roll(truth, 1, axis=2).astype(np.float32), (0.3, 1.5, 1.5))
    np.savez("predicted/case_1.npz", probabilities=np.stack([1 - organ, organ]))
    properties = {"nibabel_stuff": {"original_affine": affine}}
    Path("predicted/case_1.pkl").write_bytes(pickle.dumps(properties))


def geotiffs():
    """Four bands of 16 bits with a border of nodata, and scores on a coarser grid."""

    def write(path, bands, **options):
        Path(path).parent.mkdir()
        count, height, width = bands.shape
        place = rasterio.Affine(80 / width, 0, 500_000, 0, -60 / height, 4_000_000)
        with rasterio.open(
            path, "w", "GTiff", width, height, count, "EPSG:32631", place, bands.dtype, **options
        ) as file:
            file.write(bands)

    image, truth, logits = collage(STEMS[0])
    bands = 11 * np.moveaxis(image[..., [0, 1, 2, 1]], -1, 0).astype(np.uint16) + 100
    bands[..., :6] = 0
    write("scenes/a.tif", bands, nodata=0)
    write("scores/a.tif", softmax(logits, axis=0))
    write("labels/a.tif", truth[None])


def weak_scores():
    photographs()
    for stem in STEMS:
        _, truth, logits = collage(stem)
        chances = softmax(logits, axis=0)
        present = np.unique(truth[(truth > 0) & (truth < 255)])
        maps = chances[present] / chances[present].max(axis=(1, 2), keepdims=True)
        save(f"cams/{stem}.npy", {"keys": present - 1, "high_res": maps})
        save(f"prompts/{stem}.npy", logit(chances[1:].clip(1e-4, 1 - 1e-4)))
        save(f"similarities/{stem}.npy", 0.25 + 0.004 * (logits - logits.max(axis=0)))
        scribbles = np.full_like(truth, 255)
        scribbles[::10] = truth[::10]
        save(f"scribbles/{stem}.png", scribbles)


def unchanged_package():
    Path("train.py").write_text(
        "import pydensecrf.densecrf as dcrf\n"
        "assert dcrf.DenseCRF2D.__module__.startswith('spcrf.')\n"
    )


def two_classes():
    image, truth, _ = collage(STEMS[0])
    save("images/a.png", image[::2, ::2])
    save("masks/a.png", np.uint8(truth[::2, ::2] > 0))
    save("new/b.png", image[1::2, 1::2])


FILES = {
    "cutouts.md": phone_photograph,
    "instances.md": detections,
    "scans.md": nnunet_case,
    "geotiffs.md": geotiffs,
    "weak-supervision.md": weak_scores,
    "pydensecrf.md": unchanged_package,
    "grid.md": two_classes,
}


def make_for(page):
    """Write the files that a page's examples read into the current folder."""
    shutil.copytree(SAMPLES, "sample_data")
    FILES.get(page, photographs)()
