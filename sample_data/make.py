"""Make the sample data from photographs that come with scikit-image: python sample_data/make.py"""

import tomllib
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import interpolate, ndimage
from skimage import data, transform

from spcrf_cli.datasets.masks import mask_file

FOLDER = Path(__file__).parent
CLASSES = (
    *("background", "suit", "face", "hair", "collar", "shuttle", "helmet", "flag"),
    *("horse", "cup", "coffee", "spoon"),
)
SIZE = (300, 400)
STRIDE = 8

Scene = tuple[np.ndarray, np.ndarray]  # an (H, W, 3) image in 0..255 and its (H, W) labels


def traced(name: str) -> Scene:
    """Return a photograph with the labels that outlines.toml gives it."""
    image = getattr(data, name)()
    zoom = 4
    canvas = Image.new("L", (image.shape[1] * zoom, image.shape[0] * zoom))
    for label, text in tomllib.loads((FOLDER / "outlines.toml").read_text())[name].items():
        points = np.array([point.split(",") for point in text.split()], float) * zoom / 2
        points = np.vstack([points, points[:1]])
        along = np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())
        curve = interpolate.PchipInterpolator(along, points)(np.linspace(0, along[-1], 2000))
        ImageDraw.Draw(canvas).polygon(curve.ravel().tolist(), fill=CLASSES.index(label))
    return image, np.asarray(canvas)[zoom // 2 :: zoom, zoom // 2 :: zoom]


def cut_out(scene: Scene, *names: str) -> Scene:
    image, labels = scene
    labels = labels * np.isin(labels, [CLASSES.index(name) for name in names])
    (box,) = ndimage.find_objects(np.minimum(labels, 1))
    return image[box], labels[box]


def horse() -> Scene:
    """Return the horse silhouette, in the cat's fur."""
    shape = ~data.horse()
    fur = transform.resize(data.cat()[:90, 120:330], shape.shape, preserve_range=True)
    return cut_out((fur, shape * np.uint8(CLASSES.index("horse"))), "horse")


def backdrop(photograph: np.ndarray, tint: tuple[float, float, float] = (1, 1, 1)) -> Scene:
    image = transform.resize(np.atleast_3d(photograph), SIZE, preserve_range=True) * tint
    return image, np.zeros(SIZE, np.uint8)


def paste(scene: Scene, thing: Scene, rng: np.random.Generator, column: float) -> None:
    """Put a cut-out in a scene, at a random size and slant. The labels that result are exact."""
    image, labels = scene
    scale = rng.uniform(0.5, 0.72) * SIZE[0] / max(thing[1].shape)
    place = (
        transform.SimilarityTransform(translation=-np.array(thing[1].shape[::-1]) / 2)
        + transform.SimilarityTransform(scale=scale, rotation=rng.uniform(-0.3, 0.3))
        + transform.SimilarityTransform(translation=SIZE[::-1] * np.array([column, 0.52]))
    )
    options = {"output_shape": SIZE, "preserve_range": True}
    new_labels = transform.warp(thing[1], place.inverse, order=0, **options)
    covered = new_labels > 0
    image[covered] = transform.warp(thing[0], place.inverse, mode="edge", **options)[covered]
    labels[covered] = new_labels[covered]


def scenes(rng: np.random.Generator) -> dict[str, Scene]:
    astronaut, coffee = traced("astronaut"), traced("coffee")
    things = [cut_out(astronaut, "shuttle"), horse(), cut_out(coffee, "cup", "coffee", "spoon")]
    backdrops = [
        (data.grass(), (0.7, 1.0, 0.45)),
        (data.gravel(), (1.0, 0.95, 0.85)),
        (data.brick(), (1.2, 0.85, 0.7)),
        (data.rocket(), (1, 1, 1)),
        (data.hubble_deep_field()[:450, :600], (1, 1, 1)),
    ]
    made = {"astronaut": astronaut, "coffee": coffee}
    for index in range(10):
        scene = backdrop(*backdrops[index % len(backdrops)])
        paste(scene, things[index % 3], rng, column=0.28)
        paste(scene, things[(index + 1) % 3], rng, column=0.7)
        made[f"collage_{index}"] = scene
    return made


def simulate_scores(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return logits with a network's faults: coarse, blurred, displaced and noisy."""
    size = tuple(side // STRIDE for side in labels.shape)

    def noise(count: int, smoothness: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.normal(size=(count, *size)), smoothness, axes=(1, 2))
        return field / field.std()

    places = np.indices(size) + 0.55 * noise(2, 2)
    shares = []
    for label in range(len(CLASSES)):
        share = transform.resize_local_mean((labels == label).astype(float), size)
        share = ndimage.gaussian_filter(share, 1.3)
        shares.append(ndimage.map_coordinates(share, places, order=1, mode="nearest"))
    return (np.log(np.array(shares) + 0.002) + 0.5 * noise(len(CLASSES), 1.5)).astype(np.float16)


def main() -> None:
    rng = np.random.default_rng(0)
    for name in ("images", "labels", "scores"):
        (FOLDER / name).mkdir(exist_ok=True)
    (FOLDER / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for stem, (image, labels) in scenes(rng).items():
        picture = Image.fromarray(image.clip(0, 255).astype(np.uint8))
        picture.save(FOLDER / "images" / f"{stem}.jpg", quality=92, subsampling=0)
        (FOLDER / "labels" / f"{stem}.png").write_bytes(mask_file(labels, len(CLASSES))[0])
        np.save(FOLDER / "scores" / f"{stem}.npy", simulate_scores(labels, rng))


if __name__ == "__main__":
    main()
