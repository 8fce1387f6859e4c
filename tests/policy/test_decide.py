"""`decide` has a way of its own for ordinary rows, which must give what `apply` gives."""

import numpy as np
import pytest
from scipy.special import softmax

import greenlane
from greenlane.tasks.deciding import Decider

NAMES = ["a", "b", "c", "d"]
FORMS = {
    "columns": ({"probs": "p_*"}, lambda z: {f"p_{n}": p for n, p in named(softmax(z)).items()}),
    "rounded": ({"probs": "p"}, lambda z: {"p": softmax(z).round(2).tolist()}),
    "logits": ({"logits": "z"}, lambda z: {"z": z.tolist()}),
    "float32": ({"logits": "z"}, lambda z: {"z": z.astype(np.float32)}),
    "by name": ({"probs": "p"}, lambda z: {"p": named(softmax(z))}),
}
SETTINGS = [
    {"max_error": 0.1},
    {"method": "none", "threshold": 0.9},
    {"method": "temperature", "by": "shop", "max_error": 0.15, "min_precision": 0.3},
    {"method": "vector", "by": "shop", "set_coverage": 0.9},
    {"method": "matrix", "set_coverage": 0.9, "set_kind": "adaptive"},
    {"method": "isotonic", "set_coverage": 0.8, "set_kind": "per_class"},
    {"method": "platt"},
]


def named(values):
    return dict(zip(NAMES, values.tolist(), strict=True))


def classified_rows(form, count=1500):
    rng = np.random.default_rng(0)
    label = rng.integers(4, size=count)
    logits = 2 * rng.normal(size=(count, 4)) + 4 * np.eye(4)[label] + [1, 0, 0, -1]
    truth = np.array(NAMES)[label] if form in ("columns", "by name") else label
    return [
        FORMS[form][1](z) | {"label": y, "shop": f"s{at % 3}"}
        for at, (z, y) in enumerate(zip(logits, truth.tolist(), strict=True))
    ]


@pytest.fixture
def long_ways(monkeypatch):
    rows, original = [], Decider._decide_as_table

    def counted(self, row, size):
        rows.append(row)
        return original(self, row, size)

    monkeypatch.setattr(Decider, "_decide_as_table", counted)
    return rows


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda x: x.get("method", "auto"))
@pytest.mark.parametrize("form", FORMS)
def test_a_row_of_classes_is_decided_as_in_a_table(form, settings, long_ways):
    rows = classified_rows(form)
    policy = greenlane.fit(rows, label="label", **FORMS[form][0], **settings)
    for row, expected in zip(rows[:400], policy.apply(rows[:400]).to_dicts(), strict=True):
        found = policy.decide(row)
        for name in ("predicted", "score_type", "decision", "reason", "prediction_set"):
            assert getattr(found, name) == expected.get(name)
        assert found.probability == pytest.approx(expected["probability"], abs=1e-5)
        chances = {name: expected[f"probability_{name}"] for name in found.probabilities}
        assert found.probabilities == pytest.approx(chances, abs=1e-6)
    assert len(long_ways) < 40


@pytest.mark.parametrize("cell", [float("nan"), None, -0.5, 1.5, 0.0, "0.7", float("inf"), 10**400])
def test_an_odd_cell_is_treated_as_in_a_table(cell):
    rows = classified_rows("columns")
    policy = greenlane.fit(rows, probs="p_*", max_error=0.1)
    row = {"p_a": 0.1, "p_b": cell, "p_c": 0.1, "p_d": 0.1}

    def outcome(answer):
        try:
            return answer()
        except greenlane.InputError:
            return "refused"

    expected = outcome(lambda: policy.apply([row])["reason"][0])
    assert outcome(lambda: policy.decide(row).reason) == expected


def test_a_new_class_is_refused_after_rows_without_it():
    rows = classified_rows("columns")
    policy = greenlane.fit(rows, probs="p_*", max_error=0.1)
    assert policy.decide(rows[0]).predicted in NAMES
    for _ in range(2):
        with pytest.raises(greenlane.InputError, match="p_e"):
            policy.decide(rows[0] | {"p_e": 0.0})


@pytest.mark.parametrize("key", ["model_id", "Model_ID"])
def test_another_model_is_refused_and_its_own_takes_the_short_way(scored, key, long_ways):
    policy = greenlane.fit(scored(2000), max_error=0.05, model_id="7")
    for own in ("7", 7, None):
        assert policy.decide({"score": 0.999, key: own}).decision == "accept"
    assert bool(long_ways) == (key != "model_id")
    with pytest.raises(greenlane.InputError, match="fitted for model '7'"):
        policy.decide({"score": 0.999, key: "8"})


@pytest.mark.parametrize(("row", "said"), [({}, "takes a row"), ({"score": 7.0}, "review the row")])
def test_a_bad_row_gets_a_remedy_that_decide_allows(scored, row, said):
    with pytest.raises(greenlane.InputError, match=said):
        greenlane.fit(scored(500)).decide(row)
