"""greenlane apply"""

import sys
from collections import Counter
from pathlib import Path
from typing import Any, TextIO

import msgspec

import greenlane
from greenlane.arguments import settled
from greenlane.cli.options import Files, Output, with_flags
from greenlane.cli.output import emit, page_for, working
from greenlane.errors import InputError
from greenlane.options import ApplyOptions
from greenlane.policy.streaming import Written, apply_to_file
from greenlane.words import count, percent


@with_flags(ApplyOptions)
def apply(
    policy: str, files: Files, /, *, output: Output = None, json: bool = False, **options: Any
) -> None:
    """Give new rows a probability and a decision.

    Args:
        policy: The policy file.
        files: The new rows.
        output: Where to write them, in the format of the extension. The default is CSV on
            standard output.
        json: Print the counts of decisions as JSON.
    """
    output, how = output or "-", settled(options, ApplyOptions)
    if json and output == "-":
        raise InputError("With `json`, the rows need a file of their own. Add -o routed.csv.")
    saved = greenlane.load(policy, model_id=how["model_id"])
    with working("Applying"):
        written = apply_to_file(
            saved.router.given(how["scale"]), files, how, output, [Path(policy)]
        )
    marked = written.counts.pop("spot_check")[True] if how["spot_check"] is not None else None
    written.counts.get("stage", Counter()).pop(None, None)
    if json:
        figures = {"rows": written.rows, **written.counts, "notes": written.notes}
        figures |= {} if marked is None else {"spot_checks": marked}
        print(msgspec.json.encode(figures, order="sorted").decode())
    else:
        _report(written, marked, output, sys.stderr if output == "-" else sys.stdout)


def _report(written: Written, marked: int | None, output: str, stream: TextIO) -> None:
    page, counts = page_for(stream), written.counts
    tallies = counts.get("decision", counts["score_type"])
    shares = ", ".join(
        f"{n:,} {name} ({percent(n / written.rows)})" for name, n in sorted(tallies.items())
    )
    noun = "field" if written.by_field else "row"
    page.say(f"{count(written.rows, noun)}{': ' * bool(shares)}{shares}.", style="strong")
    reasons: Counter[str] = Counter()
    for reason, rows in counts.get("reason", {}).items():
        reasons[str(reason).partition(" (")[0]] += rows
    for reason, rows in reasons.most_common():
        page.say(f"{rows:>9,}  {reason}")
    if stages := counts.get("stage"):
        page.say(f"Accepted from {', '.join(f'{x}: {n:,}' for x, n in stages.most_common())}.")
    if marked is not None:
        kind = "accepted or rejected" if "reject" in tallies else "accepted"
        page.say(f"{count(marked, f'{kind} {noun}')} marked for a spot check.")
    page.notes(written.notes)
    if output != "-":
        page.say(f"Written to {output}.")
    emit(page, stream)
