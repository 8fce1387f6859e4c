from fractions import Fraction
from math import ceil

import numpy as np
import pytest
from scipy.special import softmax

from greenlane.stats.classes import fit_sets

KINDS = ["smallest", "adaptive", "per_class"]


def covered(rule, p, label, segment=None):
    """Whether each label was in its set before padding, which is the hardest reading."""
    member, empty = rule.sets(p, segment)
    return member[np.arange(len(label)), label] & ~empty & (label >= 0)


def assert_mean_between(values, low, high):
    margin = 4 * np.std(values, axis=0) / np.sqrt(len(values))
    assert np.all(low - margin <= np.mean(values, axis=0))
    assert np.all(np.mean(values, axis=0) <= high + margin)


@pytest.mark.parametrize("coverage", ["0.8", "0.9", "0.95"])
@pytest.mark.parametrize("rows", [19, 20, 29, 99, 100, 999])
def test_the_threshold_is_at_the_exact_rank(draw, rows, coverage):
    logits, label = draw(rows, 4)
    p = softmax(logits, axis=1)
    falling = sorted(p[np.arange(rows), label], reverse=True)
    rank = ceil((rows + 1) * Fraction(coverage))
    assert fit_sets(p, label, coverage=float(coverage)).thresholds == ((falling[rank - 1],),)


@pytest.mark.parametrize("kind", KINDS)
def test_coverage_is_exact_for_a_miscalibrated_model(draw, kind):
    shift = np.array([1.0, 0, -1])
    new, truth = draw(6000, 3, shift)
    new = softmax(3 * new, axis=1)
    overall, by_class = [], []
    for _ in range(300):
        logits, label = draw(119, 3, shift)
        rule = fit_sets(softmax(3 * logits, axis=1), label, coverage=0.9, kind=kind)
        hit = covered(rule, new, truth)
        overall.append(hit.mean())
        by_class.append(np.bincount(truth, hit) / np.bincount(truth))
    # The fixed test rows add sampling error of their own, allowed for in the limits.
    assert_mean_between(overall, 0.89, 0.925 if kind == "per_class" else 0.91)
    if kind == "per_class":
        assert_mean_between(by_class, 0.885, 0.95)
    else:
        assert np.mean(by_class, axis=0).min() < 0.88


def test_weighted_coverage_holds_for_the_population(draw, rng):
    weighted, ignored = [], []
    for _ in range(300):
        logits, label = draw(1500, 4)
        p = softmax(logits, axis=1)
        chance = np.where(p.argmax(axis=1) == label, 0.8, 0.2)
        rows = np.flatnonzero(rng.random(500) < chance[:500])
        for results, weight in ((weighted, 1 / chance[rows]), (ignored, None)):
            rule = fit_sets(p[rows], label[rows], coverage=0.9, weight=weight)
            results.append(covered(rule, p[500:], label[500:]).mean())
    assert_mean_between(weighted, 0.9, 0.92)
    assert np.mean(ignored) < 0.8


def test_coverage_holds_when_whole_clusters_share_their_fate(draw, rng):
    by_cluster, by_row = [], []
    for _ in range(500):
        logits, label = draw(520, 4)
        p, size = softmax(logits, axis=1), rng.integers(10, 15, size=520)
        index = np.repeat(np.arange(20), size[:20])
        for results, cluster in ((by_cluster, index), (by_row, None)):
            rule = fit_sets(p[index], label[index], coverage=0.9, cluster=cluster)
            results.append(np.average(covered(rule, p[20:], label[20:]), weights=size[20:]))
    assert_mean_between(by_cluster, 0.9, 0.96)
    assert np.mean(by_row) < 0.89


def test_each_segment_has_its_own_threshold(draw):
    logits, label = draw(8003, 4)
    segment = np.r_[np.arange(8000) % 2, 2, 2, 2].astype(np.uint32)
    p = softmax(logits * np.where(segment == 0, 4, 1)[:, None], axis=1)
    rule = fit_sets(p[4000:], label[4000:], coverage=0.9, segment=segment[4000:])
    hit = covered(rule, p[:4000], label[:4000], segment[:4000])
    assert [hit[::2].mean(), hit[1::2].mean()] == pytest.approx([0.9, 0.9], abs=0.03)
    assert rule.labels == ((2000,), (2000,), (3,))
    assert rule.sets(p[:3], np.array([2, -1, 7]))[0].all()


def test_unknown_classes_use_up_the_misses(draw):
    logits, label = draw(20_000, 4)
    p = softmax(logits, axis=1)
    label[::21] = -1
    rule = fit_sets(p[:10_000], label[:10_000], coverage=0.9)
    assert covered(rule, p[10_000:], label[10_000:]).mean() == pytest.approx(0.9, abs=0.015)
    hopeless = fit_sets(p, label, coverage=0.99)
    assert hopeless.needed == ((None,),)
    assert hopeless.sets(p)[0].all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [0, 6, 18])
def test_too_few_labels_give_every_class_and_the_number_needed(kind, rows):
    rule = fit_sets(np.eye(3)[[0] * rows], np.zeros(rows, int), coverage=0.95, kind=kind)
    assert rule.sets(np.eye(3))[0].all()
    assert set(rule.needed[0]) == {19}


@pytest.mark.parametrize(("max_weight", "needed"), [(None, 9), (10, 18)])
def test_the_number_needed_counts_clusters_and_is_enough(max_weight, needed):
    for clusters in (needed - 1, needed):
        cluster = np.repeat(np.arange(clusters), 5)
        p = np.tile([0.9, 0.1], (len(cluster), 1))
        rule = fit_sets(p, 0 * cluster, coverage=0.9, cluster=cluster, max_weight=max_weight)
        assert (rule.labels, rule.needed) == (((clusters,),), ((needed,),))
        assert rule.sets(p)[0].all() == (clusters < needed)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sharpness", [0.5, 10])
def test_a_toss_up_between_two_classes_is_never_a_plain_single_answer(rng, kind, sharpness):
    logits = sharpness * rng.standard_normal((1000, 2))
    label = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    rule = fit_sets(softmax(logits, axis=1), label, coverage=0.9, kind=kind)
    member, empty = rule.sets(np.array([[0.5, 0.5], [0.49, 0.51]]))
    assert member.any(axis=1).all()
    assert (empty if sharpness == 10 else member.all(axis=1)).all()


def test_adaptive_sets_follow_their_definition_with_ties(rng):
    p = rng.multinomial(16, rng.dirichlet(np.ones(5), size=200)) / 16
    label = np.array([rng.choice(5, p=row) for row in p])
    rule = fit_sets(p, label, coverage=0.9, kind="adaptive")
    ahead = np.array([[row[row > own].sum() for own in row] for row in p])
    limit = np.sort(ahead[np.arange(200), label])[ceil(201 * 0.9) - 1]
    np.testing.assert_array_equal(rule.sets(p)[0], ahead <= limit)
