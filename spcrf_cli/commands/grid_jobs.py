"""What `spcrf grid` does with its files: gather a training set, or label one image."""

import math
from functools import partial

import numpy as np

from spcrf.grid import KumarHebert
from spcrf.grid.inputs import TRAIN_ON_LESS, as_mask, bytes_per_pixel, check_memory, check_size
from spcrf.grid.model import STRIP_BYTES, GridModel
from spcrf_cli.datasets.features import FeatureOptions, read_features
from spcrf_cli.datasets.images import open_image
from spcrf_cli.datasets.masks import mask_file, read_masked
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.errors import naming
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.making import Products
from spcrf_cli.running.memory import reserve

BYTES_PER_VALUE = 24


def read_examples(
    pairs: list[Pair],
    engine: KumarHebert,
    colors: np.ndarray | None,
    feature_options: FeatureOptions,
    batch: Batch,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the features and the masks of all the pairs, or exit with every file's problem."""
    headers = dict(batch.map(lambda pair: open_image(pair["features"]), pairs))
    batch.check()
    pixels = sum(math.prod(header.shape) for header in headers.values())
    check_memory(engine, min(header.bands for header in headers.values()), pixels, TRAIN_ON_LESS)

    def read(pair: Pair, channels: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        mask = read_masked(pair["mask"], colors)
        with naming(pair["mask"]):
            mask = as_mask(mask)
        image = read_features(headers[pair], feature_options, size=mask.shape, channels=channels)
        return image, mask

    examples = dict(batch.map(read, pairs))
    batch.check()
    # Grey pictures among colour ones are read again, as colour. Other mixtures fail here.
    channels = max(len(image) for image, _ in examples.values())
    narrow = [pair for pair, (image, _) in examples.items() if len(image) < channels]
    examples.update(batch.map(partial(read, channels=channels), narrow))
    batch.check()
    return [image for image, _ in examples.values()], [mask for _, mask in examples.values()]


def predict_one(
    model: GridModel,
    mask_format: str | None,
    feature_options: FeatureOptions,
    pair: Pair,
    threads: int,
) -> Products:
    image = open_image(pair["features"])
    pixels = math.prod(image.shape)
    check_size(pixels * image.bands)
    strip = min(pixels * bytes_per_pixel(model.features, model.channels), STRIP_BYTES)
    with reserve(lambda threads: 2 * strip + BYTES_PER_VALUE * pixels * image.bands):
        features = read_features(image, feature_options, channels=model.channels)
        second = np.asarray(model.probability(features, channel_axis=0))
    valid = ~np.ma.getmaskarray(features[0]) if np.ma.is_masked(features) else None
    probabilities = np.array([1 - second, second], np.float32)
    if valid is not None:
        probabilities *= valid
    return {
        "mask": mask_file(second >= 0.5, 2, mask_format, valid, image.raster),
        "probabilities": (probabilities, ".npy"),
    }
