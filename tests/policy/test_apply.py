"""Applying to missing scores, other scales and earlier output."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit, logit

import greenlane
from greenlane import InputError


def probabilities(policy, scores):
    return policy.apply({"score": scores})["probability"].to_numpy()


def test_a_missing_score_is_reviewed(scored):
    policy = greenlane.fit(scored(), max_error=0.05)
    routed = policy.apply({"score": [None, np.nan, 0.99]})
    assert (
        routed.select("probability", "decision", "reason").rows()[:2]
        == [(None, "review", "missing score")] * 2
    )
    assert [policy.decide({"score": s}).reason for s in (None, np.nan, "")] == ["missing score"] * 3


def test_a_score_on_another_scale_is_refused_and_nothing_is_written(scored, command):
    policy = greenlane.fit(scored(), max_error=0.05)
    policy.save("policy.json")
    Path("new.csv").write_text("score\n0.99\n97\n")
    result = command("apply policy.json new.csv -o routed.csv")
    assert (result.status, Path("routed.csv").exists()) == (2, False)
    assert "line 3" in result.err
    assert "the scale is probability" in result.err
    with pytest.raises(InputError, match="scale"):
        policy.decide({"score": 97})
    assert policy.apply("new.csv", skip_invalid=True)["decision"].to_list() == ["accept", "review"]


def test_the_scale_is_stored_and_not_guessed_per_batch(scored):
    rows = scored()
    policy = greenlane.fit(rows.with_columns(score=logit(rows["score"])), scale="logit")
    first, second = probabilities(policy, [0.2, 0.8]), probabilities(policy, [0.2, 3])
    assert first[0] == second[0] == pytest.approx(expit(0.2), abs=0.06)


def test_apply_refuses_to_overwrite_its_own_output(scored):
    policy = greenlane.fit(scored())
    routed = policy.apply(scored(5))
    with pytest.raises(InputError, match=r"'probability'.*prefix"):
        policy.apply(routed)
    assert policy.apply(routed, prefix="new_")["new_probability"].equals(routed["probability"])


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("lowest", [0.0, 0.9999])
def test_a_long_table_gets_the_columns_of_its_parts(scored, lowest, missing):
    policy = greenlane.fit(scored(3000), max_error=0.05)
    score = np.random.default_rng(0).uniform(lowest, 1, 80_000)
    score[::9000] = np.nan if missing else 1
    rows = pl.DataFrame({"score": score})
    parts = pl.concat(policy.apply(part) for part in rows.iter_slices(20_000))
    assert_frame_equal(policy.apply(rows), parts)
