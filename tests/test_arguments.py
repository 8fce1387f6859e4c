"""Every parameter of the public functions, given every wrong kind of value, on simulated rows."""

import inspect
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import greenlane
from greenlane import InputError, questions
from greenlane.sklearn import GreenlaneClassifier, evaluate

RNG = np.random.default_rng(0)
SCORE = RNG.beta(8, 1, 120).round(2)
CORRECT = RNG.random(120) < SCORE
ROWS = {"score": SCORE, "correct": CORRECT}
X, MODEL = SCORE[:, None], LogisticRegression()
POLICY = greenlane.fit(ROWS, max_error=0.3)
ANSWERS = [{"answers": {"q": {"noul": p}}} for p in SCORE.tolist()]
LABELS = {
    "questions": {"q": {"type": "boolean"}},
    "examples": [["", {"q": x}] for x in CORRECT.tolist()],
}
WRONG = [
    *(
        None,
        3,
        0.5,
        True,
        "nonsense",
        b"x",
        Path("nonsense"),
        lambda *_: None,
        [],
        ["a", "b"],
        [[0.5]],
        {"a": 1},
    ),
    *(SCORE, SCORE.tolist(), X, pd.Series(SCORE), pl.Series(SCORE), pd.DataFrame(ROWS), POLICY),
]


def classifier(X, y, groups=None, **options):
    return GreenlaneClassifier(**options).fit(X, y, groups)


def calls():
    asked, fitted = (
        questions.fit(LABELS, ANSWERS),
        classifier(X, CORRECT, estimator=MODEL, threshold=0.9),
    )
    audit = greenlane.audit(ROWS)
    POLICY.save("policy.json")
    stages = {"a": {"score": "score", "cost": 1}, "b": {"score": "score", "cost": 2}}
    both = {"data": ROWS, "correct": "correct", "max_error": 0.5}
    cascade = greenlane.cascade(**both, stages=stages, review_cost=9)
    return {
        "audit": (greenlane.audit, {"data": ROWS}),
        "fit": (greenlane.fit, {"data": ROWS, "method": "none"}),
        "cascade": (greenlane.cascade, both | {"stages": stages, "review_cost": 9}),
        "cascade.decide": (cascade.decide, {"row": {"score": 0.9}}),
        "compare": (greenlane.compare, both | {"models": {x: {"score": "score"} for x in "ab"}}),
        "plan": (greenlane.plan, {"data": ROWS}),
        "sample": (greenlane.sample, {"pool": ROWS, "size": 20}),
        "monitor": (greenlane.monitor, {"policy": POLICY, "checks": ROWS}),
        "read": (greenlane.read, {"path": ROWS}),
        "load": (greenlane.load, {"path": "policy.json"}),
        "apply": (POLICY.apply, {"data": ROWS, "spot_check": 0.1}),
        "decide": (POLICY.decide, {"row": {"score": 0.9}}),
        "save": (POLICY.save, {"path": "p.json"}),
        "to_sql": (POLICY.to_sql, {"table": "t", "dialect": "duckdb"}),
        "to_mailwoman": (POLICY.to_mailwoman, {}),
        "to_text": (audit.to_text, {}),
        "to_html": (POLICY.to_html, {}),
        "plot": (audit.plot, {"kind": "nonsense"}),
        "evaluate": (evaluate, {"estimator": MODEL, "X": X, "y": CORRECT, "cv": 2}),
        "classifier": (classifier, {"X": X, "y": CORRECT, "estimator": MODEL, "method": "none"}),
        "classifier.decide": (fitted.decide, {"X": X}),
        "questions.fit": (questions.fit, {"labels": LABELS, "answers": ANSWERS, "method": "none"}),
        "questions.audit": (
            questions.audit,
            {"labels": LABELS, "answers": ANSWERS, "policy": asked},
        ),
        "questions.apply": (questions.apply, {"policy": asked, "result": ANSWERS[0]}),
        "questions.load": (questions.load, {"path": "q.json"}),
        "questions.to_vegaml": (questions.to_vegaml, {"policy": asked}),
        "wrap": (asked.wrap, {"decide": len}),
    }


def test_a_wrong_value_raises_nothing_but_an_input_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    escaped = []
    for title, (function, usual) in calls().items():
        names = [*inspect.signature(function).parameters]
        names += [*greenlane.Roles.__annotations__] * ("roles" in names)
        names += [*GreenlaneClassifier().get_params()] * ("options" in names)
        for name in (name for name in names if name not in ("roles", "options")):
            for value in WRONG:
                try:
                    with suppress(InputError):
                        function(**usual | {name: value})
                except Exception as error:
                    escaped.append(f"{title}({name}={repr(value)[:14]!r}): {error!r:.110}")
    assert not escaped, "\n".join(escaped)


def test_the_remedies_work():
    with pytest.raises(InputError, match=r'Put the values in the table.*`score="x"`'):
        greenlane.audit(ROWS, score=SCORE)
    assert greenlane.audit({"x": SCORE, "correct": CORRECT}, score="x").rows == 120
    with pytest.raises(InputError, match=r'{"score": scores, "correct": correct}'):
        greenlane.fit(SCORE, CORRECT)
    with pytest.raises(InputError, match=r'{"score": scores'):
        POLICY.apply(SCORE)
    assert len(POLICY.apply({"score": SCORE})) == 120
    with pytest.raises(InputError, match="True or False"):
        greenlane.fit(ROWS, all_checked="no")


def test_an_unknown_keyword_is_a_type_error_too():
    with pytest.raises(TypeError, match="Use 'max_error'") as caught:
        greenlane.fit(ROWS, max_errors=0.1)
    assert isinstance(caught.value, InputError)


def test_names_may_come_in_any_collection():
    frame = pd.DataFrame(ROWS | {"team": np.arange(120) % 2})
    for by in (frame.columns[2:], {"team"}, np.array(["team"]), {"team": 1}.keys()):
        assert len(greenlane.audit(frame, by=by).segments) == 2
