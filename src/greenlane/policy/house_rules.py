"""What sends a row to review whatever its score. A fit and a router both go by this."""

import numpy as np

from greenlane.io import cells
from greenlane.io.scores import Fault
from greenlane.io.table import Table
from greenlane.policy.holds import among
from greenlane.policy.reasons import Why
from greenlane.policy.schema import HouseRules
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.records import Records


def read_amounts(table: Table, column: str) -> tuple[Floats, Fault]:
    """Return the size of each amount, so that a refund counts like a payment. NaN is none."""
    read = cells.numbers(table, column)
    return np.abs(read.values), Fault(column, read.invalid, "a number")


def breaches(rules: HouseRules, table: Table, cluster: Ints | None, scored: Bools) -> Ints:
    """Return the Why of each row that breaks a rule, and 0 for the others."""
    why = np.zeros(table.height, np.uint8)
    for column in rules.nonblank:
        why[among(table, [column], {("",)})] = Why.BLANK
    if rules.field is not None and cluster is not None:
        records = Records.of(cluster)
        for name in rules.required:
            has = records.any(among(table, [rules.field], {(name,)}) & scored)
            why[~has[records.record]] = Why.INCOMPLETE
    return why
