"""Scores and labels in the shapes that models and their libraries give. All data is simulated."""

import json
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import greenlane
from greenlane import InputError

NAMES = np.array(["refund", "login", "other", "billing"])
_RNG = np.random.default_rng(0)
Z = _RNG.normal(0, 3, (600, 4))
Y = (Z + _RNG.gumbel(size=Z.shape)).argmax(axis=1)
P, TOP = softmax(Z, axis=1), Z.argmax(axis=1)
CHANCE = _RNG.random(2000)
HAPPENED = _RNG.random(2000) < CHANCE


def assert_read_whole(report):
    assert report.rows == 600
    assert report.accuracy == pytest.approx(np.mean(TOP == Y))
    assert report.mean_score == pytest.approx(P.max(axis=1).mean(), abs=1e-4)


def ranked(p, most=4):
    return [(str(NAMES[i]), float(p[i])) for i in np.argsort(-p)[:most]]


def entries(p, most=4):
    return [{"label": label, "score": score} for label, score in ranked(p, most)]


CELLS = {
    "mapping": lambda p: dict(ranked(p)),
    "numpy mapping": lambda p: dict(zip(NAMES, p.astype(np.float32), strict=True)),
    "pairs": ranked,
    "swapped pairs": lambda p: [pair[::-1] for pair in ranked(p)],
    "entries": entries,
    "batch of one": lambda p: [entries(p)],
    "top two": partial(entries, most=2),
    "top entry": lambda p: entries(p)[0],
    "more keys": lambda p: [{"id": 7, "name": n, "confidence": x} for n, x in ranked(p)],
    "names then scores": lambda p: (tuple(NAMES), p.astype(np.float32)),
    "two lists": lambda p: {"text": "hi", "labels": NAMES.tolist(), "scores": p.tolist()},
}


@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_cells_that_name_their_classes(cell, tmp_path):
    frame = pd.DataFrame({"p": [cell(p) for p in P], "label": NAMES[Y]})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    for data in (frame, frame.to_dict("records"), tmp_path / "rows.csv"):
        assert_read_whole(greenlane.audit(data, probs="p"))
    greenlane.fit(frame, probs="p", keep_winner=True).save(tmp_path / "policy.json")
    policy = greenlane.load(tmp_path / "policy.json")
    assert policy.apply(frame)["predicted"].tolist() == NAMES[TOP].tolist()
    assert policy.decide({"p": cell(P[0])}).predicted == NAMES[TOP[0]]


@pytest.mark.parametrize("cell", [CELLS["mapping"], entries, CELLS["two lists"]])
def test_nested_columns_and_json_lines(cell, tmp_path):
    frame = pl.DataFrame(
        [{"p": cell(p), "label": str(y)} for p, y in zip(P, NAMES[Y], strict=True)]
    )
    frame.write_ndjson(tmp_path / "rows.jsonl")
    assert_read_whole(greenlane.audit(frame, probs="p"))
    assert_read_whole(greenlane.audit(tmp_path / "rows.jsonl", probs="p"))


@pytest.mark.parametrize("cell", [np.array, np.ndarray.tolist, tuple, lambda p: p[None]])
def test_arrays_in_cells(cell, tmp_path):
    frame = pd.DataFrame({"p": [cell(p) for p in P], "label": Y})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    blank = pd.concat([pd.DataFrame({"p": [None], "label": [0]}), frame])
    for data in (frame, blank, tmp_path / "rows.csv"):
        assert_read_whole(greenlane.audit(data, probs="p"))


@pytest.mark.parametrize("odd", [[0.1, 0.2, 0.3, 0.4], {"login": 0.1, "new": 0.9}, "{", 0.9])
def test_a_cell_that_does_not_name_the_policys_classes_is_never_accepted(odd):
    rows = {"p": [dict(ranked(p)) for p in P], "label": NAMES[Y]}
    policy, new = greenlane.fit(rows, probs="p", threshold=0.3), {"p": [rows["p"][0], odd, None]}
    with pytest.raises(InputError, match=r"row 2, column 'p'.*by name"):
        policy.apply(new)
    assert policy.apply(new, skip_invalid=True)["decision"].to_list() == [
        "accept",
        "review",
        "review",
    ]
    assert policy.decide({"p": None}).decision == "review"


def test_worksheets_of_ranked_lists_keep_their_answers(tmp_path):
    cells = [[{"label": f"c{row // 3}", "score": 0.6 + row / 2000}] for row in range(600)]
    greenlane.sample({"p": cells}, probs="p", size=60).write_csv(tmp_path / "sheet.csv")
    sheet = pl.read_csv(tmp_path / "sheet.csv", infer_schema=False)
    labels = pl.Series([json.loads(cell)[0]["label"] for cell in sheet["p"]])
    report = greenlane.audit(sheet.with_columns(label=labels))
    assert (report.rows, report.errors) == (60, 0)


@pytest.mark.parametrize("title", ["{}", "p_{}", "{} score"])
def test_a_list_of_columns(title, tmp_path):
    columns = [title.format(name) for name in NAMES]
    rows = dict(zip(columns, P.T, strict=True)) | {"label": NAMES[Y]}
    for given in (columns, pd.Index(columns), ",".join(columns)):
        assert_read_whole(greenlane.audit(rows, probs=given))
        greenlane.fit(rows, probs=given, keep_winner=True).save(tmp_path / "policy.json")
        policy = greenlane.load(tmp_path / "policy.json")
        assert policy.apply(rows)["predicted"].to_list() == NAMES[TOP].tolist()
        assert greenlane.audit(rows, policy=policy).accuracy == pytest.approx(np.mean(TOP == Y))


@pytest.mark.parametrize(
    ("names", "answer"), [(NAMES, "class"), (NAMES, "best"), (np.arange(4), "class")]
)
def test_a_pattern_passes_over_the_predicted_class(names, answer):
    rows = {f".pred_{name}": p for name, p in zip(names, P.T, strict=True)}
    rows |= {f".pred_{answer}": names[TOP], "label": names[Y]}
    assert_read_whole(greenlane.audit(rows, probs=".pred_*"))
    assert greenlane.fit(rows, probs=".pred_*").apply(rows).height == 600


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float8_e4m3fn", "float64", "int8"])
def test_tensors(dtype):
    torch = pytest.importorskip("torch")
    z = torch.tensor(Z, requires_grad=True).to(getattr(torch, dtype))
    plain = {"z": np.array(z.detach().double().tolist()), "label": Y}
    policy = greenlane.fit(plain, logits="z")
    wanted = greenlane.audit(plain, logits="z").brier
    for column in (z, list(z), [list(row) for row in z]):
        rows = {"z": column, "label": list(torch.tensor(Y))}
        assert greenlane.audit(rows, logits="z").brier == pytest.approx(wanted, abs=1e-6)
    for row in (z[0], z[:1]):
        assert policy.decide({"z": row}) == policy.decide({"z": plain["z"][0]})
    one = greenlane.fit({"score": CHANCE, "correct": torch.tensor(HAPPENED)})
    assert one.decide({"score": torch.ones(()).to(z.dtype)}) == one.decide({"score": 1.0})


@pytest.mark.parametrize("unit", [1, 100])
def test_a_hair_outside_the_scale_is_its_end_and_minus_one_is_no_score(unit):
    score = np.sqrt(CHANCE) * unit
    clean, given = (
        np.r_[odd, score[3:]] for odd in ([unit, 0, np.nan], [1.00001 * unit, -1e-9, -1])
    )
    policies = [
        greenlane.fit({"score": s, "correct": HAPPENED}, threshold=0.5) for s in (clean, given)
    ]
    assert policies[0] == policies[1]
    assert policies[0].decide({"score": -1}) == policies[0].decide({"score": None})
    with pytest.raises(InputError, match="is not a"):
        policies[0].decide({"score": 1.01 * unit})
    assert greenlane.audit({"score": given, "correct": HAPPENED}, scale="raw").rows == 2000


def test_minus_one_is_no_event_but_never_a_verdict():
    signs = np.where(HAPPENED, 1, -1)
    for column in (signs, signs * 1.0, [f"{sign:+d}" for sign in signs]):
        assert greenlane.audit({"score": CHANCE, "outcome": column}).event_rate == HAPPENED.mean()
    right = np.mean((CHANCE > 0.5) == HAPPENED)
    for p in (CHANCE, np.c_[1 - CHANCE, CHANCE]):
        assert greenlane.audit({"p": p, "label": signs}, probs="p").accuracy == pytest.approx(right)
    for role, column in (
        ("correct", signs),
        ("outcome", np.r_[0, signs[1:]]),
        ("outcome", -(signs**2)),
    ):
        with pytest.raises(InputError, match="-1 is not"):
            greenlane.audit({"score": CHANCE, role: column})


def test_the_padding_label():
    padded = {"z": np.r_[Z, Z], "label": np.r_[Y, np.full(600, -100)]}
    assert_read_whole(greenlane.audit(padded, logits="z"))
    with pytest.raises(InputError, match="'-100' could mean that the row was not checked"):
        greenlane.audit(
            {"score": CHANCE[:1200], "predicted": np.r_[TOP, TOP], "label": padded["label"]}
        )
    amounts = {"score": [0.9, 0.9], "predicted": [100, 25], "label": [-100, 25]}
    assert greenlane.audit(amounts).errors == 1


def test_answers_that_share_no_value_with_the_labels():
    rows = {"score": P.max(axis=1), "predicted": [f"LABEL_{k}" for k in TOP], "label": Y}
    with pytest.raises(InputError, match=r"'predicted' \('LABEL_0'.*share no value.*match=exact"):
        greenlane.audit(rows)
    assert greenlane.audit(rows, match="exact").accuracy == 0
    assert greenlane.audit({name: cells[:5] for name, cells in rows.items()}).errors == 5
    with pytest.raises(InputError, match="count from 0 and from 1"):
        greenlane.audit(rows | {"predicted": TOP, "label": Y + 1})
    rows |= {"predicted": np.char.upper(NAMES[TOP]), "label": NAMES[Y]}
    with pytest.raises(InputError, match="match=text"):
        greenlane.fit(pl.LazyFrame(rows | {"score": np.full(600, 0.9)}))
    assert_read_whole(greenlane.audit(rows, match="text"))


def test_the_chance_of_one_class_is_no_confidence():
    rows = {"prob": CHANCE, "y_pred": (CHANCE > 0.5) * 1, "y_true": HAPPENED * 1}
    with pytest.raises(InputError, match="`probs=prob` with `label=y_true`"):
        greenlane.audit(rows)
    assert greenlane.audit(rows, probs="prob", label="y_true").calibration == "plausible"
    with pytest.raises(InputError, match="rename it 'p_0'"):
        greenlane.fit(rows | {"prob": 1 - CHANCE})
    assert greenlane.audit(rows | {"prob": np.maximum(CHANCE, 1 - CHANCE)}).rows == 2000


def test_probabilities_are_no_logits():
    for p, label in ((P, Y), (100 * P, Y), (CHANCE, HAPPENED)):
        with pytest.raises(InputError, match=r"not logits.*`probs`"):
            greenlane.audit({"p": p, "label": label}, logits="p")
    assert_read_whole(greenlane.audit({"p": np.log(P), "label": Y}, logits="p"))
    assert "leave out `scale=logit`" in " ".join(
        greenlane.audit({"score": CHANCE, "correct": HAPPENED}, scale="logit").notes
    )
