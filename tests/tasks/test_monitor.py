"""monitor, from Python and from the command line."""

import json

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError, monitor
from greenlane.cli import run


def traffic(n, rate=0.005, seed=0, suppliers=4, low=0.0):
    """Rows that are wrong at `rate`, but for a share `low` with a poor score."""
    rng = np.random.default_rng(seed)
    poor, supplier = rng.random(n) < low, rng.integers(0, suppliers, n)
    rate = rate(np.arange(n), supplier) if callable(rate) else rate
    return pl.DataFrame(
        {
            "score": np.where(poor, 0.4, 0.95),
            "correct": rng.random(n) > np.where(poor, 0.6, rate),
            "supplier": np.char.add("s", supplier.astype(str)),
        }
    )


def one_goes_bad(row, supplier):
    return np.where((supplier == 2) & (row >= 2_000), 0.6, 0.005)


def fit(data=None, **settings):
    data = traffic(8_000, low=0.2, seed=99) if data is None else data
    return greenlane.fit(data, **({"max_error": 0.02} | settings))


@pytest.fixture(scope="module")
def policy():
    return fit()


def test_a_good_stream_is_ok_and_a_short_one_is_not(policy):
    found = monitor(policy, traffic(2_000, low=0.2))
    assert (found.status, found.alarms, found.drift) == ("ok", (), None)
    assert found.hold(policy) is policy
    assert [monitor(policy, traffic(n, 0)).status for n in (148, 149)] == ["insufficient", "ok"]


def test_a_suspect_stream_is_not_called_ok(policy):
    assert monitor(policy, traffic(300, lambda row, _: row % 40 == 39)).status == "insufficient"
    late = monitor(policy, traffic(5_000, lambda row, _: (row > 4_860) & (row % 20 == 0)))
    assert (late.status, late.overall.why) == ("insufficient", "lately high, perhaps by chance")


def test_one_budget_covers_the_overall_test_and_twenty_segments(policy):
    tables = (traffic(10_000, 0.02, seed, suppliers=20) for seed in range(100))
    assert sum(monitor(policy, t, by="supplier").status == "alarm" for t in tables) <= 5


def test_an_alarm_names_its_segment_and_neither_moves_nor_vanishes(policy):
    table = traffic(3_000, one_goes_bad, low=0.2)
    alarm = monitor(policy, table, by="supplier").alarms[0]
    assert (alarm.segment, alarm.where) == ("s2", f"row {alarm.row + 1}")
    assert table.row(alarm.row) == (0.95, False, "s2")
    assert 1_950 < alarm.since.row < alarm.row < 2_150
    assert not monitor(policy, table[: alarm.row], by="supplier").alarms
    longer = pl.concat([table, traffic(20_000, 0, suppliers=300)])
    for checks in (table[: alarm.row + 1], longer):
        assert monitor(policy, checks, by="supplier").alarms[0] == alarm


def test_time_sets_the_order_and_row_stays_a_position(policy):
    table = traffic(3_000, one_goes_bad).with_row_index("at")
    shuffled = table.sample(fraction=1, shuffle=True, seed=1)
    alarm = monitor(policy, shuffled, time="at").alarms[0]
    assert shuffled["at"][alarm.row] == monitor(policy, table).alarms[0].row == int(alarm.time)


def test_the_series_is_bounded_and_holds_the_alarm(policy):
    found = monitor(policy, traffic(9_000, one_goes_bad, suppliers=30), by="supplier")
    series = found.segments["s2"].series
    assert next(p.row for p in series if p.evidence >= 1) == found.alarms[0].row
    assert len(found.overall.series) <= 201
    assert sum(bool(each.series) for each in found.segments.values()) == 12


def test_segments_without_checks_are_not_ok_and_are_mentioned():
    found = monitor(fit(by="supplier"), traffic(1_500, 0, suppliers=3))
    assert (found.status, found.segments["s3"].status) == ("ok", "insufficient")
    assert "1 of 4 segments, 1 with no check" in found.statement


def test_a_pooled_promise_is_not_held_against_each_segment():
    pooled, table = fit(by="supplier", promise="overall"), traffic(3_000, one_goes_bad)
    assert not monitor(pooled, table).segments
    assert monitor(pooled, table, by="supplier").segments["s2"].status == "alarm"


@pytest.mark.parametrize("own", [None, "supplier"])
def test_the_failing_segment_is_held(own):
    policy, table = fit(by=own), traffic(3_000, one_goes_bad)
    held = monitor(policy, table, by="supplier").hold(policy)
    routed = held.apply(table)
    assert ((routed["decision"] == "review") == (routed["supplier"] == "s2")).all()
    assert held.verdict.proved == bool(own)
    again = monitor(held, table)
    assert again.alarms == monitor(policy, table, by="supplier").alarms
    assert (again.holds, again.hold(held)) == (held.holds, held)
    later = monitor(held, traffic(3_000))
    assert (later.status, "holds supplier 's2' for review" in later.statement) == ("ok", True)


def test_everything_is_held_if_the_alarm_is_not_down_to_named_segments(policy):
    table = traffic(1_000, 0.08, suppliers=50)
    held = monitor(policy, table, by="supplier").hold(policy)
    assert set(held.apply(table)["decision"]) == {"review"}
    assert not held.verdict.proved


def in_documents(table, size):
    return table.with_columns(document_id=pl.int_range(len(table)) // size)


def test_one_ruined_document_is_no_alarm_but_many_are():
    policy = fit(in_documents(traffic(20_000, 0.002), 20))
    one = in_documents(traffic(4_000, lambda row, _: row // 20 == 100), 20)
    assert monitor(policy, one).status == "ok"
    assert monitor(policy, one, cluster=False).status == "alarm"
    many = in_documents(traffic(4_000, lambda row, _: row >= 3_800), 20)
    assert monitor(policy, many).alarms[0].since.row == 3_800
    assert monitor(policy, one[:1_000]).overall.why == "too few documents"


def test_a_few_rows_of_a_document_that_was_reviewed_do_not_count():
    policy = fit(in_documents(traffic(8_000, 0.002), 4))
    routed = policy.apply(in_documents(traffic(2_000, 0.5), 10))
    assert monitor(policy, routed[::10]).overall.checks == 0


def test_a_partly_checked_record_keeps_its_error_and_clears_nothing():
    policy = fit(in_documents(traffic(8_000, 0.001), 4), unit="cluster")
    table = in_documents(traffic(2_000, lambda row, _: row % 400 == 0), 4)
    found = monitor(policy, table)
    assert (found.status, found.overall.checks, found.overall.errors) == ("ok", 500, 5)
    stopped = table.with_columns(correct=pl.when(pl.int_range(2_000) != 1).then("correct"))
    found = monitor(policy, stopped)
    assert (found.status, found.overall.checks, found.overall.errors) == ("ok", 500, 5)
    skipped = table.with_columns(correct=pl.when(pl.int_range(2_000) % 40 != 5).then("correct"))
    assert monitor(policy, skipped).overall.why == "unfinished checks that may be errors"
    with pytest.raises(InputError, match="varies within a document"):
        monitor(policy, table, by="supplier")


def test_spot_checks_in_routed_output(policy):
    routed = policy.apply(traffic(30_000, low=0.2), spot_check=0.05)
    # Reviewed rows and complaints get a verdict too, but neither is a random draw.
    known = pl.col("spot_check") | (pl.col("decision") == "review") | ~pl.col("correct")
    found = monitor(policy, routed.with_columns(correct=pl.when(known).then("correct")))
    assert (found.status, found.overall.checks) == ("ok", routed["spot_check"].sum())
    assert (found.columns.weight, found.drift.rows) == ("spot_weight", 30_000)
    assert not found.drift.warnings


def test_weights_keep_a_small_bad_segment_in_proportion(policy):
    table = traffic(4_000, lambda _, supplier: np.where(supplier == 0, 0.2, 0.005))
    table = table.with_columns(w=pl.when(pl.col("supplier") == "s0").then(1).otherwise(50))
    assert monitor(policy, table).status == "alarm"
    assert monitor(policy, table, weight="w").status == "ok"


def test_an_alarm_that_heavier_checks_put_in_doubt_stays_but_says_so(policy):
    table = traffic(2_000, lambda row, _: np.where(row < 100, 0.3, 0))
    found = monitor(policy, table.with_columns(w=np.repeat([1, 200], [100, 1_900])), weight="w")
    assert found.alarms == monitor(policy, table[:100]).alarms
    assert "would not have fired" in found.notes[0]


def test_an_outcome_policy_watches_for_events():
    def risks(table):
        return table.select(score=1 - pl.col("score"), outcome=~pl.col("correct"))

    policy = fit(risks(traffic(8_000, low=0.2)))
    assert monitor(policy, risks(traffic(1_000, 0.1))).status == "alarm"
    found = monitor(policy, risks(traffic(1_000)), new=risks(traffic(999, low=0.6)).drop("outcome"))
    assert found.status == "ok"
    assert "risen" in found.drift.warnings[0].message


def test_a_class_policy():
    def classes(table):
        return table.select(
            p_a="score",
            p_b=1 - pl.col("score"),
            label=pl.col("correct").replace_strict({True: "a", False: "b"}),
        )

    policy = fit(classes(traffic(8_000, low=0.2)), probs="p_*")
    found = monitor(policy, classes(traffic(1_000, 0.1)), new=classes(traffic(2_000, low=0.2)))
    assert (found.status, found.drift.warnings) == ("alarm", ())
    assert found.hold(policy).holds


def test_new_rows_warn_but_never_alarm():
    policy, checks = fit(by="supplier"), traffic(2_000, 0)
    assert not monitor(policy, checks, new=traffic(50_000, low=0.22)).drift.warnings
    found = monitor(policy, checks, new=traffic(5_000, low=0.5, suppliers=5).drop("correct"))
    assert {each.kind for each in found.drift.warnings} == {"scores", "review_load", "new_segments"}
    assert found.status == "ok"
    assert "cannot show errors" in found.to_text()


def test_no_checks_yet_is_a_result(policy):
    found = monitor(policy, traffic(500, low=0.2).with_columns(correct=None), by="supplier")
    assert (found.status, len(found.segments), found.drift.rows) == ("insufficient", 4, 500)


def test_what_cannot_be_watched_is_refused(policy):
    table, bare = traffic(500, 0), fit(max_error=None, threshold=0.9)
    assert monitor(bare, table, max_error="2%").status == "ok"
    with pytest.raises(InputError, match="max_error=2%"):
        monitor(bare, table)
    with pytest.raises(InputError, match="only calibrates"):
        monitor(fit(max_error=None), table, max_error=0.02)
    with pytest.raises(InputError, match="correct=COLUMN"):
        monitor(policy, table.drop("correct"))
    with pytest.raises(InputError, match="`using`"):
        monitor(policy, table, using="supplier")


def test_the_command(policy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = traffic(3_000, one_goes_bad)
    policy.save("policy.json")
    table[:2_000].write_csv("may.csv")
    table[2_000:].write_csv("june.csv")
    assert run(["monitor", "policy.json", "may.csv"]) == 0
    command = ["monitor", "policy.json", "may.csv", "june.csv", "--by", "supplier"]
    assert run([*command, "-o", "held.json"]) == 3
    text = capsys.readouterr().out
    assert "june.csv" in text
    assert max(map(len, text.splitlines())) <= 80
    assert (
        greenlane.load("held.json").decide({"score": 0.95, "supplier": "s2"}).decision == "review"
    )
    assert run([*command, "--json"]) == 3
    found = monitor("policy.json", ["may.csv", "june.csv"], by="supplier")
    assert json.loads(capsys.readouterr().out) == found.to_dict()
    assert run([*command, "-o", "policy.json"]) == 2
