"""Bring a pair's outputs up to date. Those that a failure leaves behind are kept, as stale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.running.guard import inputs_in
from spcrf_cli.running.outputs import Content, Output, sweep
from spcrf_cli.running.recipes import Recipe

Products = Mapping[str, tuple[Content, str]]  # for each role, the content and its extension


class Noted(NamedTuple):
    """Products, with something small and picklable for the command to report."""

    products: Products
    note: object = None


Job = Callable[[Pair, int], Products | Noted]  # takes a pair and a number of threads


@dataclass(frozen=True)
class Maker:
    """`shared` is the recipe without the pair."""

    function: Job
    folders: Mapping[str, Path]
    shared: Recipe
    overwrite: bool
    inputs: Mapping[Path, frozenset[str]] = field(default_factory=dict)

    def due(self, pair: Pair, recipe: Recipe | None = None) -> list[Output]:
        """Return the pair's outputs that are missing or out of date."""
        recipe = recipe or self.shared.with_inputs(pair.dependencies)
        outputs = self.outputs(pair)
        return [output for output in outputs if pair.problem or not output.record().confirm(recipe)]

    def claim(self, pair: Pair) -> list[str] | None:
        """Mark what is due as stale, and return the roles for which that is news. None if done."""
        outputs = self.due(pair)
        return [output.role for output in outputs if mark_stale(output)] if outputs else None

    def outputs(self, pair: Pair) -> list[Output]:
        return [Output(folder, pair.spelling, role) for role, folder in self.folders.items()]

    def prepared(self, pairs: Sequence[Pair]) -> "Maker":
        """Return a maker that knows which files are inputs, where these pairs' outputs go."""
        subfolders = {pair.spelling.rpartition("/")[0] for pair in pairs}
        places = {folder / below for folder in self.folders.values() for below in subfolders}
        sweep(places, (output for pair in pairs for output in self.outputs(pair)))
        return replace(self, inputs={at: names for at, names in inputs_in(places).items() if names})

    def make(self, pair: Pair, threads: int) -> object:
        """Write what is due, and return any note."""
        recipe = self.shared.with_inputs(pair.dependencies)
        outputs = self.due(pair, recipe)
        for output in outputs:
            output.check_writable()
        recipe.read_inputs()
        made = self.function(pair, threads)
        products, note = made if isinstance(made, Noted) else Noted(made)
        for output in outputs:
            guarded = replace(output, inputs=self.inputs.get(output.place, frozenset()))
            guarded.write(*products[output.role], recipe, overwrite=self.overwrite)
        return note

    def unmark(self, pair: Pair, output: Output, call_is_sound: bool) -> None:
        """Take back the mark on an older result, if the failure says nothing against it.

        A call that fails on every file is more likely mistyped, and leaves a folder as it was.
        """
        record, recipe = output.record(), self.shared.with_inputs(pair.dependencies)
        if not record.recipe:
            return
        if call_is_sound and not (pair.problem and recipe.has_settings_of(record.recipe)):
            return
        if recipe.has_inputs_of(record.recipe) or not record.has_outlived_inputs():
            record.mark(stale=False)


def mark_stale(output: Output) -> bool:
    """Mark an older result as stale before the work, which may be killed. Tell if that is news."""
    record = output.record()
    is_news = bool(record.files) and not record.stale
    if is_news:
        record.mark(stale=True)
    return is_news
