"""A function as the checker."""

from collections import Counter

import polars as pl
import pytest

from greenlane import InputError, Lane

RIGHT = pl.col("predicted") % 10 != 9


def new(path=None, **settings):
    return Lane(path, **{"max_error": 0.03, "id": "line", "seed": 1} | settings)


@pytest.mark.parametrize("ids", ["line", None])
@pytest.mark.parametrize(
    "check",
    [
        lambda rows: rows.select(RIGHT).to_series().to_numpy(),
        lambda rows: ["no" if x % 10 == 9 else "yes" for x in rows["predicted"]],
        lambda rows: (x % 10 != 9 for x in rows["predicted"]),
        lambda rows: ({"label": x // 10 * 10} for x in rows["predicted"]),
        lambda rows: rows.with_columns(correct=RIGHT),
        lambda rows: {"label": rows["predicted"] // 10 * 10},
    ],
)
def test_every_form_of_answer_gives_the_same_result(check, ids, batch, judged):
    expected = new().run(batch(), lambda rows: judged(rows).reverse())
    assert new(id=ids).run(batch(), check).drop("final").equals(expected.drop("final"))


@pytest.mark.parametrize("lazily", [False, True])
def test_a_failed_run_resumes_without_paying_twice(lazily, batch, tmp_path):
    paid, lots = Counter(), []

    def ask(row):
        if paid.total() == 130 and "failed" not in lots:
            lots.append("failed")
            raise ConnectionError
        paid[row["line"]] += 1
        return row["predicted"] % 10 != 9

    def check(rows):
        assert rows.columns == batch().columns
        answers = map(ask, rows.iter_rows(named=True))
        return answers if lazily else list(answers)

    chunk = None if lazily else 1
    with pytest.raises(ConnectionError):
        new(tmp_path / "a.lane").run(batch(rows=300), check, chunk=chunk)
    done = new(tmp_path / "a.lane").run(batch(rows=300), check, chunk=chunk)
    assert paid == Counter(done.filter("checked")["line"])
    assert new(tmp_path / "a.lane").run(batch(rows=300), lambda rows: 1 / 0).equals(done)


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda rows: [True], "gave 1 verdict for"),
        (lambda rows: None, "returned NoneType"),
        (lambda rows: [None, *[True] * (len(rows) - 1)], "no verdict for 1 row"),
        (lambda rows: iter([True]), "no verdict for"),
    ],
)
def test_missing_verdicts_hold_the_batch(check, message, batch):
    lane = new()
    with pytest.raises(InputError, match=message):
        lane.run(batch(), check)
    assert [each.state for each in lane.status().waiting] == ["checking"]


def test_after_the_first_batches_one_round_nearly_always_does(batch, judged):
    lane, rounds = new(), Counter()
    for turn in range(25):
        lane.run(batch(turn, 800), lambda rows, turn=turn: rounds.update([turn]) or judged(rows))
    assert sum(rounds[turn] > 1 for turn in range(3, 25)) <= 1
