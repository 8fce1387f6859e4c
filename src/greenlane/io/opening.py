"""Open data as the table that roles refer to: one row per field, with any labels joined."""

from collections.abc import Collection

from greenlane.io.labels import KEY_COLUMNS, LABEL_COLUMNS, join_labels
from greenlane.io.roles import HINTS, Roles, named_columns
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data, Table
from greenlane.io.wide import by_field, join_field_labels


def open_for(data: Data, roles: Roles, fields: Collection[str] | None = ()) -> Table:
    """Open `data`, finding its header by the columns that `roles` name.

    One row per document becomes one per field, unless `fields`, those of a policy, is None.
    """
    reading = Reading(sheet=roles.get("sheet"), encoding=roles.get("encoding"))
    needs = named_columns(roles)
    table = by_field(open_table(data, needs=needs, hints=HINTS, reading=reading), roles, fields)
    return with_labels(table, roles.get("labels"), needs, reading.encoding)


def with_labels(table: Table, labels: Data, needs: Collection[str], encoding: str | None) -> Table:
    """Join true values to the table. One of `needs` that only they have is the label."""
    if labels is None:
        return table
    truth = open_table(labels, hints=LABEL_COLUMNS, reading=Reading(encoding=encoding))
    named = [name for name in needs if truth.find(name) and not table.find(name)]
    column = next((x for x in named if x not in KEY_COLUMNS), "label")
    return (join_field_labels if table.fields else join_labels)(table, truth, column)
