"""The exceptions that spcrf raises on purpose."""


class InputError(ValueError):
    """An input that spcrf cannot use. The message gives the cause and the remedy.

    A message names a keyword in backticks, as `fit="crop"` or `class_axis=`, which the command
    line shows as ``--fit crop`` and ``--class-axis``.
    """


class OpenQuestion(InputError):
    """An input that the keyword `option` would settle, by one of `choices` if those are few."""

    def __init__(self, message: str, option: str, choices: tuple[str, ...] = ()) -> None:
        super().__init__(message, option, choices)
        self.option, self.choices = option, choices

    def __str__(self) -> str:
        return self.args[0]
