"""greenlane apply"""

import sys
from collections import Counter
from pathlib import Path
from typing import TextIO

import msgspec

import greenlane
from greenlane.cli.options import FileOptions, Files, Output, listed
from greenlane.cli.output import emit, page_for, working
from greenlane.errors import InputError
from greenlane.io.sources import Reading
from greenlane.policy.apply import Applying
from greenlane.policy.streaming import Written, apply_to_file
from greenlane.stats.scales import Scale
from greenlane.words import count, percent


def apply(
    policy: str,
    files: Files,
    /,
    *,
    output: Output = None,
    score: str | None = None,
    scale: Scale | None = None,
    model_id: str | None = None,
    prefix: str = "",
    spot_check: str | None = None,
    spot_floor: int | None = None,
    id: list[str] | None = None,
    seed: int = 0,
    json: bool = False,
    reading: FileOptions | None = None,
) -> None:
    """Give new rows a probability and a decision.

    Args:
        policy: The policy file.
        files: The new rows.
        output: Where to write them, in the format of the extension. The default is CSV on
            standard output.
        score: The score column, if it is not called what it was at fit.
        scale: State that the scores are on the policy's scale, though they look like another.
        model_id: The model that made these scores. A policy for another one is refused.
        prefix: Put this before the names of the added columns.
        spot_check: Mark this share of the accepted rows, at random, to be checked all the same.
        spot_floor: Mark at least this many in each segment. The default is 1 with segments.
        id: Columns that name a row, so that the same rows are marked on every run.
        seed: For the choice of spot checks.
        json: Print the counts of decisions as JSON.
    """
    output, reading = output or "-", reading or FileOptions()
    if json and output == "-":
        raise InputError("With `json`, the rows need a file of their own. Add -o routed.csv.")
    saved = greenlane.load(policy, model_id=model_id)
    how = Applying(
        score=score,
        prefix=prefix,
        skip_invalid=reading.skip_invalid,
        reading=Reading(sheet=reading.sheet, encoding=reading.encoding),
        spot_check=spot_check,
        spot_floor=spot_floor,
        id=listed(id),
        seed=seed,
    )
    with working("Applying"):
        written = apply_to_file(saved.router.given(scale), files, how, output, [Path(policy)])
    marked = written.counts.pop("spot_check")[True] if spot_check is not None else None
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
    if marked is not None:
        page.say(f"{count(marked, f'accepted {noun}')} marked for a spot check.")
    page.notes(written.notes)
    if output != "-":
        page.say(f"Written to {output}.")
    emit(page, stream)
