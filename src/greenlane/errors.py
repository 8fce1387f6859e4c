"""The one exception that greenlane raises on purpose."""


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the value, cause and remedy.

    A message writes a setting as `` `max_error=0.02` `` or `` `skip_invalid=True` ``, in backticks.
    The command line shows these as ``--max-error 0.02`` and ``--skip-invalid``.
    """

    __module__ = "greenlane"


class CallError(InputError, TypeError):
    """A call's arguments do not fit the function's signature."""
