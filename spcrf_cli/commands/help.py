"""`--help` in sections. A command's own options come first, and the rarest last."""

from collections.abc import Callable
from enum import Enum
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Section(Enum):
    """The headings, in the order of the page."""

    COMMON = "Options"
    FIGURES = "More figures"
    TRUTH = "Reading the true masks"
    SCORES = "Reading the scores (spcrf says when it needs these)"
    IMAGES = "Reading the images"
    BATCH = "Running many files"
    MODEL = "Choosing another model"
    SETTINGS = "Fine control (seldom needed)"

    def of(self, *options: Decorator) -> Decorator:
        """Combine options, which --help then lists in this order under this heading."""

        def decorate(command: Any) -> Any:
            for add in reversed(options):
                command = add(command)
                command.__click_params__[-1].section = self
            return command

        return decorate


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in Section:
            rows = [
                row
                for option in self.get_params(ctx)
                if isinstance(option, click.Option)
                and getattr(option, "section", Section.COMMON) is section
                and (row := option.get_help_record(ctx))
            ]
            if rows:
                with formatter.section(section.value):
                    formatter.write_dl(rows, col_max=24)
