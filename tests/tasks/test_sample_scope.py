"""What a promise from worksheets is about: future rows, or one pool and no other."""

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError
from greenlane.io.files import file_parts, streams


def filled(pool, **settings):
    sheet = greenlane.sample(pool.with_columns(truth="correct"), **settings)
    return sheet.with_columns(correct="truth")


def share(policy, rows):
    return (policy.apply(rows)["decision"] == "accept").mean()


@pytest.mark.parametrize("aim", [None, 0.05])
def test_one_round_is_worth_about_a_random_sample(scored, aim):
    shares = np.zeros(2)
    for seed in range(12):
        pool = scored(4000, seed=seed, mean=3.5)
        samples = filled(pool, size=400, max_error=aim, seed=seed), pool[:400]
        shares += [share(greenlane.fit(x, max_error=0.05, method="none"), pool) for x in samples]
    assert shares[0] > 0.75 * shares[1] > 3


def documents(rng, count, ruined, name="document"):
    document = np.repeat(np.arange(count), 6)
    right = (rng.random(count) > ruined)[document]
    return pl.DataFrame({name: document, "score": rng.random(6 * count).round(1), "correct": right})


def ever_proves(pool, seed, rounds):
    """Fit after every round, and stop as soon as future rows are promised anything."""
    done = None
    for _ in range(rounds):
        sheet = filled(pool, size=50, checked=done, seed=seed)
        done = sheet if done is None else pl.concat([done, sheet])
        policy = greenlane.fit(done, max_error=0.1, method="none")
        assert policy.covers == "future"
        if policy.proved:
            return True
    return False


@pytest.mark.parametrize("clustered", [False, True])
def test_rounds_until_it_passes_rarely_promise_future_rows_too_much(clustered, allowed_breaks):
    def proofs(rate, runs):
        rng = np.random.default_rng(0)
        pools = (documents(rng, 200, rate) for _ in range(runs))
        pools = (x if clustered else x[::6].drop("document") for x in pools)
        return sum(ever_proves(pool, seed, 4) for seed, pool in enumerate(pools))

    # Half of these small pools are within the limit, and are checked in full.
    assert proofs(0.101, 50) <= allowed_breaks(50)
    assert proofs(0.015, 10) >= 8


@pytest.mark.parametrize("name", ["document", "invoice"])
def test_an_even_draw_takes_one_row_from_each_document(name):
    pool = documents(np.random.default_rng(0), 900, 0, name)
    sheet = filled(pool, size=400)
    assert sheet[name].n_unique() == 400
    assert sheet["greenlane_chance"][0] == pytest.approx(400 / 5400)
    policy = greenlane.fit(sheet, max_error=0.03)
    assert policy.verdict.evidence.accepted_share == share(policy, pool) == 1
    assert share(policy, pool.with_columns(pl.col(name) // 2)) == 0
    assert filled(pool, size=400, cluster="none")[name].n_unique() < 400


def test_rows_of_large_documents_are_drawn_as_often_as_any():
    sizes = np.resize([1, 9], 3000)
    pool = pl.DataFrame({"document": np.arange(3000).repeat(sizes), "size": sizes.repeat(sizes)})
    sheet = greenlane.sample(pool.with_columns(score=0.9), size=1200)
    assert (sheet["size"] == 9).mean() == pytest.approx(0.9, abs=0.03)


def test_a_large_file_is_thinned_as_a_table_is(tmp_path, monkeypatch):
    pool = documents(np.random.default_rng(0), 400, 0).with_row_index("line")
    pool.write_csv(tmp_path / "pool.csv")
    expected = greenlane.sample(pool, size=50)["line"].to_list()
    monkeypatch.setattr(streams, "LARGE_BYTES", 1000)
    monkeypatch.setattr(file_parts, "PART_BYTES", 5000)
    assert greenlane.sample(tmp_path / "pool.csv", size=50)["line"].to_list() == expected


def test_too_few_documents_promise_the_pool_only():
    pool = documents(np.random.default_rng(0), 60, 0)
    assert greenlane.fit(filled(pool, size=200), max_error=0.03).covers == "pool"
    unnamed = filled(pool.rename({"document": "lot"}), size=200)
    assert greenlane.fit(unnamed, max_error=0.03, cluster="lot").covers == "pool"


@pytest.mark.parametrize(
    "settings",
    [{}, {"by": "shop"}, {"band": "0.9-1"}, {"unit": "cluster", "cluster": "pair"}],
    ids=str,
)
def test_a_policy_for_one_pool_refuses_other_rows(scored, settings):
    line = pl.int_range(3000)
    pool, other = (
        scored(3000, seed=n).with_columns(shop=line // 2 % 2, pair=line // 2) for n in (0, 1)
    )
    policy = greenlane.fit(filled(pool, size=600, covers="pool", **settings), max_error=0.1)
    assert share(policy, pool) == share(policy, pool.reverse()) > 0.2
    assert policy.apply(pool.lazy()).collect()["decision"].equals(policy.apply(pool)["decision"])
    for rows in (other, other.lazy(), pool[:-20], pl.concat([pool, other])):
        with pytest.raises(InputError, match="is not that pool"):
            policy.apply(rows)
    with pytest.raises(InputError, match="SQL cannot tell"):
        policy.to_sql(table="t", dialect="sqlite")
    assert greenlane.monitor(policy, other).status == "ok"


def test_the_command_and_decide_refuse_other_rows_too(command, scored):
    policy = greenlane.fit(filled(scored(), size=600, max_error=0.1), max_error=0.1)
    policy.save("policy.json")
    scored().write_csv("pool.csv")
    scored(seed=1).write_csv("other.csv")
    statuses = [command(f"apply policy.json {x}.csv -o {x}2.csv").status for x in ("pool", "other")]
    assert statuses == [0, 2]
    with pytest.raises(InputError, match="sampled pool only"):
        policy.decide({"score": 0.99})


def test_aimed_rounds_can_promise_future_rows_if_they_are_independent(scored):
    pool = scored(4000).with_columns(pair=pl.int_range(4000) // 2)
    sheet = filled(pool, size=600, max_error=0.1)
    assert share(greenlane.fit(sheet, max_error=0.1, covers="future"), scored(seed=1)) > 0.5
    with pytest.raises(InputError, match="share their pair"):
        greenlane.fit(sheet, max_error=0.1, covers="future", cluster="pair")
