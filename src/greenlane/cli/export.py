"""greenlane export"""

import sys
from pathlib import Path
from typing import Literal

import msgspec

import greenlane
from greenlane.cli.options import Output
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
    even_bins: bool = False,
) -> None:
    """Write a policy as SQL, or in another tool's format.

    Args:
        policy: The policy file.
        to: The format. vegaml's is for a policy of typed questions.
        output: The file to write. The default is standard output.
        table: For SQL: the table or view that holds the new rows, as NAME or SCHEMA.NAME.
        dialect: For SQL: sqlite, duckdb, postgresql or spark.
        prefix: For SQL: put this before the names of the added columns.
        scale: For SQL: state that the table is on the policy's scale, and leave out that check.
        even_bins: For Mailwoman: write its 20 even bins, which follow the curve less closely.
    """
    for name, value, meant_for in (
        ("table", table, "sql"),
        ("dialect", dialect, "sql"),
        ("prefix", prefix, "sql"),
        ("scale", scale, "sql"),
        ("even_bins", even_bins, "mailwoman"),
    ):
        if value and to != meant_for:
            raise InputError(f"`{name}` is only for `to={meant_for}`. Leave it out.")
    if to == "sql":
        if table is None or dialect is None:
            raise InputError(
                "SQL needs the table and the dialect, as in `table=new_rows` `dialect=postgresql`."
            )
        saved = greenlane.load(policy)
        content = saved.to_sql(table=table, dialect=dialect, prefix=prefix, scale=scale).encode()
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
