import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from sklearn import metrics

import greenlane

CLASSES = {"logits": "z_*", "label": "label"}


def chances(routed):
    return routed.select("^probability_.*$").to_numpy()


@pytest.mark.parametrize("method", ["auto", "temperature", "vector", "matrix", "platt", "isotonic"])
def test_each_method_improves_fresh_rows_and_survives_saving(classified, method, tmp_path):
    greenlane.fit(classified(), method=method, **CLASSES).save(tmp_path / "policy.json")
    policy, fresh = greenlane.load(tmp_path / "policy.json"), classified(seed=1)
    routed, raw = policy.apply(fresh), softmax(fresh.drop("label").to_numpy(), axis=1)
    assert metrics.log_loss(fresh["label"], chances(routed)) < 0.9 * metrics.log_loss(
        fresh["label"], raw
    )
    assert chances(routed).sum(axis=1) == pytest.approx(1)
    assert routed["probability"].to_numpy() == pytest.approx(chances(routed).max(axis=1))
    assert policy.held_out.log_loss.after < policy.held_out.log_loss.before
    one = policy.decide(fresh.row(0, named=True))
    assert (one.predicted, one.probability) == pytest.approx(
        routed.select("predicted", "probability").row(0)
    )


def test_changed_answers_are_reported_or_forbidden(classified):
    rows = classified(bias=6)
    free, kept = (greenlane.fit(rows, keep_winner=keep, **CLASSES) for keep in (False, True))
    assert free.classes.changed > 100
    assert free.classes.accuracy.after > free.classes.accuracy.before + 0.03
    winners = np.array(list("abcd"))[rows.drop("label").to_numpy().argmax(axis=1)]
    assert kept.apply(rows)["predicted"].to_list() == winners.tolist()


@pytest.mark.parametrize("settings", [{}, {"method": "matrix"}, {"keep_winner": True}])
def test_the_limit_holds_for_the_answer_finally_given(classified, settings, allowed_breaks):
    fresh, breaks, shares = classified(40_000, seed=999, bias=5), 0, []
    for seed in range(40):
        policy = greenlane.fit(
            classified(1500, seed=seed, bias=5), max_error=0.15, **CLASSES, **settings
        )
        accepted = policy.apply(fresh).filter(decision="accept")
        breaks += (accepted["predicted"] != accepted["label"]).sum() > 0.15 * accepted.height
        shares.append(accepted.height / fresh.height)
    assert breaks <= allowed_breaks(40)
    assert np.mean(shares) > (0.15 if "keep_winner" in settings else 0.55)


@pytest.mark.parametrize("kind", ["smallest", "adaptive", "per_class"])
def test_sets_cover_although_the_calibration_was_fitted_too(classified, kind):
    fresh, covered, sizes = classified(3000, seed=999, bias=3), [], []
    for seed in range(40):
        policy = greenlane.fit(
            classified(300, seed=seed, bias=3), set_coverage=0.9, set_kind=kind, **CLASSES
        )
        sets = policy.apply(fresh)["prediction_set"]
        hit = sets.list.contains(fresh["label"]).to_numpy()
        covered.append([hit.mean(), *(hit[fresh["label"] == name].mean() for name in "abcd")])
        sizes.append(sets.list.len().mean())
        assert sets.list.len().min() >= 1
    floor = 0.9 - 3 * np.std(covered, axis=0) / np.sqrt(40) - 0.01
    assert np.all((np.mean(covered, axis=0) >= floor)[: 5 if kind == "per_class" else 1])
    assert np.mean(sizes) < 2.2


def test_the_audit_by_class_agrees_with_scikit_learn(classified):
    rows = classified()
    p = softmax(rows.drop("label").to_numpy(), axis=1)
    said = np.where(p.max(axis=1) >= 0.9, np.array(list("abcd"))[p.argmax(axis=1)], "abstained")
    report = greenlane.audit(rows, threshold=0.9, **CLASSES).classes
    expected = metrics.precision_recall_fscore_support(
        rows["label"], said, labels=list("abcd"), average=None
    )
    found = [(c.precision, c.recall, c.f1, c.support) for c in report.per_class.values()]
    assert pytest.approx(np.array(expected)) == np.array(found).T
    assert report.abstained_share == pytest.approx(np.mean(said == "abstained"))
    assert report.log_loss == pytest.approx(metrics.log_loss(rows["label"], p))
    worst = report.confusions[0]
    assert worst.rows == np.sum(
        (rows["label"].to_numpy() == worst.label) & (said == worst.predicted)
    )


def test_classes_that_the_model_lacks_count_against_it(classified):
    rows = classified(4000).with_columns(
        label=pl.when(pl.int_range(pl.len()) % 5 == 0).then(pl.lit("new")).otherwise("label")
    )
    report = greenlane.audit(rows, **CLASSES).classes
    assert report.unknown == 800
    assert report.overall.precision_with_unknown == pytest.approx(0.8 * report.overall.precision)
    policy = greenlane.fit(rows, max_error=0.1, **CLASSES)
    routed = policy.apply(rows)
    assert not policy.verdict.proved
    assert routed["probability"].mean() == pytest.approx(
        (routed["predicted"] == routed["label"]).mean(), abs=0.02
    )


def test_an_array_and_a_single_column_are_classes_too(classified, scored):
    rows = classified()
    logits, label = rows.drop("label").to_numpy(), np.searchsorted(list("abcd"), rows["label"])
    routed = greenlane.fit({"p": softmax(logits, axis=1), "y": label}, probs="p", label="y").apply(
        {"p": softmax(logits, axis=1)}
    )
    assert chances(routed) == pytest.approx(
        chances(greenlane.fit(rows, **CLASSES).apply(rows)), abs=1e-6
    )
    binary = scored(mean=0, stretch=2)
    for labels, names in (
        (binary["correct"], ("false", "true")),
        (np.where(binary["correct"], "spam", "ham"), ("ham", "spam")),
    ):
        policy = greenlane.fit({"p_spam": binary["score"], "label": labels}, probs="p_spam")
        answer = policy.decide({"p_spam": 0.1})
        assert (policy.classes.names, answer.predicted) == (names, names[0])
        assert answer.probability == pytest.approx(0.75, abs=0.04)


def test_segments_clusters_weights_and_missing_cells(classified):
    parts = [
        classified(stretch=stretch, seed=stretch).with_columns(kind=stretch) for stretch in (1, 4)
    ]
    rows = pl.concat(parts).with_columns(
        doc=pl.int_range(pl.len()) // 2, w=1 + pl.int_range(pl.len()) % 2
    )
    policy = greenlane.fit(
        rows, by="kind", cluster="doc", weight="w", max_error=0.15, set_coverage=0.9, **CLASSES
    )
    new = {
        "z_a": [6, 6, 6, None],
        "z_b": [0] * 4,
        "z_c": [0] * 4,
        "z_d": [0] * 4,
        "kind": [1, 4, 9, 1],
        "doc": range(4),
    }
    routed = policy.apply(new)
    assert routed["probability"][0] > 0.95 > 0.75 > routed["probability"][1]
    assert routed["reason"][2:].to_list() == ["unseen segment", "missing score"]
    assert routed["score_type"].to_list() == ["calibrated", "calibrated", "raw", "raw"]
    assert routed["prediction_set"].list.len()[2:].to_list() == [4, 4]
    assert routed["predicted"][3] is None


def test_bad_class_input_is_named():
    with pytest.raises(greenlane.InputError, match="row 2, column 'p_b'"):
        greenlane.audit({"p_a": [0.5, 0.1], "p_b": [0.5, 90], "label": ["a", "b"]}, probs="p_*")
    with pytest.raises(
        greenlane.InputError, match="No label in column 'label' is one of the classes"
    ):
        greenlane.audit({"p_a": [0.5], "p_b": [0.5], "label": [0]}, probs="p_*")
    with pytest.raises(greenlane.InputError, match="limit is 20,000"):
        greenlane.audit({"z": np.zeros((2, 20_001)), "label": [0, 1]}, logits="z")
    with pytest.raises(greenlane.InputError, match="count from 1"):
        greenlane.audit({"z": np.eye(2), "label": [1, 2]}, logits="z")


def test_a_class_that_is_new_at_apply_is_refused(classified):
    with pytest.raises(greenlane.InputError, match="'z_e'"):
        greenlane.fit(classified(), **CLASSES).apply(classified(5, names="abcde"))


def test_probabilities_that_no_longer_add_up_are_not_scaled_into_confidence(scored):
    rows = scored(mean=0).select(
        p_a="score",
        p_b=1 - pl.col("score"),
        label=pl.col("correct").replace_strict({True: "a", False: "b"}),
    )
    policy, new = greenlane.fit(rows, probs="p_*", max_error=0.2), {"p_a": [0.02], "p_b": [0.0001]}
    with pytest.raises(greenlane.InputError, match="add up to 1"):
        policy.apply(new)
    assert policy.apply(new, skip_invalid=True)["decision"][0] == "review"
