"""How much may skip review under a proved recall, at 95% confidence?

Labels are drawn at random from each population, and the threshold is judged on all of it. The
errors, or the events, must be caught. 100% is what knowing every label would accept.
"""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
import populations
from mapie.risk_control import BinaryClassificationController, FWERFixedSequenceTesting

import greenlane

LABELS = (300, 1200, 4800)
RECALLS = (0.8, 0.9, 0.95)
DELTA = 0.05
Method = Callable[[np.ndarray, np.ndarray, float, np.ndarray], np.ndarray]


def ours(risk: np.ndarray, event: np.ndarray, recall: float, pool: np.ndarray) -> np.ndarray:
    policy = greenlane.fit({"score": risk, "outcome": event}, min_recall=recall, method="none")
    return (policy.apply({"score": pool})["decision"] == "accept").to_numpy()


def mapie(*, tuned: bool) -> Method:
    """MAPIE as it comes, or testing 100 quantiles of the score in sequence from the safe end."""

    def method(risk, event, recall, pool):
        settings = {}
        if tuned:
            grid = np.quantile(risk, np.linspace(0, 0.99, 100), method="lower")
            settings["list_predict_params"] = np.unique(grid)
            settings["fwer_method"] = FWERFixedSequenceTesting(n_starts=1)
        controller = BinaryClassificationController(
            lambda x: np.c_[1 - x, x], "recall", recall, 1 - DELTA, **settings
        )
        valid = controller.calibrate(risk, event).valid_predict_params
        return pool < np.max(valid, initial=-np.inf)

    return method


METHODS = {
    "greenlane": ours,
    "MAPIE default": mapie(tuned=False),
    "MAPIE tuned": mapie(tuned=True),
}


def run(options: Namespace) -> dict[str, bool]:
    rng, draws = np.random.default_rng(options.seed), options.draws or 20
    shares = {name: [[] for _ in LABELS] for name in METHODS}
    broken = {name: [] for name in METHODS}
    for case in populations.binary(options.data):
        keep = np.random.default_rng(0).permutation(len(case.score))[:20_000]
        risk, event = case.score[keep].astype(float), case.hit[keep]
        risk, event = (1 - risk, 1 - event) if case.role == "correct" else (risk, event)
        level = np.unique(risk, return_inverse=True)[1]
        rows, missed = np.bincount(level).cumsum(), np.bincount(level, event).cumsum()
        for recall in RECALLS:
            possible = rows[missed <= (1 - recall) * event.sum()].max(initial=0) / len(risk)
            for column, labels in enumerate(LABELS if possible >= 0.2 else ()):
                for drawn in rng.integers(len(risk), size=(draws, labels)):
                    for name, method in METHODS.items():
                        accepted = method(risk[drawn], event[drawn], recall, risk)
                        shares[name][column].append(accepted.mean() / possible)
                        broken[name].append(event[accepted].sum() > (1 - recall) * event.sum())
    curve = {name: np.mean(cells, axis=1) for name, cells in shares.items()}
    print(f"{len(shares['greenlane'][0])} runs per size; % of the possible share accepted")
    print(f"{'labels':16}", *(f"{n:6}" for n in LABELS), " recall broken")
    for name in METHODS:
        cells = (f"{100 * share:6.1f}" for share in curve[name])
        print(f"{name:16}", *cells, f"{np.mean(broken[name]):14.1%}")
    rate, best = np.mean(broken["greenlane"]), np.max(list(curve.values()), axis=0)
    return {
        f"recall broken in {rate:.1%} of runs (at most 5%)": rate <= DELTA,
        "level with or ahead of MAPIE at every size": all(curve["greenlane"] >= best - 0.01),
    }
