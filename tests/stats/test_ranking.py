import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from greenlane.stats.ranking import RankingModel, learn_ranking


def learn(z, wrong, columns, *, weight=None, fold=None, anchored=True):
    fold = np.arange(len(z)) % 5 if fold is None else fold
    return learn_ranking(z, wrong, columns, weight=weight, fold=fold, anchored=anchored)


def is_finite(model):
    tables = [model.knots, model.values]
    tables += [
        part for term in (*model.categories.values(), *model.numbers.values()) for part in term
    ]
    return np.isfinite(np.hstack(tables)).all()


def tagged(seed, n):
    """Return a score, errors, and a category and a number that both matter."""
    rng = np.random.default_rng(seed)
    z, tag, x = rng.normal(2, 1.5, n), rng.integers(4, size=n), rng.normal(size=n)
    truth = z * np.array([0.2, 0.5, 1, 1])[tag] + np.array([0, 1, -1, 1])[tag] + 0.7 * x
    return z, rng.random(n) > expit(truth), tag, x


def test_the_model_evaluates_as_documented():
    model = RankingModel(
        knots=(0.0, 2.0),
        values=(1.0, 2.0),
        clip=6.0,
        categories={1: (np.array([0, 2]), (1, -1), (0, 0.5))},
        numbers={0: ((0, 10), (0, 1), -3)},
    )
    z, x = np.array([1.0, 40, -5, 1, 1]), np.array([5, np.inf, np.nan, -1, -1])
    values = model.log_odds(z, [x, np.array([0, 2, -1, 1, 10**12])])
    np.testing.assert_allclose(values, [1.5 + 1 + 0.5, 2 - 1 + 3 + 1, 1 - 3, 1.5, 1.5])


@pytest.mark.parametrize("anchored", [True, False])
def test_it_agrees_with_logistic_regression_told_the_true_form(anchored):
    z, wrong, tag, x = tagged(0, 20_000)
    features = np.c_[np.eye(4)[tag], np.eye(4)[tag] * z[:, None], x]
    expected = LogisticRegression(C=1e6).fit(features, ~wrong).predict_proba(features)[:, 1]
    learnt = learn(z, wrong, [tag, x], anchored=anchored)
    assert learnt.helps
    assert np.abs(expit(learnt.model.log_odds(z, [tag, x])) - expected).mean() < 0.01
    assert np.abs(expit(learnt.held_out) - expected).mean() < 0.012


def test_no_label_reaches_the_held_out_values_of_its_own_fold():
    z, wrong, *columns = tagged(1, 1000)
    first = np.arange(1000) % 5 == 0
    before, after = (learn(z, labels, columns).held_out for labels in (wrong, wrong ^ first))
    np.testing.assert_allclose(before[first], after[first], atol=1e-9)
    assert not np.allclose(before[~first], after[~first])


@pytest.mark.parametrize("document_size", [1, 20])
def test_noise_seldom_helps(document_size):
    rng, n = np.random.default_rng(2), 800
    document = np.arange(n) // document_size

    def helps():
        wrong = (rng.random(n) < 0.15)[document]
        columns = [rng.integers(6, size=n)[document], rng.normal(size=n)[document]]
        return learn(rng.normal(2, 1, n), wrong, columns, fold=document % 5).helps

    assert sum(helps() for _ in range(40)) <= 2


def test_a_tag_helps_when_the_score_says_nothing():
    rng = np.random.default_rng(3)
    tag = rng.integers(6, size=600)
    wrong = rng.random(600) < np.where(tag < 4, 0.01, 0.4)
    learnt = learn(rng.normal(size=600), wrong, [tag])
    assert learnt.helps
    assert roc_auc_score(~wrong, learnt.held_out) > 0.8


@pytest.mark.parametrize("distort", [lambda x: 1e9 * np.sinh(3 * x), lambda x: expit(12 + 4 * x)])
def test_the_scale_and_tails_of_a_number_hardly_matter(distort):
    z, wrong, _, x = tagged(4, 3000)
    plain, odd = (roc_auc_score(~wrong, learn(z, wrong, [c]).held_out) for c in (x, distort(x)))
    assert odd == pytest.approx(plain, abs=0.01)


def test_being_missing_can_be_the_signal():
    rng = np.random.default_rng(5)
    x = np.where(rng.random(2000) < 0.3, np.nan, rng.normal(size=2000))
    wrong = rng.random(2000) < np.where(np.isnan(x), 0.5, 0.05)
    model = learn(np.zeros(2000), wrong, [x]).model
    risk = expit(-model.log_odds(np.zeros(2), [np.array([np.nan, 0.0])]))
    np.testing.assert_allclose(risk, [0.5, 0.05], atol=0.05)


def test_weights_undo_the_oversampling_of_errors():
    z, wrong, tag, x = tagged(6, 20_000)
    kept = wrong | (np.arange(20_000) % 3 == 0)
    weight = np.where(wrong, 100.0, 300.0)[kept]
    model = learn(z[kept], wrong[kept], [tag[kept], x[kept]], weight=weight).model
    assert expit(-model.log_odds(z, [tag, x])).mean() == pytest.approx(wrong.mean(), abs=0.01)


def test_a_huge_category_keeps_its_commonest_codes():
    rng = np.random.default_rng(7)
    code = rng.integers(3000, size=15_000)
    wrong = rng.random(15_000) < np.where(code % 2, 0.05, 0.6)
    model = learn(np.zeros(15_000), wrong, [code * 50]).model
    assert len(model.categories[0][0]) == 1000
    assert is_finite(model)


@pytest.mark.parametrize("n", [1, 2, 50])
@pytest.mark.parametrize("wrong", [False, True])
def test_columns_and_labels_without_variety_teach_nothing(n, wrong):
    columns = [np.arange(n), np.zeros(n, int), np.full(n, np.nan), np.full(n, np.inf), np.ones(n)]
    learnt = learn(np.full(n, 40.0), np.full(n, wrong), columns)
    assert not learnt.helps
    assert np.isfinite(learnt.held_out).all()
    assert is_finite(learnt.model)
