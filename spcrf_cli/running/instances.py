"""The work of `spcrf refine --instances` on one image: a stack of masks, or COCO annotations."""

import io
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from spcrf._shared.arrays import Shape, size_text
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import Integers
from spcrf.instances.proposals import Proposal
from spcrf.instances.refining import refine_one
from spcrf.instances.result import Instances
from spcrf.refining import Setup, peak_bytes
from spcrf_cli.datasets import coco
from spcrf_cli.datasets.images import ImageFile, ImageOptions, encode_image
from spcrf_cli.datasets.inputs import EXIF_QUESTION, IMAGE, SCORES
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.datasets.stacks import StackReader, open_flat
from spcrf_cli.errors import FileError, naming
from spcrf_cli.formats import coco_masks
from spcrf_cli.report.examples import Example
from spcrf_cli.report.sheets import sheet
from spcrf_cli.running.cutouts import InstanceCutouts, cutout_file
from spcrf_cli.running.making import Products
from spcrf_cli.running.memory import reserve


@dataclass(frozen=True)
class Refiner:
    """What both kinds of input share: the refining itself, and the pictures of its result."""

    setup: Setup
    image_options: ImageOptions
    overlays: bool
    cutouts: InstanceCutouts | None

    def run(
        self,
        pair: Pair,
        image: ImageFile,
        upright: bool,
        proposal: Callable[[int], Proposal],
        names: Sequence[object],
        threads: int,
    ) -> tuple[Instances, Products]:
        shape = image.upright_shape if upright else image.shape
        with reserve(partial(peak_bytes, shape, 2, image.bands), threads) as fit:
            colors = image.colors(self.image_options, upright)
            patches = in_threads(
                lambda index: refine_one(self.setup, colors, proposal(index)),
                range(len(names)),
                fit,
            )
            result, products = Instances(shape, patches), {}
            order = np.argsort(-result.areas, kind="stable")
            if self.overlays:
                given = Instances(shape, [proposal(n).patch(shape) for n in range(len(names))])
                masks = _painted(given, order), _painted(result, order)
                keys = ["background", *(f"(mask {name})" for name in names)]
                picture = sheet(Example(image.shown(colors), None, *masks), keys)
                products["overlay"] = encode_image(picture)
            if self.cutouts:
                encode = partial(cutout_file, image, upright, colors)
                self.cutouts.write(pair.spelling, names, map(encode, result))
                products["cutout"] = encode(_painted(result, order))
        return result, products


@dataclass(frozen=True)
class StackJob:
    refiner: Refiner
    reader: StackReader

    def __call__(self, pair: Pair, threads: int) -> Products:
        image, upright, stack, _ = self.reader.open(pair)
        with naming(pair[SCORES]):
            result, products = self.refiner.run(
                pair, image, upright, stack.__getitem__, range(len(stack)), threads
            )
        return {**products, "mask": (_as_npz(result), ".npz")}


@dataclass(frozen=True)
class CocoJob:
    refiner: Refiner
    source: Path  # for messages

    def __call__(self, pair: Pair, threads: int) -> Products:
        entries, image = coco.read_part(pair[coco.PART]), open_flat(pair[IMAGE])
        size = entries[0]["size"] or coco_masks.stated_size(entries[0]["segmentation"])

        def suits(shape: Shape) -> bool:
            return not size or tuple(size) == shape

        upright = image.is_seen_upright(self.refiner.image_options.exif, suits, EXIF_QUESTION)
        shape = image.upright_shape if upright else image.shape
        if size and not suits(shape):
            raise FileError(
                f"{pair[IMAGE]}: it is {size_text(shape)} but {self.source} says "
                f"{size_text(size)}; use the images that the masks were made for"
            )
        ids = [entry["id"] for entry in entries]
        are_names = all(isinstance(each, int) for each in ids) and len(set(ids)) == len(ids)
        names = ids if are_names else range(len(ids))

        def proposal(index: int) -> Proposal:
            with naming(f"{self.source}: annotation {names[index]} of {pair[IMAGE]}"):
                return Proposal.of_mask(coco_masks.decode(entries[index]["segmentation"], shape))

        result, products = self.refiner.run(pair, image, upright, proposal, names, threads)
        changes = [
            coco_masks.fields(patch, shape, entry["segmentation"])
            for patch, entry in zip(result.patches, entries, strict=True)
        ]
        return {**products, "mask": (coco.as_part(changes), coco.EXTENSION)}


def _painted(instances: Instances, order: Integers) -> Integers:
    """Number the instances from 1, each over those that come before it in this order."""
    numbers = np.zeros(instances.image_shape, np.int32)
    for index in order.tolist():
        box, inside = instances.patches[index]
        numbers[box][inside] = index + 1
    return numbers


def _as_npz(result: Instances) -> bytes:
    """Do what `np.savez_compressed(masks=...)` does, without holding all the masks at full size."""
    file, shape = io.BytesIO(), (len(result), *result.image_shape)
    archive = zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("masks.npy", "w", force_zip64=True) as member:
        header = {"descr": "|b1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
        for mask in result:
            member.write(mask.tobytes())
    return file.getvalue()
