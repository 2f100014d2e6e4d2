"""`spcrf refine --instances`: stacks of masks to stacks, and a COCO file to a COCO file."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from spcrf import InputError
from spcrf.refining import Setup
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Section
from spcrf_cli.datasets.coco import CocoSplit
from spcrf_cli.datasets.coco_images import ImageFinder
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.pairing import Pair, read_list
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.stacks import StackReader, stack_sources
from spcrf_cli.formats import coco
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.cutouts import InstanceCutouts
from spcrf_cli.running.guard import check_folders
from spcrf_cli.running.instances import CocoJob, Refiner, StackJob
from spcrf_cli.running.making import mark_stale
from spcrf_cli.running.outputs import Output, sweep
from spcrf_cli.running.records import FOLDER

log = logging.getLogger("spcrf")

_FOR_CLASSES = (
    *("mask_format", "probabilities", "segments", "classes", "spacing", "class_axis"),
    *("confidence", "unknown", "class_count", "background", "background_power"),
)
_FOR_STACKS = ("scores_are", "fit", "key", "allow_pickle", "suffixes", "shard")


class _FolderOrCoco(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if coco.is_coco(Path(value)) else super().convert(value, param, ctx)


MASKS = _FolderOrCoco(file_okay=False, path_type=Path)

with_instance_options = options.stack(
    click.option(
        "--instances", is_flag=True, help="SCORES are a mask for each object, or a COCO file."
    ),
    Section.SCORES.of(
        click.option(
            "--annotations",
            type=options.INPUT_FILE,
            help="For COCO results: the COCO file that names their images.",
        )
    ),
)


@dataclass(frozen=True)
class InstanceRun:
    images: Path
    folders: Mapping[str, Path]  # by role; for a COCO file, that of the masks is the new file
    setup: Setup
    weights: Path | None
    image_options: ImageOptions
    batch: Batch

    def start(self, masks: Path, score_options: ScoreFileOptions, annotations: Path | None) -> None:
        _refuse(_FOR_CLASSES, "instances")
        if coco.is_coco(masks):
            _refuse(_FOR_STACKS, "a COCO file")
            self._on_coco(masks, annotations)
        else:
            _refuse(["annotations"], "arrays, only for a COCO file")
            self._on_stacks(masks, score_options)

    def _on_stacks(self, stacks: Path, score_options: ScoreFileOptions) -> None:
        if coco.is_coco(output := self.folders["mask"]):
            raise InputError(f"{output}: only a COCO file gives a COCO file; name a folder with -o")
        pairs = self.batch.pair(*stack_sources(self.images, stacks), outputs=self.folders)
        reader = StackReader(self.image_options, score_options).decided(pairs)
        job = StackJob(self._refiner(pairs), reader)
        self._make(job, pairs, self.folders, asdict(reader))

    def _on_coco(self, source: Path, annotations: Path | None) -> None:
        batch, pictures = self.batch, dict(self.folders)
        if not coco.is_coco(path := pictures.pop("mask")):
            raise InputError(f"{path}: a COCO file gives a COCO file; give one, as -o out.json")
        check_folders(pictures)
        output = Output.at(path)
        output.check_writable()
        output.check(overwrite=batch.overwrite)

        listing = coco.entries(annotations or source, coco.IMAGES)
        root = self.images.absolute() if batch.scheduler else self.images
        finder = ImageFinder(root, listing, pictures.values())
        split = CocoSplit(source, finder, self._chosen(finder))
        work = output.place / FOLDER / f"{output.stem}.parts"
        changed_at = source.stat().st_mtime_ns
        try:
            pairs = split.split(work.absolute() / "given")
            mark_stale(output)
            job = CocoJob(self._refiner(pairs), source)
            folders = {"mask": work / "refined", **pictures}
            self._make(job, pairs, folders, asdict(self.image_options))
        finally:
            shutil.rmtree(work / "given", ignore_errors=True)
        if batch.failures:
            state = "is stale" if path.exists() else "is not written"
            log.warning(f"{path} {state} until every image is done; the work so far is kept")
            return
        if source.stat().st_mtime_ns != changed_at:
            raise InputError(f"{source}: it changed during the run; run again to finish")
        sweep([output.place], [output])
        output.write(partial(split.joined, work / "refined"), overwrite=batch.overwrite)
        log.info(f"{path}: {split.summary()}")

    def _chosen(self, finder: ImageFinder) -> set[str] | None:
        if self.batch.list_file:
            return set(map(finder.stem_of, read_list(self.batch.list_file)))
        return {finder.stem_of(self.images.name)} if self.images.is_file() else None

    def _refiner(self, pairs: Sequence[Pair]) -> Refiner:
        folder = self.folders.get("cutout")
        cutouts = InstanceCutouts.of(folder, pairs, self.batch.overwrite) if folder else None
        return Refiner(self.setup, self.image_options, "overlay" in self.folders, cutouts)

    def _make(
        self,
        job: StackJob | CocoJob,
        pairs: Sequence[Pair],
        folders: Mapping[str, Path],
        reading: dict[str, Any],
    ) -> None:
        settings = asdict(self.setup.parameters) | reading
        settings |= {"engine": self.setup.engine, "instances": True}
        shared, may_fork = [self.weights] if self.weights else [], not self.setup.backend.has_device
        self.batch.make(job, pairs, folders, settings, shared, processes=may_fork)


def _refuse(names: Sequence[str], what: str) -> None:
    """Stop at an option that would otherwise have no effect."""
    context = click.get_current_context()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in names and source is click.core.ParameterSource.COMMANDLINE:
            raise InputError(f"{option.opts[-1]} is not for {what}; leave it out")
