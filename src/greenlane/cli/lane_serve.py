"""greenlane lane serve, demo and label-studio"""

import os
import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from cyclopts import Parameter

from greenlane import settings
from greenlane.cli.options import Output, with_flags
from greenlane.cli.output import working
from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.options import EffortOptions
from greenlane.report.text.page import printable
from greenlane.tasks.lane.label_studio import LABELING_CONFIG, tasks_to_check
from greenlane.tasks.lane.served import ServedLane
from greenlane.tasks.plan.price import Price
from greenlane.words import count

if TYPE_CHECKING:
    from greenlane.serve.access import Access
    from greenlane.serve.office import Office

LanePath = Annotated[str, Parameter(name="LANE", help="The lane's file, such as work.lane.")]
_LOOPBACK, _PORT, _MAX_UPLOAD = "127.0.0.1", 8765, 200


@with_flags(EffortOptions)
def serve(
    path: LanePath,
    /,
    *,
    files: str | None = None,
    port: int = _PORT,
    host: str = _LOOPBACK,
    url: str | None = None,
    second_share: str = "5%",
    max_upload: int = _MAX_UPLOAD,
    **options: Any,
) -> None:
    """Serve a page for the checkers, one for their lead, and a JSON API.

    Args:
        files: The folder with the images and PDFs that rows name.
        port: The default is 8765, and 0 takes any that is free.
        host: The address to listen on. Any but loopback needs --url and two secrets.
        url: The address that people type, such as that of a proxy. It needs the secrets
            GREENLANE_LEAD_SECRET and GREENLANE_CHECKER_SECRET in the environment.
        second_share: How much goes to a second checker too. The default is 5%.
        max_upload: The largest upload, in MB. The default is 200.
    """
    from greenlane.serve.access import Access
    from greenlane.serve.office import Office

    access, most = Access.of(host, url, os.environ), settings.whole("max_upload", max_upload, 1)
    office = Office(
        Path(path).expanduser(),
        files=Path(files).expanduser() if files else None,
        second_share=settings.share("second_share", second_share, ends=True),
        price=Price(*(settings.amount(x, options.get(x)) for x in ("seconds", "hourly_rate"))),
    )
    _listen(office, access, host, port, most)


def demo(folder: str = "greenlane-demo", /, *, port: int = _PORT) -> None:
    """Make a lane of simulated scanned invoices, and open its page.

    Args:
        folder: Where to keep it. The default is greenlane-demo. Delete it to start again.
        port: The default is 8765, and 0 takes any that is free.
    """
    from greenlane.serve.access import Access
    from greenlane.serve.demo import LEDGER, SAMPLE, SCANS, make_demo
    from greenlane.serve.office import Office

    with working("Simulating invoices"):
        make_demo(home := Path(folder).expanduser())
    office = Office(home / LEDGER, files=home / SCANS, second_share=0.2, sample=home / SAMPLE)
    access = Access.of(_LOOPBACK, None, {})
    _listen(office, access, _LOOPBACK, port, _MAX_UPLOAD, opens=sys.stdout.isatty())


def _listen(
    office: "Office", access: "Access", host: str, port: int, megabytes: int, *, opens: bool = False
) -> None:
    from greenlane.serve.app import listen, make_app

    def ready(address: str) -> None:
        public = access.url or address
        print(f"Serving {printable(office.name)} on {address}. Stop with Ctrl-C.")
        print(f"For the lead: {public}/\nFor checkers: {public}/check", flush=True)
        if opens:  # A browser in the terminal would wait for the page, and the page for it.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    listen(make_app(office, access, megabytes << 20), host, port, ready)


def label_studio(path: LanePath, /, *, output: Output = None) -> None:
    """Write the rows to check as Label Studio tasks. `record` takes its JSON export.

    Args:
        output: The tasks' file. The default is tasks.json. Their labeling interface is written
            beside it, as tasks.xml.
    """
    target = Path(output or "tasks.json").expanduser()
    if target.suffix.lower() != ".json":
        raise InputError("Label Studio's tasks are JSON. Name them as in `output=tasks.json`.")
    if target.exists():
        raise InputError(f"{target} exists, and is not replaced. Choose another name.")
    config = target.with_suffix(".xml")
    if not (tasks := tasks_to_check(ServedLane(path).journal)):
        print("Nothing needs checking, so nothing was written.")
        return
    if not config.exists():  # It may have been adapted.
        write_atomic(config, LABELING_CONFIG.encode())
    write_atomic(target, msgspec.json.encode(tasks))
    print(
        printable(f"Wrote {count(len(tasks), 'task')} into {target}. Their interface is {config}.")
    )
