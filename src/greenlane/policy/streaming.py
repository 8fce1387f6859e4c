"""Apply a policy to files, and write the result without holding them whole."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from greenlane.engines.file_counting import FileSource
from greenlane.io.files.layout import Wanted
from greenlane.io.files.replacing import refuse_to_lose_checks
from greenlane.io.files.streams import FileStream, open_stream
from greenlane.io.files.write import refuse_input, write_table
from greenlane.io.files.write_batches import takes_batches, write_batches
from greenlane.io.roles import fitting
from greenlane.io.table import Data, Table
from greenlane.policy.apply import Applying, as_given, check_pool, columns_for, open_rows
from greenlane.policy.columns import refuse_clashes
from greenlane.policy.router import Router
from greenlane.policy.schema import PolicyFile

Batch = tuple[Table, Mapping[str, pl.Series]]


@dataclass
class Written:
    """How many rows were written, and how many had each value of the added columns."""

    rows: int = 0
    counts: dict[str, Counter[str | bool]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    by_field: bool = False  # The counts are of fields, of which a row has several.

    def add(self, batch: Batch, prefix: str) -> Batch:
        table, added = batch
        self.rows += table.height
        for name in ("score_type", "decision", "reason", "spot_check"):
            if prefix + name in added:
                found = dict(added[prefix + name].value_counts().iter_rows())
                self.counts.setdefault(name, Counter()).update(found)
        return batch


def apply_to_file(
    router: Router, files: Data, how: Applying, output: str, inputs: Collection[Path]
) -> Written:
    """Write the rows with their added columns to `output`, which may be none of `inputs`."""
    written, stream = Written(), open_stream(files, Wanted(how.needs(router.policy)), how.reading)
    columns = router.policy.columns
    truth = (columns.correct, columns.outcome, columns.label)
    if (
        stream
        and takes_batches(output, from_text=stream.first.dialect is not None)
        and not open_rows(router.policy, stream.first, how).fields
    ):
        refuse_input(output, stream.paths)
        refuse_to_lose_checks(output, stream, truth)
        check_pool(router, files, how)
        routed = (written.add(batch, how.prefix) for batch in _routed(router, stream, how))
        write_batches(routed, output, [*inputs, *stream.paths])
        written.notes = stream.notes
    else:
        table = open_rows(router.policy, files, how)
        refuse_input(output, table.paths)
        batch = as_given(router.policy, table, added := columns_for(router, table, how), how.prefix)
        refuse_to_lose_checks(output, [batch[0]], truth)
        written.by_field = bool(table.fields) and router.policy.unit == "row"
        written.add((table, added) if written.by_field else batch, how.prefix)
        check_pool(router, table, how)
        write_table(*batch, output, inputs=inputs)
        written.notes = table.notes
    return written


def _routed(router: Router, stream: FileStream, how: Applying) -> Iterator[Batch]:
    policy, everything, start = router.policy, None, 0
    sized = policy.unit == "cluster" or any(each.largest_cluster for each in policy.segments)
    spot, score = how.spot(policy), how.score or policy.columns.score
    check = router.scale_check
    # Otherwise only invalid scores can show another scale, and any of those stops the run.
    if check and (check.lookalikes or how.skip_invalid) and score and stream.first.find(score):
        check.stream(stream, score)
        router = router.trusting()
    numbers = how.lottery(router, stream) if spot else None
    if sized or (spot and spot[1]):  # A row's answer then depends on other rows.
        held = FileSource(stream).hold(_read_by(policy, stream.first, how), how.needs(policy)[0])
        everything = columns_for(router, held, how, 0, numbers)
        refuse_clashes(list(everything), stream.first.columns, stream.name, how.prefix)
    for table in stream:
        if everything is not None:
            yield table, {name: x.slice(start, table.height) for name, x in everything.items()}
        else:
            yield table, columns_for(router, table, how, start, numbers)
        start += table.height


def _read_by(policy: PolicyFile, table: Table, how: Applying) -> list[str]:
    """Return the columns on which a decision may depend."""
    names = [*how.needs(policy), *policy.columns.cluster, *policy.columns.using]
    names += [column for hold in policy.holds for column in hold.columns]
    names += [*(policy.classes.columns if policy.classes else ()), "model_id"]
    names += fitting(table, "part")[:1]
    return list(dict.fromkeys(filter(None, map(table.find, names))))
