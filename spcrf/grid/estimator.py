"""The grid CRF as an estimator in scikit-learn's manner."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from spcrf._shared.checks import as_number, check_name
from spcrf._shared.errors import InputError
from spcrf._shared.threads import as_threads
from spcrf._shared.typing import FilePath, ImageLike
from spcrf.grid import inputs
from spcrf.grid.features import Features, KumarHebert
from spcrf.grid.inference import INFERENCE, Inference
from spcrf.grid.model import GridModel, Scaling
from spcrf.grid.objectives import LOSSES, Loss, Objective
from spcrf.grid.optimizers import OPTIMIZERS, SMD, Optimizer, Report, ignore
from spcrf.grid.storage import read_model, to_toml
from spcrf.grid.training import train, whiten

Part = TypeVar("Part", Inference, Loss, Optimizer)


@dataclass(eq=False)
class GridCRF:
    """Learn a two-class labelling of pixels from a few labelled images.

    Parameters
    ----------
    features : callable
        Turns a standardised (D, H, W) image into a `Case`. By default `KumarHebert`.
    inference : {"bp", "mean-field"} or callable
    objective : {"marginal", "conditional", "pseudo", "logistic"} or callable
        By default "marginal", or "conditional" with SMD, which needs Hessian-vector products.
    optimizer : {"bfgs", "cg", "sgd", "smd"} or callable
    l2
        The weight of the penalty on the weights.
    channel_axis : {0, -1}
        Needed only where the sizes leave it open.
    void
        The masks' value for unlabelled pixels. By default 255, unless that is one of the classes.
    threads
        How many images to train on at once.

    Attributes
    ----------
    model_ : GridModel
        The result of `fit`.

    Examples
    --------
    >>> truth = draw_shape("x")
    >>> images = truth + np.random.default_rng(0).normal(size=(11, 32, 32))
    >>> crf = GridCRF().fit(images[:10], [truth] * 10)
    >>> crf.score(images[10:], [truth]) > 0.95
    True
    """

    features: Features = KumarHebert()  # noqa: RUF009 (it is frozen)
    inference: str | Inference = "bp"
    objective: str | Loss | None = None
    optimizer: str | Optimizer = "bfgs"
    l2: float = 1.0
    channel_axis: int | None = None
    void: int | None = None
    threads: int = 1

    def fit(
        self, images: Iterable[ImageLike], masks: Iterable[ImageLike], report: Report = ignore
    ) -> Self:
        """Train the model.

        Parameters
        ----------
        images : arrays of (H, W), (H, W, D) or (D, H, W)
            Features of any scale. Sizes may differ. Pixels without data are void.
        masks : arrays of (H, W)
            Labels: 0/1, 0/255 or -1/+1.
        report
            Called as training goes with the weights and the number of images seen.
        """
        inference = _choose("inference", self.inference, INFERENCE)
        optimizer = _choose("optimizer", self.optimizer, OPTIMIZERS)
        usual = "conditional" if isinstance(optimizer, SMD) else "marginal"
        loss = _choose("objective", self.objective or usual, LOSSES)
        l2, threads = as_number(self.l2, "`l2=`", float, 0), as_threads(self.threads)

        images, masks = self._checked(_listed(images), _listed(masks))
        pixels = sum(mask.size for mask in masks)
        inputs.check_memory(self.features, len(images[0]), pixels, inputs.TRAIN_ON_LESS)
        classes = inputs.find_classes(masks, self.void)
        labels = [_signs(*example, classes) for example in zip(images, masks, strict=True)]
        labelled = [index for index, signs in enumerate(labels) if signs.any()]
        if not labelled:
            raise InputError("every labelled pixel is nodata: add images that have values")
        images, labels = [images[i] for i in labelled], [labels[i] for i in labelled]

        scaling = Scaling.of(images)
        for index, image in zip(labelled, images, strict=True):
            with _numbered(index):
                scaling.check_units(image)
        cases = [self.features(scaling(image)) for image in images]
        unwhiten = whiten(cases)
        objective = Objective(cases, labels, loss, inference, l2, threads)
        weights = train(objective, unwhiten, optimizer, report)
        self.model_ = GridModel(scaling, self.features, inference, weights, classes)
        return self

    def predict_proba(self, images: Iterable[ImageLike]) -> list[np.ndarray]:
        """Return for each image the (H, W, 2) probabilities of `classes_`: 0 without data."""
        pairs = (np.ma.stack([1 - each, each], axis=-1) for each in self._probabilities(images))
        return [pair.filled(0) for pair in pairs]

    def predict(self, images: Iterable[ImageLike]) -> list[np.ndarray]:
        """Return for each image the (H, W) likelier class of each pixel, as the masks named it.

        An image with pixels that have no data gives a masked array.
        """
        first, second = self._model.classes
        return [first + (second - first) * (each >= 0.5) for each in self._probabilities(images)]

    def score(self, images: Iterable[ImageLike], masks: Iterable[ImageLike]) -> float:
        """Return the share of the labelled pixels that are predicted correctly.

        The masks are read as in `fit`, and need not spell the classes as its masks did.
        """
        images, masks = self._checked(_listed(images), _listed(masks), as_trained=True)
        classes = inputs.find_classes(masks, self.void, expected=self._model.classes)
        correct = labelled = 0
        for image, mask in zip(images, masks, strict=True):
            signs = _signs(image, mask, classes)
            predicted = np.where(self._model.probability(image, 0) >= 0.5, 1, -1)
            correct += int(np.count_nonzero(predicted.ravel() == signs))
            labelled += int(np.count_nonzero(signs))
        if not labelled:
            raise InputError("every pixel is void or nodata: there is nothing to score")
        return correct / labelled

    @property
    def classes_(self) -> np.ndarray:
        """The two values of the training masks."""
        return np.array(self._model.classes)

    def save(self, path: FilePath) -> None:
        """Write a model file, as ``spcrf grid train`` does."""
        Path(path).write_text(to_toml(self._model), encoding="utf-8")

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a model file, ready to predict."""
        model = read_model(path)
        estimator = cls(model.features, model.inference)
        estimator.model_ = model
        return estimator

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the constructor's arguments."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: object) -> Self:
        """Change the constructor's arguments."""
        for name, value in params.items():
            check_name("parameter", name, self.get_params())
            setattr(self, name, value)
        return self

    @property
    def _model(self) -> GridModel:
        if not hasattr(self, "model_"):
            raise InputError("this GridCRF is not trained: call fit, or use GridCRF.load")
        return self.model_

    def _probabilities(self, images: Iterable[ImageLike]) -> Iterator[np.ndarray]:
        model = self._model
        for index, image in enumerate(_listed(images)):
            with _numbered(index):
                probability = model.probability(image, self.channel_axis)
            yield probability

    def _checked(
        self, images: list[Any], masks: list[Any], as_trained: bool = False
    ) -> tuple[list[Any], list[Any]]:
        if len(images) != len(masks) or not images:
            raise InputError(f"give a mask for each image, not {len(masks)} for {len(images)}")
        channels = self._model.channels if as_trained else None
        for index in range(len(images)):
            with _numbered(index):
                masks[index] = inputs.as_mask(masks[index])
                images[index] = inputs.as_features(
                    images[index], self.channel_axis, size=masks[index].shape, channels=channels
                )
            channels = len(images[index])
        return images, masks


def _choose(kind: str, choice: str | Part, known: Mapping[str, Part]) -> Part:
    if callable(choice):
        return choice
    check_name(kind, choice, known)
    return known[choice]


def _listed(arrays: Iterable[ImageLike]) -> list[ImageLike]:
    if getattr(arrays, "ndim", None) == 2:
        raise InputError("give a list of images or masks: for just one, write [image]")
    if isinstance(arrays, Iterator):  # It may fill the same buffer again.
        return [each.copy() if isinstance(each, np.ndarray) else each for each in arrays]
    return list(arrays)


@contextmanager
def _numbered(index: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise inputs.ExampleError(index, str(error)) from None


def _signs(image: np.ma.MaskedArray, mask: np.ndarray, classes: tuple[int, int]) -> np.ndarray:
    """Return the (N,) labels that objectives take: -1, +1, or 0 for void."""
    signs = np.ma.filled((mask == classes[1]).astype(np.int8) - (mask == classes[0]), 0)
    signs[np.ma.getmaskarray(image).any(axis=0)] = 0
    return signs.ravel()
