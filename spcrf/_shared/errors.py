"""The exceptions that spcrf raises on purpose."""


class InputError(ValueError):
    """An input that spcrf cannot use. The message gives the cause and the remedy.

    A message names a keyword in backticks, as `fit="crop"` or `class_axis=`, which the command
    line shows as ``--fit crop`` and ``--class-axis``.
    """
