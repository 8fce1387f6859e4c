"""greenlane export"""

import sys
from pathlib import Path
from typing import Any, Literal

import msgspec

import greenlane
from greenlane.cli.options import Output, from_list
from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.stats.scales import Scale


def export(
    policy: str,
    /,
    *,
    to: Literal["sql", "mailwoman", "vegaml"],
    output: Output = None,
    table: str | None = None,
    dialect: str | None = None,
    prefix: str = "",
    scale: Scale | None = None,
    score: str | None = None,
    cells: Literal["array", "number"] | None = None,
    spot_check: str | None = None,
    spot_floor: int | None = None,
    id: list[str] | None = None,
    seed: int = 0,
    even_bins: bool = False,
) -> None:
    """Write a policy as SQL, or in another tool's format.

    Args:
        policy: The policy file.
        to: The format. vegaml's is for a policy of typed questions.
        output: The file to write. The default is standard output.
        table: For SQL: the table or view that holds the new rows, as NAME or SCHEMA.NAME.
        dialect: For SQL: sqlite, duckdb, postgresql, spark, databricks, bigquery or snowflake.
        prefix: For SQL: put this before the names of the added columns.
        scale: For SQL: state that the table is on the policy's scale, and leave out that check.
        score: For SQL: the score column, if it is not called what it was at fit. For classes, one
            column of arrays.
        cells: For SQL, with classes 0 and 1 in one column: what that column holds.
        spot_check: For SQL: mark this share of the accepted rows, at random, to be checked anyway.
        spot_floor: For SQL: mark at least this many in each segment.
        id: For SQL: columns that name a row, so that the same rows are marked on every run.
        seed: For SQL: fixes the choice of spot checks.
        even_bins: For Mailwoman: write its 20 even bins, which follow the curve less closely.
    """
    for_sql: dict[str, Any] = {
        "table": table,
        "dialect": dialect,
        "prefix": prefix,
        "scale": scale,
        "score": score,
        "cells": cells,
        "spot_check": spot_check,
        "spot_floor": spot_floor,
        "id": from_list("id", id or []),
        "seed": seed,
    }
    for name, value in (for_sql | {"even_bins": even_bins}).items():
        meant_for = "sql" if name in for_sql else "mailwoman"
        if value and to != meant_for:
            raise InputError(f"`{name}` is only for `to={meant_for}`. Leave it out.")
    if to == "sql":
        if table is None or dialect is None:
            raise InputError(
                "SQL needs the table and the dialect, as in `table=new_rows` `dialect=postgresql`."
            )
        content = greenlane.load(policy).to_sql(**for_sql).encode()
    elif to == "mailwoman":
        content = _json(greenlane.load(policy).to_mailwoman(even_bins=even_bins))
    else:
        from greenlane import questions

        content = _json(questions.to_vegaml(questions.load(policy)))
    if output in (None, "-"):
        sys.stdout.buffer.write(content + b"\n")
    else:
        write_atomic(output, content + b"\n", inputs=[Path(policy)])


def _json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document))
