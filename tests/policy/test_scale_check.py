"""A batch on another scale than the policy's is refused, and an honest one is not."""

from functools import cache
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit, softmax

import greenlane
from greenlane import InputError
from greenlane.arguments import settled
from greenlane.io.files import file_parts, streams
from greenlane.options import ApplyOptions
from greenlane.policy.streaming import apply_to_file

SCALES = {
    "probability": lambda p: p,
    "percent": lambda p: (100 * p).round(2),
    "logit": logit,
    "logprob": np.log,
    "raw": lambda p: (850 * p).round(),
}


def chances(rows, seed, event=False):
    return expit(np.random.default_rng(seed).normal(-1 if event else 3, 1.8, rows))


@cache
def fitted(scale, event=False):
    p = chances(4000, 0, event)
    truth = np.random.default_rng(1).random(len(p)) < p
    role = {"outcome" if event else "correct": "truth"}
    rows = {"s": SCALES[scale](p), "truth": truth}
    return greenlane.fit(rows, score="s", scale=scale, max_error=0.1 if event else 0.03, **role)


# Left out: scales with no range of their own, and log-odds beside the log of a small risk.
PAIRS = [
    (own, other, event)
    for own, other in permutations(SCALES, 2)
    for event in (False, True)
    if other != "raw"
    and (own, other, event) != ("logit", "logprob", True)
    and (own, other) not in (("raw", "logit"), ("percent", "logit"))
]


@pytest.mark.parametrize("skip_invalid", [False, True])
@pytest.mark.parametrize(("own", "other", "event"), PAIRS)
def test_another_scale_gets_a_question(own, other, event, skip_invalid):
    batch = pl.DataFrame({"s": SCALES[other](chances(300, 2, event))})
    for data in (batch, batch.cast(pl.String), batch.lazy()):
        with pytest.raises(InputError, match=f"policy's scale is {own}"):
            fitted(own, event).apply(data, skip_invalid=skip_invalid)


@pytest.mark.parametrize("event", [False, True])
@pytest.mark.parametrize("scale", SCALES)
def test_honest_batches_of_any_size_pass(scale, event):
    policy, scores = fitted(scale, event), SCALES[scale](chances(3000, 3, event))
    wanted = policy.apply({"s": scores})["decision"]
    for size in (1, 2, 3, 5, 10, 100):
        for start in range(0, min(60 * size, 3000), size):
            got = policy.apply({"s": scores[start : start + size]})["decision"]
            assert list(got) == list(wanted[start : start + size])
    accepted = scores[np.array(wanted) == "accept"]
    assert set(policy.apply({"s": accepted})["decision"]) == {"accept"}


def test_three_rows_can_show_the_scale():
    for policy, scores in [
        (fitted("percent", True), [0.1, 0.3, 0.45]),
        (fitted("logit"), [35, 50, 99]),
        (fitted("probability"), [1, 50, 99]),
    ]:
        with pytest.raises(InputError, match="looks like"):
            policy.apply({"s": scores}, skip_invalid=True)


def test_zeros_blanks_and_a_stray_cell_do_not_hide_fractions():
    scores = [*chances(100, 4), *[0.0] * 200, None, -1.0, 7.0]
    with pytest.raises(InputError, match="Multiply them by 100"):
        fitted("percent", True).apply({"s": scores}, skip_invalid=True)


def test_a_mark_for_no_score_is_not_a_scale():
    routed = fitted("probability").apply({"s": [-1.0] * 60 + [0.99] * 40}, skip_invalid=True)
    assert list(routed["decision"]) == ["review"] * 60 + ["accept"] * 40


def test_stating_the_scale_or_a_sign_answers_the_question():
    policy, low = fitted("percent", True), np.linspace(0.5, 0.9, 50).round(2)
    for routed in (
        policy.apply(pl.DataFrame({"s": low}), scale="percent"),
        policy.apply(pl.LazyFrame({"s": low}), scale="percent").collect(),
        policy.apply(pl.DataFrame({"s": [f"{x}%" for x in low]})),
    ):
        assert set(routed["decision"]) == {"accept"}
    with pytest.raises(InputError, match="not the policy's"):
        policy.apply({"s": low}, scale="probability")


def test_checks_are_asked_about_unless_apply_wrote_them():
    policy = fitted("percent", True)
    rows = pl.DataFrame({"s": np.linspace(0.5, 0.9, 200), "truth": False})
    for task in (
        lambda data, **more: greenlane.monitor(policy, data, **more).overall.checks,
        lambda data, **more: greenlane.audit(data, policy=policy, **more).rows,
    ):
        with pytest.raises(InputError, match="looks like fractions"):
            task(rows)
        assert task(rows, scale="percent") == task(policy.apply(rows, scale="percent")) == 200


def test_a_streamed_file_or_a_lazy_frame_is_judged_as_a_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "LARGE_ROWS", 0)
    monkeypatch.setattr(file_parts, "PART_ROWS", 5000)
    policy, risk = fitted("percent", True), np.sort(chances(600_000, 5, True))
    assert risk[10_000] < 0.01

    def run(scores):
        pl.DataFrame({"s": scores}).write_parquet(source := tmp_path / "new.parquet")
        return apply_to_file(
            policy.router, source, settled({}, ApplyOptions), str(tmp_path / "out.parquet"), []
        )

    with pytest.raises(InputError, match="looks like fractions"):
        run(risk)
    assert not (tmp_path / "out.parquet").exists()
    lazy = policy.apply(pl.LazyFrame({"s": 100 * risk})).collect()
    assert run(100 * risk).counts["decision"]["accept"] == (lazy["decision"] == "accept").sum() > 0


@pytest.mark.parametrize("large_rows", [0, 10**6], ids=["streamed", "whole"])
def test_one_file_among_several(tmp_path, monkeypatch, large_rows):
    monkeypatch.setattr(streams, "LARGE_ROWS", large_rows)
    policy, risk = fitted("percent", True), 100 * chances(3000, 6, True)

    def run(*parts):
        for number, scores in enumerate(parts):
            pl.DataFrame({"s": scores}).write_parquet(tmp_path / f"{number}.parquet")
        files = [tmp_path / f"{number}.parquet" for number in range(len(parts))]
        return apply_to_file(
            policy.router, files, settled({}, ApplyOptions), str(tmp_path / "out.parquet"), []
        )

    for parts in [(risk, risk[:20] / 100, risk), (risk[risk > 1], risk / 100)]:
        with pytest.raises(InputError, match=r"1\.parquet, row 1 on, .* looks like fractions"):
            run(*parts)
    assert run(risk[risk < 1], risk[risk >= 1]).rows == 3000


@pytest.mark.parametrize("classes", [1, 4])
def test_probabilities_or_percents_in_place_of_the_logits_of_classes(classes):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 3, (2000, classes))
    full = z if classes > 1 else np.c_[np.zeros(len(z)), z]
    label, p = (full + rng.gumbel(size=full.shape)).argmax(axis=1), softmax(full, axis=1)
    policy = greenlane.fit({"z": z, "label": label}, logits="z", max_error=0.1)
    assert "accept" in list(policy.apply({"z": z[:50]})["decision"])
    for wrong in (p[:50, -classes:], 100 * p[:50, -classes:]):
        with pytest.raises(InputError, match="reads logits"):
            policy.apply({"z": wrong})
        checks = {"z": wrong, "label": label[:50]}
        assert greenlane.audit(checks, policy=policy, scale="logit").rows == 50
    policy = greenlane.fit({"p": p, "label": label}, probs="p", max_error=0.1)
    with pytest.raises(InputError, match="reads probabilities"):
        policy.apply({"p": 100 * p[:50]}, skip_invalid=True)
