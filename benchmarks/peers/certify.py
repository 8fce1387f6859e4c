"""How much may skip review for a given number of labels, at 95% confidence?

Labels are drawn at random from each population, a method picks its threshold, and the
threshold is judged on the whole population. 100% is what knowing every label would accept.
"""

from argparse import Namespace
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
import populations
from mapie.risk_control import BinaryClassificationController, FWERFixedSequenceTesting
from scipy.special import bdtr

import greenlane

LABELS = (150, 300, 600, 1200, 2400, 4800)
MAX_ERRORS = (0.01, 0.02, 0.05, 0.10, 0.20)
DELTA = 0.05
REACH = 0.5  # "labels needed" is the count at which this much of the possible share is accepted
Method = Callable[[np.ndarray, np.ndarray, float, np.ndarray], np.ndarray]
Strategy = Callable[[np.ndarray, np.ndarray, float, int, int], np.ndarray]


def ours(score: np.ndarray, hit: np.ndarray, max_error: float, pool: np.ndarray) -> np.ndarray:
    sample = {"score": score, "correct": hit}
    policy = greenlane.fit(
        sample, score="score", correct="correct", max_error=max_error, method="none"
    )
    return (policy.apply(pl.DataFrame({"score": pool}))["decision"] == "accept").to_numpy()


def mapie(starts: int | None = None, top: float = 0.0) -> Method:
    """MAPIE as it comes, or testing in sequence down from the score quantile `top`."""

    def method(score, hit, max_error, pool):
        settings = {}
        if starts:
            grid = np.quantile(score, np.linspace(0, top, 20), method="lower")
            settings["list_predict_params"] = np.unique(grid)[::-1]
            settings["fwer_method"] = FWERFixedSequenceTesting(n_starts=starts)
        controller = BinaryClassificationController(
            lambda x: np.c_[1 - x, x], "precision", 1 - max_error, 1 - DELTA, **settings
        )
        valid = controller.calibrate(score, hit).valid_predict_params
        return pool >= np.min(valid, initial=np.inf)

    return method


def sgr(score: np.ndarray, hit: np.ndarray, max_error: float, pool: np.ndarray) -> np.ndarray:
    """Bisection with a union bound, after Geifman and El-Yaniv (2017)."""
    ranked, steps = np.sort(score)[::-1], int(np.ceil(np.log2(len(score))))
    low, high, threshold = 0, len(score) - 1, np.inf
    for _ in range(steps):
        middle = (low + high + 1) // 2
        kept = hit[score >= ranked[middle]]
        if bdtr(len(kept) - kept.sum(), len(kept), max_error) <= DELTA / steps:
            low, threshold = middle, min(threshold, ranked[middle])
        else:
            high = middle
    return pool >= threshold


def by_eye(score: np.ndarray, hit: np.ndarray, max_error: float, pool: np.ndarray) -> np.ndarray:
    """The lowest threshold that meets the limit on the sample: no guarantee."""
    return pool >= min(
        (t for t in np.unique(np.quantile(score, np.linspace(0, 1, 101), method="lower"))
         if 1 - hit[score >= t].mean() <= max_error),
        default=np.inf,
    )  # fmt: skip


PEERS: dict[str, Method] = {
    "MAPIE default": mapie(),  # Its grid ends at 0.99, and one empty grid point stops it.
    "MAPIE tuned, 1 start": mapie(1, top=0.7),
    "MAPIE tuned, 2 starts": mapie(2, top=0.8),
    "SGR": sgr,
}
SEARCH = {f"MAPIE {n} from {top}": mapie(n, top) for n in (1, 2, 3) for top in (0.7, 0.8, 0.9)}


def at_random(method: Method) -> Strategy:
    def strategy(score, hit, max_error, labels, seed):
        rows = np.random.default_rng(seed).integers(len(score), size=labels)
        return method(score[rows], hit[rows], max_error, score)

    return strategy


def labels_needed(curve: np.ndarray) -> float:
    """Interpolate on a log scale; infinite for a curve that never gets there."""
    rising = np.maximum.accumulate(curve)
    return float(np.exp(np.interp(REACH, rising, np.log(LABELS), right=np.inf)))


def cases(options: Namespace) -> Iterator[tuple[np.ndarray, np.ndarray, float, float]]:
    for case in populations.binary(options.data):
        keep = np.random.default_rng(0).permutation(len(case.score))[:20_000]
        score, hit = case.score[keep], case.hit[keep]
        for max_error in MAX_ERRORS if case.role == "correct" else ():
            possible = populations.best_share(score, hit, max_error)
            if 0.2 <= possible <= 0.99:
                yield score, hit, max_error, possible


def compare(
    options: Namespace, mine: Strategy, peers: dict[str, Method], lead: float
) -> dict[str, bool]:
    rng, draws = np.random.default_rng(options.seed), options.draws or 30
    strategies = {"greenlane": mine} | {
        name: at_random(method) for name, method in {**peers, "by eye": by_eye}.items()
    }
    shares = {name: [[] for _ in LABELS] for name in strategies}
    broken = {name: [] for name in strategies}
    for score, hit, max_error, possible in cases(options):
        for column, labels in enumerate(LABELS):
            for seed in rng.integers(2**31, size=draws).tolist():
                for name, strategy in strategies.items():
                    accepted = strategy(score, hit, max_error, labels, seed)
                    shares[name][column].append(accepted.mean() / possible)
                    broken[name].append((1 - hit[accepted]).sum() > max_error * accepted.sum())
    curve = {name: np.mean(cells, axis=1) for name, cells in shares.items()}
    needed = {name: labels_needed(curve[name]) for name in strategies}
    print(f"{len(shares['greenlane'][0])} runs per size; % of the possible share accepted")
    print(f"{'labels':22}", *(f"{n:6}" for n in LABELS), "  limit broken  labels for half")
    for name in strategies:
        cells = (f"{100 * share:6.1f}" for share in curve[name])
        print(f"{name:22}", *cells, f"{np.mean(broken[name]):14.1%}{needed[name]:17.0f}")
    best = np.max([curve[name] for name in peers], axis=0)
    over_default = needed["MAPIE default"] / needed["greenlane"]
    over_best = min(needed[name] for name in peers if name in PEERS | SEARCH) / needed["greenlane"]
    rate = np.mean(broken["greenlane"])
    return {
        f"limit broken in {rate:.1%} of runs (at most 5%)": rate <= DELTA,
        f"{over_default:.2f}x fewer labels than MAPIE's default (6x)": over_default >= 6,
        f"{over_best:.2f}x fewer labels than the best tuned peer ({lead}x)": over_best >= lead,
        "level with or ahead of every valid rival at every size": all(
            curve["greenlane"] >= best - 0.01
        ),
    }


def run(options: Namespace) -> dict[str, bool]:
    peers = PEERS | (SEARCH if options.search else {})
    return compare(options, at_random(ours), peers, options.lead or 1.5)
