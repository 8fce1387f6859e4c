"""Save a file of each kind as the installed greenlane writes it, and what it then answers.

Run it once for each release. Files that exist are kept. All the data is simulated.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit, softmax

import greenlane
from greenlane import questions
from greenlane.cli import run

SHOWN = ("probability", "decision", "predicted")


def simulate(size, seed):
    rng = np.random.default_rng(seed)
    p, side, shop = rng.beta(6, 1, size).round(2), rng.normal(size=size), np.arange(size) % 2
    right = rng.random(size) < expit(1.5 * logit(p.clip(0.01, 0.99)) + side + shop)
    z = rng.normal(0, 3, (size, 3))
    label = (softmax(z, axis=1).cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    rows = pl.DataFrame({"score": p, "correct": right, "side": side.round(3), "shop": shop})
    classes = pl.DataFrame((2 * z + [2, 0, 0]).round(3), schema=["z_0", "z_1", "z_2"])
    return rows.hstack(classes).with_columns(label=label)


def shaped(rows, kind):
    """Return the rows as that kind of policy reads them."""
    score = pl.col("score")
    changes = {
        "percent": 100 * score,
        "logit": (score.clip(0.001, 0.999) / (1 - score.clip(0.001, 0.999))).log(),
        "raw": 300 * score,
        "event": 1 - score,
    }
    rows = rows.with_columns(score=changes.get(kind, score))
    grouped = kind in ("clusters", "records")
    return rows.with_columns(document_id=np.arange(len(rows)) // 2) if grouped else rows


KINDS = {
    "score": {"model_id": "example"},
    "no-rule": {"max_error": None, "method": "isotonic"},
    "percent": {},
    "logit": {"scale": "logit", "method": "none"},
    "raw": {"scale": "raw"},
    "event": {"outcome": "wrong"},
    "segments": {"by": "shop"},
    "clusters": {},
    "records": {"unit": "cluster", "by": "shop", "max_error": 0.2},
    "ranking": {"using": ["side", "shop"], "max_error": 0.05},
    "classes": {"logits": "z_*", "method": "matrix"},
    "sets": {"logits": "z_*", "method": "temperature", "max_error": None, "set_coverage": 0.9},
    "costs": {"max_error": None, "review_cost": 1, "error_cost": 20},
    "unproved": {"max_error": 0.0005, "by": "shop"},
}


def results(rows):
    chances = softmax(rows.select("z_0", "z_1", "z_2").to_numpy(), axis=1).tolist()
    answers = ({"probs": dict(zip("abc", p, strict=True))} for p in chances)
    return [{"answers": {"team": each, "topic": each}} for each in answers]


def save_questions(path, rows):
    choice = {"type": "choice", "criteria": list("abc")}
    truth = ["abc"[label] for label in rows["label"]]
    labels = {
        "questions": {"team": choice, "topic": choice},
        "examples": [[str(at), {"team": x, "topic": x}] for at, x in enumerate(truth)],
    }
    hints = np.eye(3)[rows["label"]] + np.random.default_rng(0).normal(0, 0.4, (len(rows), 3))
    questions.fit(labels, results(rows), max_error=0.1, features={"team": hints}).save(path)


def save_worksheets(folder, rows):
    """Draw from a pool, fill in the CSV rounds, and leave a workbook blank."""
    pool = rows.select("score", "shop", n=pl.int_range(pl.len()))
    pool.write_csv(folder / "pool.csv")
    draw = ["sample", str(folder / "pool.csv"), "--size", "120"]
    rounds = []
    for number in (1, 2):
        earlier = ["--checked", *rounds] if rounds else ["--max-error", "10%", "--by", "shop"]
        rounds = [*rounds, str(folder / f"round{number}.csv")]
        run([*draw, *earlier, "-o", rounds[-1]])
        sheet = pl.read_csv(rounds[-1], infer_schema=False)
        verdicts = rows["correct"].gather(sheet["n"].cast(int))
        sheet.with_columns(correct=verdicts).write_csv(rounds[-1])
    run([*draw, "-o", str(folder / "blank.xlsx")])
    greenlane.fit(rounds, max_error=0.1).save(folder / "policy-pool.json")


def answers(folder):
    """Return what the installed greenlane makes of the files in `folder`."""
    new, found = pl.read_csv(folder / "new.csv"), {}
    for path in sorted(folder.glob("policy-*.json")):
        kind, policy = path.stem.removeprefix("policy-"), greenlane.load(path)
        rows = pl.read_csv(folder / "pool.csv") if kind == "pool" else shaped(new, kind)
        routed = policy.apply(rows).head(len(new))
        found[kind] = {name: routed[name].to_list() for name in SHOWN if name in routed.columns}
        found[kind]["statement"] = policy.verdict and policy.verdict.statement
        found[kind]["next_step"] = policy.verdict and policy.verdict.next_step
        found[kind]["why"] = [segment.why for segment in policy.segments]
    saved = questions.load(folder / "questions.json")
    found["questions"] = [
        [each["probs"]["a"], each["abstain"]]
        for result, hint in zip(results(new), new.select("z_0", "z_1", "z_2").rows(), strict=True)
        for each in saved.apply(result, features=softmax(hint))["answers"].values()
    ]
    rounds = [folder / "round1.csv", folder / "round2.csv"]
    found["thresholds"] = [s.threshold for s in greenlane.fit(rounds, max_error=0.1).segments]
    found["round3"] = greenlane.sample(folder / "pool.csv", size=20, checked=rounds)["n"].to_list()
    return found


if __name__ == "__main__":
    folder, rows = Path(__file__).parent / greenlane.__version__, simulate(3000, 0)
    folder.mkdir(exist_ok=True)
    for kind, settings in KINDS.items():
        if not (path := folder / f"policy-{kind}.json").exists():
            data = shaped(rows, kind).with_columns(wrong=~pl.col("correct"))
            greenlane.fit(data, **{"max_error": 0.1, **settings}).save(path)
    if not (folder / "answers.json").exists():
        simulate(30, 1).drop("correct", "label").write_csv(folder / "new.csv")
        save_questions(folder / "questions.json", rows.head(600))
        save_worksheets(folder, rows.head(1000))
        (folder / "answers.json").write_text(json.dumps(answers(folder)) + "\n")
