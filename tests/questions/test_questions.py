import copy
import json

import numpy as np
import pytest

from greenlane import InputError, questions


def test_derived_fields_follow_the_probabilities(desk, policy):
    abstained = 0
    for at in range(1000, 1100):
        result = desk.decide(at)
        before = copy.deepcopy(result)
        out = questions.apply(policy, result)
        assert result == before
        assert out["latency_ms"] == 3
        complaint, team, urgency = out["answers"].values()
        assert complaint["boolean"] == complaint["probs"]["True"]
        assert {type(each) for each in complaint["prediction_set"]} == {bool}
        assert team["choice"] == max(team["probs"], key=team["probs"].get)
        levels = list(urgency["probs"].values())
        assert urgency["score"] == np.argmax(levels)
        assert urgency["score"] in urgency["prediction_set"]
        assert urgency["expected_score"] == pytest.approx(np.dot(levels, range(4)))
        for answer in out["answers"].values():
            assert answer["calibrated"] is True
            assert answer["confidence"] == max(answer["probs"].values())
            assert answer["abstain"] or len(answer["prediction_set"]) == 1
        row = {f"p_{key}": p for key, p in result["answers"]["team"]["probs"].items()}
        assert (policy.policy("team").decide(row).decision == "review") == team["abstain"]
        abstained += team["abstain"]
    assert 5 < abstained < 60


def test_system_one_answers_keep_their_shape(policy):
    given = {
        "complaint": {"type": "noul", "noul": 0.5},
        "team": {"probabilities": {"tech": 0.99, "other": 0, "Billing": 0}, "confidence": 0.7},
        "urgency": {"type": "score", "probabilities": [0, 0, 0.4, 0.6], "score": 2.6},
    }
    complaint, team, urgency = policy.apply({"answers": given})["answers"].values()
    assert complaint["noul"] == pytest.approx(0.5, abs=0.06)
    assert complaint["abstain"] is True
    assert not {"probs", "boolean", "confidence"} & complaint.keys()
    assert list(team["probabilities"]) == ["tech", "other", "Billing"]
    assert 0 < team["probabilities"]["other"] < team["probability"] < 1
    assert (team["confidence"], team["choice"]) == (0.7, "tech")
    assert urgency["score"] == pytest.approx(np.dot(urgency["probabilities"], range(4)))


def test_new_examples_are_better_calibrated_and_covered(desk, policy):
    report = questions.audit(desk.labels(1000, 3000), desk.decide, policy=policy)
    for each in report.questions.values():
        assert each.log_loss.after < 0.8 * each.log_loss.before
        assert 0.86 < each.set_coverage < 0.94


def test_an_error_limit_holds_and_unproved_questions_abstain(desk):
    labels = desk.labels(0, 1000)
    for _, marks in labels["examples"][9:]:
        marks["urgency"] = None
    fitted = questions.fit(labels, desk.decide, max_error="8%", set_coverage=None)
    report = questions.audit(desk.labels(1000, 3000), desk.decide, policy=fitted)
    for each in report.questions.values():
        assert each.audit.policy.error_rate <= 0.08 < 0.3 < each.audit.policy.accepted_share
    assert report.skipped == {"urgency": "not calibrated"}
    answers = fitted.apply(desk.decide(2000))["answers"]
    assert (answers["urgency"]["abstain"], answers["team"]["prediction_set"]) == (True, None)


def test_thin_questions_pass_through_and_abstain_when_wrapped(desk):
    fitted = questions.fit(desk.labels(0, 9), desk.decide)
    assert fitted.uncalibrated == ("complaint", "team", "urgency")
    assert "team: Passes through uncalibrated: it needs 10 checks and has 9." in str(fitted)
    raw = desk.decide(5)["answers"]["team"]
    assert fitted.apply(desk.decide(5))["answers"]["team"] == raw | {"calibrated": False}
    assert fitted.wrap(desk.decide)("5")["answers"]["team"]["abstain"] is True


def test_wrapping_calibrates_once_and_only_the_same_questions(desk, policy):
    wrapped = policy.wrap(desk.decide)
    assert wrapped("7") == wrapped("7", desk.definitions) == policy.apply(desk.decide(7))
    with pytest.raises(InputError, match="already calibrated"):
        policy.wrap(wrapped)("7")
    with pytest.raises(InputError, match="already calibrated"):
        questions.fit(desk.labels(0, 20), wrapped)
    with pytest.raises(InputError, match="worded differently"):
        wrapped("7", {"complaint": {"type": "boolean", "instructions": "Is all well?"}})


def test_a_head_is_kept_only_where_it_wins_and_the_promise_holds(desk, tmp_path):
    def features(text):
        return desk.features[int(text)]

    questions.fit(desk.labels(0, 1000), desk.decide, features=features, max_error=0.05).save(
        tmp_path / "policy.json"
    )
    fitted = questions.load(tmp_path / "policy.json")
    assert [name for name, each in fitted.questions.items() if each.head] == ["team"]
    assert fitted.questions["team"].policy.held_out.rows == 500
    report = questions.audit(desk.labels(1000, 3000), desk.decide, policy=fitted, features=features)
    team = report.questions["team"]
    assert team.accuracy.after > team.accuracy.before + 0.1
    assert team.audit.policy.error_rate <= 0.05 < 0.9 < team.audit.policy.accepted_share
    assert all(each.set_coverage > 0.86 for each in report.questions.values())
    wrapped = fitted.wrap(desk.decide, features=features)
    said = [wrapped(at)["answers"]["team"]["choice"] == "tech" for at in range(1000, 1200)]
    assert np.mean(said == (desk.truth["team"][1000:1200] == 1)) > 0.95
    with pytest.raises(InputError, match="needs 3 `features` per text, and got none"):
        fitted.apply(desk.decide(1))
    with pytest.raises(InputError, match="has a head"):
        fitted.wrap(desk.decide)


def test_labels_that_teach_a_head_never_vouch_for_it():
    """With more features than rows a head can learn every label, here a coin toss, by heart."""
    rng = np.random.default_rng(1)
    labels = {
        "questions": {"q": {"type": "boolean"}},
        "examples": [["", {"q": bool(toss)}] for toss in rng.integers(0, 2, 200)],
    }
    saved = [{"answers": {"q": {"noul": 0.6}}}] * 200
    fitted = questions.fit(labels, saved, features=rng.normal(size=(200, 400)), max_error=0.3)
    assert not fitted.questions["q"].policy.verdict.proved


def test_the_file_round_trips_and_refuses_edits(desk, policy):
    content = policy.to_json()
    assert questions.recognises(content)
    assert json.loads(content).items() <= policy.to_dict().items()
    loaded = questions.from_json(content, "p.json")
    assert loaded.apply(desk.decide(1)) == policy.apply(desk.decide(1))
    for broken, message in [
        (content.replace(b'"set_coverage": 0.9', b'"set_coverage": 0.8', 1), "checksum"),
        (content.replace(b'"version": 2', b'"version": 3', 1), "Upgrade"),
        (content.replace(b'"vegaml"', b'"other"', 1), "checksum"),
        (content[:500], "damaged"),
        (policy.policy("team").to_json(), "policy for a table"),
    ]:
        with pytest.raises(InputError, match=message):
            questions.from_json(broken, "p.json")
    with pytest.raises(InputError, match="no stated model"):
        policy.check_model("v2")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "no probs"),
        ({"noul": 97}, "from 0 to 1"),
        ({"noul": float("nan")}, "from 0 to 1"),
        ({"noul": "likely"}, "Give numbers"),
        ({"probs": {"true": 0.2, "false": 0.2}}, "sum to 1"),
        ({"probs": {"yes": 0.5, "no": 0.5}}, "the options are"),
        ({"probs": {"true": 1.0}}, "the options are"),
    ],
)
def test_an_unreadable_answer_is_an_error_or_abstains(policy, answer, message):
    result = {"answers": {"complaint": answer}}
    with pytest.raises(InputError, match=message):
        policy.apply(result)
    out = policy.apply(result, skip_invalid=True)["answers"]["complaint"]
    assert (out["abstain"], out["calibrated"]) == (True, False)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"max_error": 90}, "max_error=90"),
        ({}, {"set_coverage": None}, "Abstaining needs"),
        ({}, {"for_vegaml": True, "max_error": 0.1}, "`max_error` cannot be used"),
        ({}, {"features": np.ones((20, 2)), "keep_winner": True}, "keep_winner"),
        ({}, {"features": np.ones((5, 2))}, "one row of numbers per text"),
        ({}, {"features": {"tema": np.ones((20, 2))}}, "'tema'"),
        ({"examples": [["a", {"team": "sales"}]]}, {}, "Example 1 labels 'team' as 'sales'"),
        ({"examples": [["a", {"tema": "tech"}]]}, {}, "label for 'tema'"),
        ({"examples": ["a"]}, {}, "Write it as"),
        ({"examples": []}, {}, "No example has a label"),
        ({"questions": {"q": {"type": "text"}}}, {}, "type 'text'"),
        ({"questions": {"q": {"type": "choice", "criteria": ["a", "A"]}}}, {}, "more than case"),
    ],
)
def test_bad_input_is_refused_before_the_model_is_asked(desk, change, settings, message):
    with pytest.raises(InputError, match=message):
        questions.fit(desk.labels(0, 20) | change, lambda *_: pytest.fail("asked"), **settings)


def test_saved_results_must_line_up_with_the_examples(desk):
    saved = [desk.decide(at) | {"text": str(at)} for at in range(20)]
    with pytest.raises(InputError, match="19 saved results for 20 examples"):
        questions.fit(desk.labels(0, 20), saved[1:])
    with pytest.raises(InputError, match="same order"):
        questions.fit(desk.labels(0, 20), saved[::-1])
