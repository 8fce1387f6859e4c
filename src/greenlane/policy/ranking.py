"""Store a confidence that was learnt from side columns, and evaluate it on a table."""

from collections.abc import Sequence

import numpy as np

from greenlane.io import cells
from greenlane.io.keys import Side, side_numbers
from greenlane.io.scores import Fault
from greenlane.io.table import Table
from greenlane.policy.schema import CategoryTerm, NumberTerm, Ranking
from greenlane.stats.arrays import Floats
from greenlane.stats.ranking import CategoricalTerm, NumericTerm, RankingModel
from greenlane.stats.scales import Axis


def store(model: RankingModel, side: Sequence[Side], axis: Axis) -> Ranking:
    """Return the model with names in place of codes."""
    return Ranking(
        center=axis.center,
        spread=axis.spread,
        knots=model.knots,
        values=model.values,
        clip=model.clip,
        categories=tuple(
            CategoryTerm(
                column=side[term.column].column,
                names=tuple((side[term.column].names or ())[code] for code in term.codes),
                shifts=term.shifts,
                slopes=term.slopes,
            )
            for term in model.categorical
        ),
        numbers=tuple(
            NumberTerm(
                column=side[term.column].column,
                knots=term.knots,
                values=term.values,
                missing=term.missing,
            )
            for term in model.numeric
        ),
    )


def evaluate(ranking: Ranking, table: Table, log_odds: Floats) -> tuple[Floats, list[Fault]]:
    """Return each row's learnt log-odds of no error, and the side cells that cannot be read."""
    columns: list[np.ndarray] = []
    categorical, numeric, faults = [], [], []
    for term in ranking.categories:
        codes, names = cells.names(table, term.column)
        known = {name: code for code, name in enumerate(term.names)}
        categorical.append(
            CategoricalTerm(
                column=len(columns),
                codes=tuple(range(len(term.names))),
                shifts=term.shifts,
                slopes=term.slopes,
            )
        )
        columns.append(np.array([known.get(name, -1) for name in names], np.intp)[codes])
    for each in ranking.numbers:
        numbers = cells.numbers(table, each.column)
        faults.append(Fault(each.column, numbers.invalid, "a number"))
        numeric.append(
            NumericTerm(
                column=len(columns), knots=each.knots, values=each.values, missing=each.missing
            )
        )
        columns.append(side_numbers(numbers))
    model = RankingModel(
        knots=ranking.knots,
        values=ranking.values,
        clip=ranking.clip,
        categorical=tuple(categorical),
        numeric=tuple(numeric),
    )
    return model.log_odds(log_odds, columns), faults
