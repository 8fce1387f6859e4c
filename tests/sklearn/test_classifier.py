import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils import estimator_checks

import greenlane
from greenlane import InputError
from greenlane.sklearn import GreenlaneClassifier, evaluate
from greenlane.sklearn.per_class import compete

ALL_X, CODES = make_classification(
    8000, n_features=14, n_informative=4, n_redundant=10, n_classes=3, class_sep=1.5,
    n_clusters_per_class=1, random_state=0,
)  # fmt: skip
ALL_Y = np.array(["bills", "news", "work"])[CODES]
X, y, NEW_X, NEW_Y = ALL_X[:2000], ALL_Y[:2000], ALL_X[2000:], ALL_Y[2000:]


class Spy(GaussianNB):
    """Refuses to score a row whose first feature, an id, it met in training."""

    def fit(self, X, y, sample_weight=None):
        self.ids_, self.weight_ = X[:, 0], sample_weight
        return super().fit(X[:, 1:], y)

    def predict_proba(self, X):
        assert not np.isin(X[:, 0], self.ids_).any()
        return super().predict_proba(X[:, 1:])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("settings", [{}, {"per_class": True, "max_error": 0.1, "cv": 2}])
def test_passes_the_estimator_checks(settings):
    estimator_checks.check_estimator(GreenlaneClassifier(**settings))


def test_calibration_lowers_log_loss_on_new_rows():
    model = GreenlaneClassifier(GaussianNB()).fit(X, y)
    raw = log_loss(NEW_Y, GaussianNB().fit(X, y).predict_proba(NEW_X))
    assert log_loss(NEW_Y, model.predict_proba(NEW_X)) < 0.8 * raw
    assert model.estimator_.class_count_.sum() == 2000
    assert set(model.decide(NEW_X)["score_type"]) == {"calibrated"}


@pytest.mark.parametrize("per_class", [False, True])
def test_the_promise_is_proved_on_rows_the_served_model_never_saw(per_class):
    ids = np.arange(8000.0)[:, None]
    model = GreenlaneClassifier(Spy(), max_error="8%", per_class=per_class)
    model.fit(np.c_[ids, ALL_X][:2000], y)
    served = model.estimator_.estimators[0] if per_class else model.estimator_
    assert (len(served.ids_), model.policy_.labels) == (1400, 600)
    table = model.decide(np.c_[ids, ALL_X][2000:])
    accepted = (table["decision"] == "accept").to_numpy()
    assert accepted.mean() > 0.5
    assert np.mean(table["predicted"].to_numpy()[accepted] != NEW_Y[accepted]) <= 0.08


def test_sets_cover_and_hold_the_original_labels():
    model = GreenlaneClassifier(GaussianNB(), set_coverage=0.95).fit(X, CODES[:2000] * 10)
    member = model.predict_set(NEW_X)
    assert member[np.arange(6000), CODES[2000:]].mean() == pytest.approx(0.95, abs=0.03)
    sets = model.decide(NEW_X[:50])["prediction_set"].to_list()
    assert list(map(sorted, sets)) == [(np.flatnonzero(row) * 10).tolist() for row in member[:50]]


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_a_frozen_classifier_is_kept_and_unknown_classes_count_as_wrong(wrap):
    fitted = LogisticRegression().fit(NEW_X[NEW_Y != "work"], NEW_Y[NEW_Y != "work"])
    model = GreenlaneClassifier(wrap(FrozenEstimator(fitted))).fit(X, y)
    assert np.array_equal(model.estimator_.predict_proba(X), fitted.predict_proba(X))
    assert (model.policy_.labels, model.classes_.tolist()) == (2000, ["bills", "news"])
    said = model.decide(NEW_X)["probability"].mean()
    assert said == pytest.approx(model.score(NEW_X, NEW_Y), abs=0.03)


@pytest.mark.parametrize("classes", [2, 3])
def test_margins_become_probabilities(classes):
    old, new = CODES[:2000] < classes, CODES[2000:] < classes
    model = GreenlaneClassifier(LinearSVC()).fit(X[old], y[old])
    said = model.predict_proba(NEW_X[new]).max(axis=1).mean()
    assert said == pytest.approx(model.score(NEW_X[new], NEW_Y[new]), abs=0.02)


@pytest.mark.parametrize("settings", [{}, {"max_error": 0.2}, {"per_class": True}])
def test_no_split_parts_a_group(settings):
    groups = np.arange(2000) // 4
    GreenlaneClassifier(Spy(), **settings).fit(np.c_[groups, X], y, [f"t{g}" for g in groups])


def test_a_limit_proved_on_groups_reviews_larger_ones():
    model = GreenlaneClassifier(max_error=0.2).fit(X, y, groups=np.arange(2000) // 2)
    with pytest.raises(InputError, match="groups of up to 2 rows"):
        model.decide(NEW_X)
    assert "accept" in model.decide(NEW_X[:20], range(20))["decision"]
    assert set(model.decide(NEW_X[:20], [7] * 20)["decision"]) == {"review"}


def test_weights_reach_the_last_step_and_the_calibration():
    weight = np.where(y == "work", 9.0, 1.0)
    rows = np.c_[np.arange(2000), X]
    model = GreenlaneClassifier(
        make_pipeline(StandardScaler(with_std=False, with_mean=False), Spy())
    )
    assert np.array_equal(model.fit(rows, y, sample_weight=weight).estimator_[-1].weight_, weight)
    plain, weighted = (
        GreenlaneClassifier(KNeighborsClassifier()).fit(X, y, sample_weight=each)
        for each in (None, weight)
    )
    assert (
        weighted.predict_proba(NEW_X)[:, 2].mean() > plain.predict_proba(NEW_X)[:, 2].mean() + 0.03
    )
    assert "takes no sample_weight" in " ".join(weighted.policy_.notes)


def test_groups_and_weights_arrive_with_routing_on_and_reach_an_inner_search():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    params = {"groups": np.arange(2000) // 4, "sample_weight": 1 + CODES[:2000]}
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            GreenlaneClassifier(search, cv=2), X, y, cv=GroupKFold(2), params=params,
            scoring=lambda model, X, y: model.score(X, y), return_estimator=True,
        )  # fmt: skip
    columns = found["estimator"][0].policy_.columns
    assert (columns.cluster, columns.weight) == (("cluster",), "weight")


def test_frames_sparse_matrices_and_text():
    frame = pd.DataFrame(X, index=np.arange(2000) + 7).add_prefix("x")
    model = GreenlaneClassifier(threshold=0.9).fit(frame, pd.Series(y, dtype="category"))
    table = model.decide(frame)
    assert table.index.equals(frame.index)
    assert model.feature_names_in_[0] == "x0"
    assert np.array_equal(table["decision"] == "accept", table["probability"] >= 0.9)
    from_sparse = GreenlaneClassifier().fit(sparse.coo_array(X), y).predict_proba(X)
    assert from_sparse == pytest.approx(model.predict_proba(frame), abs=0.01)
    texts = [f"about {label} number{i % 7}" for i, label in enumerate(y[:90])]
    words = GreenlaneClassifier(make_pipeline(TfidfVectorizer(), LinearSVC())).fit(texts, y[:90])
    assert words.predict(["news", "work"]).tolist() == ["news", "work"]


@pytest.mark.parametrize("estimator", [GaussianNB(), LinearSVC()])
@pytest.mark.parametrize("settings", [{}, {"holdout": 0.9}, {"per_class": True}])
def test_classes_too_rare_for_the_folds(estimator, settings):
    labels = np.array(["A", "a", "a", *y[3:200]])  # Names that differ only in case.
    model = GreenlaneClassifier(estimator, **settings).fit(X[:200], labels)
    assert model.predict_proba(NEW_X).sum(axis=1) == pytest.approx(1)
    assert model.classes_.tolist() == ["A", "a", "bills", "news", "work"]
    assert model.score(NEW_X, NEW_Y) > 0.5


def test_few_labels_stay_raw():
    model = GreenlaneClassifier().fit(X[:8], y[:8])
    assert set(model.decide(X[:3])["score_type"]) == {"raw"}
    assert model.predict_proba(X) == pytest.approx(model.estimator_.predict_proba(X))


def test_pickles_clones_and_saves_a_policy_that_works_alone(tmp_path):
    model = GreenlaneClassifier(GaussianNB(), max_error=0.1).fit(X, y)
    table = model.decide(NEW_X)
    assert pickle.loads(pickle.dumps(model)).decide(NEW_X).equals(table)
    assert clone(model).fit(X, y).decide(NEW_X).equals(table)
    model.policy_.save(tmp_path / "policy.json")
    raw = model.estimator_.predict_proba(NEW_X)
    rows = {f"p_{name}": raw[:, place] for place, name in enumerate(model.classes_)}
    alone = greenlane.load(tmp_path / "policy.json").apply(rows)
    assert alone["decision"].to_list() == table["decision"].to_list()


def test_a_splitter_that_leaves_rows_unscored():
    assert GreenlaneClassifier(cv=TimeSeriesSplit(3)).fit(X, y).policy_.labels == 1500


def test_a_raw_score_is_never_compared_with_a_calibrated_one():
    raw = np.array([[0.5, 0.1, 0.6], [0.9, 0.1, 0.7], [0.6, 0.5, 0.1]])
    mapped = np.array([[0.95, 0.1, 0.6], [0.4, 0.1, 0.7], [0.3, 0.8, 0.1]])
    answers = compete(raw, mapped, np.array([True, True, False]))
    assert answers.predicted.tolist() == answers.probabilities.argmax(axis=1).tolist() == [2, 0, 1]
    assert answers.chance.tolist() == [0.6, 0.4, 0.8]
    assert answers.calibrated.tolist() == [False, True, True]


def test_per_class_calibrates_only_classes_with_enough_on_both_sides():
    rows = np.r_[np.flatnonzero(y != "work")[:400], np.flatnonzero(y == "work")[:19]]
    model = GreenlaneClassifier(GaussianNB(), per_class=True, threshold=0.5).fit(X[rows], y[rows])
    table = model.decide(NEW_X)
    rare = table.filter(predicted="work")
    assert (set(rare["score_type"]), set(rare["decision"])) == ({"raw"}, {"review"})
    assert set(table.filter(predicted="news")["score_type"]) == {"calibrated"}
    model.set_params(min_per_side=19).fit(X[rows], y[rows])
    assert set(model.decide(NEW_X)["score_type"]) == {"calibrated"}


@pytest.mark.parametrize(
    ("settings", "params", "message"),
    [
        ({"max_error": 90}, {}, "max_error=90"),
        ({"max_error": 0.1, "cv": 3}, {}, "`max_error` cannot be used with `cv`"),
        ({"per_class": True, "set_coverage": 0.9}, {}, "`set_coverage` cannot be used"),
        ({"per_class": True, "method": "matrix"}, {}, "method=matrix"),
        (
            {"estimator": FrozenEstimator(GaussianNB().fit(X, y)), "holdout": 0.5},
            {},
            "already fitted",
        ),
        ({"estimator": FrozenEstimator(GaussianNB().fit(X, y))}, {"tag": 1}, "Drop `tag`"),
        ({"estimator": LinearRegression()}, {}, "neither predict_proba"),
        ({"estimator": SVC(decision_function_shape="ovo")}, {}, "one score per class"),
        ({"estimator": SVC(kernel="precomputed")}, {}, "precomputed"),
        ({"cv": []}, {}, "holds out no row"),
        ({"cv": [(range(50), range(50, 99))]}, {"groups": np.arange(99) % 9}, "both sides"),
        ({"cv": "many"}, {}, "cv=many"),
        ({}, {"groups": [1] * 99}, "1 group"),
        ({}, {"groups": [1, 2]}, "2 values for 99 rows"),
        ({}, {"groups": [None, *range(98)]}, "blank at position 0"),
        ({}, {"sample_weight": -np.ones(99)}, "never negative"),
    ],
)
def test_refusals(settings, params, message):
    with pytest.raises(InputError, match=message):
        GreenlaneClassifier(**settings).fit(X[:99], y[:99], **params)


def test_row_folds_are_flattered_by_a_thread_id_and_evaluate_is_not():
    rng = np.random.default_rng(4)
    thread = np.repeat(np.arange(150), 6)
    hint = rng.integers(0, 2, 150)
    folder = (rng.random(150) < expit(1.7 * hint - 0.85))[thread]  # The hint is right 70%.
    features = np.c_[thread, hint[thread]]
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression(C=10))
    assert evaluate(model, features, folder).accuracy > 0.97
    honest = evaluate(model, features, folder, groups=thread)
    best = np.mean(folder == hint[thread])
    assert honest.raw.accuracy == pytest.approx(best, abs=0.02)
    assert honest.accuracy < best + 0.02 < 0.8
    assert not hasattr(model[-1], "coef_")


def test_evaluate_counts_rows_of_unseen_classes_and_compares_calibration():
    labels, groups = np.array(["rare"] * 4 + y[4:].tolist()), np.arange(2000) // 4
    report = evaluate(GaussianNB(), X, labels, groups=groups, threshold=0.9)
    assert isinstance(report, greenlane.Audit)
    assert (report.rows, report.classes.unknown, report.raw.classes.unknown) == (2000, 4, 4)
    assert report.classes.overall.accepted == report.sweep[0].accepted
    assert report.brier < report.raw.brier
    assert report.to_dict()["raw"]["rows"] == 2000
    assert "5 folds of whole groups" in str(report)


@pytest.mark.parametrize("per_class", [False, True])
def test_evaluate_reports_the_decisions_of_a_rule_but_proves_nothing(per_class):
    last = GreenlaneClassifier(GaussianNB(), max_error=0.1, per_class=per_class)
    weight = np.r_[np.zeros(10), np.ones(1990)]
    report = evaluate(make_pipeline(StandardScaler(), last), X, y, cv=2, sample_weight=weight)
    assert report.rows == 1990
    assert report.policy.accepted == report.classes.overall.accepted > 500
    assert report.policy.error_rate < 0.1
    assert not report.proved
    assert "The policy accepts" in str(report)


@pytest.mark.parametrize("promise", [{}, {"max_error": 0.1}, {"set_coverage": 0.9}])
def test_a_fitted_classifier_is_trained_afresh(promise):
    fresh = RandomForestClassifier(5, random_state=0)
    models = [
        GreenlaneClassifier(each, **promise).fit(X, y) for each in (clone(fresh).fit(X, y), fresh)
    ]
    assert models[0].policy_ == models[1].policy_


class Tagged(GaussianNB):
    """Checks that a parameter with a value per row arrives with the rows that it belongs to."""

    def fit(self, X, y, sample_weight=None, first=None, note=None):
        assert first is None or np.array_equal(first, X[:, 0])
        self.given_ = (sample_weight is not None, first is not None, note)
        return super().fit(X, y)


@pytest.mark.parametrize("settings", [{}, {"max_error": 0.2}, {"per_class": True}])
def test_fit_parameters_are_split_with_their_rows(settings):
    model = GreenlaneClassifier(Tagged(), **settings).fit(X, y, first=X[:, 0].tolist(), note="n")
    served = model.estimator_.estimators[0] if model.per_class else model.estimator_
    assert served.given_ == (False, True, "n")


def test_fit_parameters_reach_steps_validation_sets_and_evaluate():
    model = GreenlaneClassifier(make_pipeline(Tagged())).fit(X, y, tagged__first=X[:, 0])
    assert model.estimator_[-1].given_ == (False, True, None)
    booster = HistGradientBoostingClassifier(early_stopping=True, max_iter=2)
    model = GreenlaneClassifier(booster, cv=2).fit(X, y, X_val=NEW_X[:50], y_val=NEW_Y[:50])
    assert len(model.estimator_.validation_score_) == 3
    assert evaluate(Tagged(), X, y, cv=2, params={"first": X[:, 0]}).rows == 2000
    with pytest.raises(AssertionError):
        evaluate(Tagged(), X, y, cv=2, params={"first": X[:, 1]})


def test_routing_follows_requests_and_aliases():
    weight = 1.0 + CODES[:2000]
    with config_context(enable_metadata_routing=True):
        inner = Tagged().set_fit_request(sample_weight=False, first="x0")
        found = cross_validate(
            GreenlaneClassifier(make_pipeline(inner), cv=2), X, y, cv=2,
            params={"sample_weight": weight, "x0": X[:, 0]},
            scoring=lambda model, X, y: model.score(X, y), return_estimator=True,
        )["estimator"][0]  # fmt: skip
        assert found.estimator_[-1].given_ == (False, True, None)
        assert found.policy_.columns.weight == "weight"
        model = GreenlaneClassifier(Tagged().set_fit_request(sample_weight=True), cv=2)
        model.set_fit_request(sample_weight=False).fit(X, y, sample_weight=weight)
        assert (model.estimator_.given_[0], model.policy_.columns.weight) == (True, None)
        with pytest.raises(UnsetMetadataPassedError):
            GreenlaneClassifier(inner).fit(X, y, note="n")


@pytest.mark.parametrize(
    "cv",
    [
        RepeatedStratifiedKFold(n_splits=3, n_repeats=4, random_state=0),
        ShuffleSplit(4, test_size=0.5, random_state=0),
    ],
)
def test_a_row_that_is_held_out_again_counts_once(cv):
    rows = np.c_[np.arange(600), X[:600]]
    distinct = len({row for _, test in cv.split(rows, y[:600]) for row in test})
    assert GreenlaneClassifier(Spy(), cv=cv).fit(rows, y[:600]).policy_.labels == distinct
    assert evaluate(Spy(), rows, y[:600], cv=cv).rows == distinct


def test_the_defaults_are_those_of_fit():
    own, declared = GreenlaneClassifier().get_params(), inspect.signature(greenlane.fit).parameters
    shared = own.keys() & declared.keys() - {"confidence_level"}
    assert {name: own[name] for name in shared} == {name: declared[name].default for name in shared}
