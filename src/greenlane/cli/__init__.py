"""The command line: one thin module per command, loaded only when it is run."""

import errno
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import greenlane
from greenlane.cli.progress_bar import erase
from greenlane.errors import InputError
from greenlane.io.files.temporary import remove_all

BAD_INPUT, ALARM, INTERRUPTED, CLOSED_PIPE = 2, 3, 130, 141
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)
COMMANDS = {
    "audit": "Does the score rank errors? Is it a probability? What would each threshold do?",
    "fit": "Calibrate the score, and find what may provably skip review.",
    "cascade": "Ask models in turn, then a person, under one proved limit at the least cost.",
    "compare": "Compare models on the same items, each by its own verdicts.",
    "apply": "Give new rows a probability and a decision.",
    "lane": "Run the checking itself, batch by batch, under a promise that survives drift.",
    "plan": "How many rows must be checked, and what will that cost?",
    "sample": "Choose the rows to check next, and write a worksheet.",
    "monitor": "Does the promise still hold?",
    "export": "Write a policy as SQL, or in another tool's format.",
    "read": "Turn a document service's responses into a table.",
    "questions": "Calibrate a model's answers to typed questions.",
    "show": "Describe a saved policy.",
}


def make_app() -> App:
    app = App(
        name="greenlane",
        help=greenlane.__doc__,
        version=greenlane.__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
    )
    for order, (name, purpose) in enumerate(COMMANDS.items()):
        app.command(f"greenlane.cli.{name}:{name}", name=name, help=purpose, sort_key=order)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    if sys.stdout is None:
        return _refuse("Standard output is closed. To discard it, send it to /dev/null.")
    try:
        status = make_app()(list(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        return _refuse(f"{error} To give an option several values, repeat it or use commas.")
    except (InputError, CycloptsError) as error:
        return _refuse(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has left.
        _drop_output()
        return CLOSED_PIPE
    except OSError as error:
        if error.errno not in _UNWRITABLE:
            raise
        _drop_output()
        return _refuse(f"Cannot write the output: {error.strerror}. It is incomplete.")
    return status or 0


def _refuse(message: str) -> int:
    from greenlane.report.text.page import as_flags, printable

    print(f"greenlane: {printable(as_flags(message))}", file=sys.stderr)
    return BAD_INPUT


def _drop_output() -> None:
    """Keep Python's last flush from complaining."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop(number: int, _: object) -> None:
    """Leave at once. An exception would be a crash if it were raised inside a call from Polars."""
    remove_all()
    erase()
    os._exit(128 + number)


def main() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, _stop)
    sys.exit(run(sys.argv[1:]))
