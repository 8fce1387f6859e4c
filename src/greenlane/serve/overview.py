"""What the lead sees: the lane's status, each checker's work, and where two of them disagree."""

from collections import Counter, defaultdict
from typing import Any

from pydantic import Field

from greenlane.lane.journal import Journal
from greenlane.serve.events import Opinion, Seconded, Settled, Timed
from greenlane.serve.messages import LEAD, Message, RowToCheck
from greenlane.serve.rows import VERDICT_CODES, shown
from greenlane.serve.scans import Scans
from greenlane.stats.intervals import interval
from greenlane.tasks.lane.blind_rows import BlindRows
from greenlane.tasks.lane.status import LaneStatus, status
from greenlane.tasks.plan.price import Price

_RECENT_TURNS = 2000  # From which the pace is measured.
_LEAST_TIMED = 5
_SHOWN_DISPUTES = 20
_WORDS = {code: word for word, code in VERDICT_CODES.items()}


class NamedVerdict(Message):
    checker: str | None
    correct: str
    true_value: str | None


class Dispute(Message):
    batch: int
    row: RowToCheck
    opinions: list[NamedVerdict] = Field(description="The first stands until the lead settles it.")


class CheckerWork(Message):
    name: str
    verdicts: int = Field(description="With second opinions.")
    seconds: float | None = Field(description="For each of the recent ones.")
    compared: int = Field(description="Rows that someone else checked too.")
    disagreed: int
    overruled: int = Field(description="By the lead.")


class Overview(Message):
    status: dict[str, Any] = Field(description="As `greenlane lane status --json` prints it.")
    seconds: float | None = Field(description="For one check: as given, or else as measured.")
    checkers: list[CheckerWork]
    compared: int = Field(description="Pairs of opinions on one row.")
    disagreed: int
    disagreement_interval: tuple[float, float] | None = Field(description="95%, as if independent.")
    settled: int
    unsettled: dict[int, int] = Field(description="Rows, by batch.")
    disputes: list[Dispute] = Field(description=f"The first {_SHOWN_DISPUTES} that are unsettled.")


def overview(journal: Journal, price: Price, scans: Scans | None) -> tuple[LaneStatus, Overview]:
    with journal.current():
        ledger = journal.ledger
        timed = [each.details for each in ledger.events(Timed, last=_RECENT_TURNS)]
        seconds = price.seconds or _pace(timed)
        lane = status(journal, Price(seconds, price.hourly_rate))
        rulings = {(x.batch, x.details.row): x.details.ruling for x in ledger.events(Settled)}
        latest = {
            (x.batch, x.details.row, x.details.second.checker): x.details
            for x in ledger.events(Seconded)
        }
        pairs = [
            ((batch, row), x.first, x.second)
            for (batch, row, checker), x in latest.items()
            if x.first.is_given and x.second.is_given and x.first.checker not in (checker, LEAD)
        ]
        differing = [pair for pair in pairs if pair[1].differs_from(pair[2])]
        unsettled: dict[tuple[int, int], list[Opinion]] = {}
        for place, first, second in differing:
            if place not in rulings:
                unsettled.setdefault(place, [first]).append(second)
        disputes = [
            Dispute(
                batch=batch,
                row=shown(BlindRows(journal, batch, [row])[row], scans),
                opinions=[
                    NamedVerdict(checker=x.checker, correct=_WORDS[x.verdict], true_value=x.value)
                    for x in opinions
                ],
            )
            for (batch, row), opinions in list(unsettled.items())[:_SHOWN_DISPUTES]
        ]
    verdicts = Counter(lane.checkers) + Counter(second.checker or "" for *_, second in pairs)
    compared, disagreed = (
        Counter(x.checker for _, *both in own for x in both) for own in (pairs, differing)
    )
    overruled = Counter(
        x.checker
        for place, *both in differing
        for x in both
        if place in rulings and x.differs_from(rulings[place])
    )
    turns = defaultdict(list)
    for each in timed:
        turns[each.checker].append(each)
    return lane, Overview(
        status=lane.to_dict(),
        seconds=seconds,
        checkers=[
            CheckerWork(
                name=name,
                verdicts=number,
                seconds=_pace(turns[name]),
                compared=compared[name],
                disagreed=disagreed[name],
                overruled=overruled[name],
            )
            for name, number in verdicts.most_common()
        ],
        compared=len(pairs),
        disagreed=len(differing),
        disagreement_interval=_interval(len(differing), len(pairs)) if pairs else None,
        settled=len(rulings),
        unsettled=Counter(batch for batch, _ in unsettled),
        disputes=disputes,
    )


def _interval(events: int, trials: int) -> tuple[float, float]:
    low, high = interval(events, trials, 0.95)
    return float(low), float(high)


def _pace(turns: list[Timed]) -> float | None:
    verdicts = sum(each.verdicts for each in turns)
    return sum(each.seconds for each in turns) / verdicts if verdicts >= _LEAST_TIMED else None
