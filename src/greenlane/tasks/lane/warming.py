"""Teach a lane's risk model from earlier checks or a policy. Neither enters its proof."""

import msgspec
import numpy as np

from greenlane.errors import InputError
from greenlane.io.table import Table
from greenlane.lane import events, intake
from greenlane.lane.journal import Journal
from greenlane.lane.verdicts import judge, read_entries
from greenlane.options import VerdictOptions
from greenlane.stats.arrays import Ints
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.policy import Policy, as_policy

_POLICY_IS_WORTH = 1000  # Checks.


def warm(
    journal: Journal, table: Table, policy: Policy | str | None, options: VerdictOptions
) -> int:
    """Return the number of rows or documents that were learnt from."""
    terms, book = journal.terms, journal.book
    rows = intake.lane_rows(table, terms)
    layout = intake.layout_of(rows, terms)
    read = intake.read_units(rows, layout, terms, journal.references)
    verdicts = (
        _given(rows, layout, journal, options)
        if policy is None
        else _imagined(rows, as_policy(policy))
    )
    outcomes = read.units.outcomes(verdicts)
    if policy is not None:
        outcomes = np.where(
            np.arange(len(outcomes)) % -(-len(outcomes) // _POLICY_IS_WORTH), UNCHECKED, outcomes
        )
    if not (checks := int(np.count_nonzero(outcomes != UNCHECKED))):
        raise InputError(f"{table.name} has no checked {terms.unit} to learn from.")
    book.model, journal.references = (
        book.model.updated(read.units.features, outcomes),
        read.references,
    )
    journal.ledger.append(
        events.Warmed(table.name, checks),
        model=events.pack_model(book.model),
        references=msgspec.json.encode(read.references),
    )
    return checks


def _given(rows: Table, layout: intake.Layout, journal: Journal, options: VerdictOptions) -> Ints:
    entries = read_entries(rows, options["correct"], options["label"], {layout.predicted or ""})
    answers = intake.answers_of(entries.table, layout, journal.terms)
    verdicts = np.full(rows.height, UNCHECKED, np.int8)
    verdicts[entries.rows] = judge(entries, answers, journal.terms)
    return verdicts


def _imagined(rows: Table, policy: Policy) -> Ints:
    """Return verdicts drawn from the policy's probabilities."""
    applied = policy.apply(rows.to_polars(), prefix="warm_")
    right = applied["warm_probability"].to_numpy()
    right = 1 - right if policy.stage.columns.outcome else right
    drawn = np.random.default_rng(0).random(len(right)) < right
    return np.where(np.isnan(right), UNCHECKED, drawn).astype(np.int8)
