"""The queue, verdicts and second checks, through the API."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from scipy.stats import binomtest

import greenlane
from greenlane.errors import InputError
from greenlane.serve import desk
from greenlane.serve.roster import is_checked_twice


def upload(client, frame, name="monday.csv"):
    answer = client.post("/api/batches", params={"name": name}, content=frame.write_csv())
    assert answer.status_code == 200, answer.text
    return answer.json()


def turn(client, checker, *verdicts, **more):
    answer = client.post("/api/turns", json={"checker": checker, "verdicts": verdicts, **more})
    assert answer.status_code == 200, answer.text
    return answer.json()


def rows_of(handout):
    return [row for item in handout["items"] for row in item]


def tickets(handout):
    return {row["ticket"] for row in rows_of(handout)}


def truthful(row):
    said = {"true_value": row["answer"].rstrip("?")}
    return {"ticket": row["ticket"], "seconds": 4, **said}


def saying(word):
    return lambda row: {"ticket": row["ticket"], "correct": word}


def work(client, checker, judge=truthful):
    """Check until nothing is handed out, and return the rows that were seen."""
    seen, handout = [], turn(client, checker)
    while rows := rows_of(handout):
        handout, seen = turn(client, checker, *map(judge, rows)), seen + rows
        assert handout["refused"] == []
    return seen


def finished(client, batch=1):
    assert client.post(f"/api/batches/{batch}/release").status_code == 200
    return pl.read_csv(io.BytesIO(client.get(f"/api/batches/{batch}/file").content))


def overview(client):
    return client.get("/api/overview").json()


@pytest.fixture
def client(client_of, invoices):
    upload(own := client_of(), invoices())
    return own


def test_a_batch_goes_from_upload_to_a_corrected_file(client, invoices, ledger):
    assert "To check: 40 rows" in client.post("/api/batches/1/release").json()["detail"]
    assert "not released" in client.get("/api/batches/1/file").json()["detail"]
    assert len(work(client, "Ann")) == 40
    done = finished(client)
    assert done["final"].to_list() == invoices()["predicted"].str.strip_chars("?").to_list()
    (ann,) = overview(client)["checkers"]
    assert (ann["name"], ann["verdicts"], ann["seconds"]) == ("Ann", 40, 4)
    assert greenlane.Lane(ledger).verify().faults == ()
    assert "Verified: " in client.get("/record").text


@pytest.mark.parametrize("unit", ["row", "cluster"])
def test_later_rounds_are_drawn_and_a_large_batch_is_only_sampled(
    unit, client_of, invoices, tmp_path
):
    greenlane.Lane(
        path := tmp_path / "big.lane", max_error="10%", cluster="invoice", unit=unit, seed=1
    )
    client = client_of(path)
    for week in (1, 2):
        upload(client, invoices(500, week=week))
    seen = work(client, "Ann", lambda row: saying("no" if "?" in row["answer"] else "yes")(row))
    assert sum(finished(client, batch)["checked"].sum() for batch in (1, 2)) == len(seen) < 1500
    assert client.get("/api/verify").json()["receipt"]["faults"] == []


def test_no_score_and_no_reason_reaches_a_checker(client_of, invoices, tmp_path):
    greenlane.Lane(path := tmp_path / "x.lane", max_error="1%", must_check="urgent")
    upload(client := client_of(path), batch := invoices().with_columns(urgent=pl.lit("because")))
    sent = json.dumps(work(client, "Ann")) + client.get("/check").text
    assert "w1-0" in sent
    secret = ["confidence", "urgent", "because", *map(str, batch["confidence"])]
    assert [each for each in secret if each in sent] == []


def test_checkers_at_once_share_the_rows_with_documents_whole(client):
    with client, ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda name: work(client, name), "ABCD"))
    assert sorted(row["ticket"] for own in seen for row in own) == sorted(
        {row["ticket"] for own in seen for row in own}
    )
    documents = [{dict(row["context"])["invoice"] for row in own} for own in seen]
    assert (sum(map(len, seen)), sum(map(len, documents))) == (40, 20)


def test_two_people_with_one_name_get_different_rows(client):
    assert not tickets(turn(client, "Ann", device="a")) & tickets(turn(client, "Ann", device="b"))


def test_rows_stay_with_their_holder_through_a_restart(client, client_of):
    held = turn(client, "Ann")
    restarted = client_of()
    assert not tickets(turn(restarted, "Bo")) & tickets(held)
    assert turn(restarted, "Ann")["items"] == held["items"]


def test_rows_that_are_given_back_go_to_others(client, client_of):
    held = tickets(turn(client, "Ann"))
    assert turn(client, "Ann", want=0)["items"] == []
    assert tickets(turn(client_of(), "Bo")) == held


def test_abandoned_rows_return_and_a_late_verdict_replaces_nothing(client):
    now = [0.0]
    client.office.desk._clock = lambda: now[0]
    first = rows_of(held := turn(client, "Ann"))[0]
    now[0] = desk.LEASE - 1
    assert not tickets(turn(client, "Bo")) & tickets(held)
    now[0] = desk.LEASE + 1
    assert tickets(turn(client, "Cy")) == tickets(held)
    turn(client, "Cy", saying("yes")(first))
    late = turn(client, "Ann", saying("no")(first))
    assert (late["refused"], tickets(late) & tickets(held)) == ([], set())
    (dispute,) = overview(client)["disputes"]
    assert [(x["checker"], x["correct"]) for x in dispute["opinions"]] == [
        ("Cy", "yes"),
        ("Ann", "no"),
    ]


def test_a_turn_that_is_sent_twice_counts_once(client):
    verdicts = list(map(truthful, rows_of(turn(client, "Ann"))))
    once = turn(client, "Ann", *verdicts)
    before = client.office.version()
    assert turn(client, "Ann", *verdicts) == once
    assert client.office.version() == before


def test_undo_gives_the_row_back_to_the_same_checker_only(client):
    row, mate, *_ = rows_of(turn(client, "Ann"))
    assert row["ticket"] not in tickets(turn(client, "Ann", saying("no")(row)))
    assert turn(client, "Bo", saying("undo")(row))["left"] == 39
    turn(client, "Ann", saying("no")(mate))
    assert row["ticket"] in tickets(turn(client, "Ann", saying("undo")(row)))
    assert row["ticket"] not in tickets(turn(client, "Bo", want=20))
    turn(client, "Bo", want=0)
    work(client, "Ann")
    assert finished(client)["correct"][0]
    (refusal,) = turn(client, "Ann", saying("undo")(row))["refused"]
    assert "released" in refusal["reason"]


def test_each_kind_of_verdict_reaches_the_file(client_of, invoices, tmp_path):
    greenlane.Lane(path := tmp_path / "x.lane", max_error="50%", must_check="all")
    upload(client := client_of(path), invoices(3).with_columns(all=pl.lit("yes")))
    said = [
        {"correct": "yes"},
        {"correct": "no"},
        {"true_value": "(absent)"},
        {"correct": "no", "true_value": "=1+1"},
        {"correct": "cannot tell"},
        {"true_value": "v1-5"},
    ]
    rows = rows_of(turn(client, "Ann", want=6))
    turn(client, "Ann", *({"ticket": r["ticket"], **x} for r, x in zip(rows, said, strict=True)))
    done = finished(client)
    assert done["correct"].to_list() == [True, False, False, False, None, True]
    assert done["final"].to_list() == ["v1-0", None, None, "'=1+1", "v1-4", "v1-5"]


def test_a_bad_verdict_is_refused_alone(client):
    first, second, *_ = rows_of(turn(client, "Ann"))
    bad = [
        {"ticket": "zzzz-1-1", "correct": "yes"},
        {"ticket": first["ticket"] + "000", "correct": "yes"},
        {"ticket": first["ticket"]},
        {"ticket": first["ticket"], "correct": "yes", "true_value": "another"},
        {"ticket": first["ticket"], "correct": "no", "true_value": first["answer"]},
    ]
    handout = turn(client, "Ann", *bad, truthful(second))
    assert ([x["at"] for x in handout["refused"]], handout["left"]) == ([0, 1, 2, 3, 4], 39)


def test_a_write_that_fails_acknowledges_nothing(client, monkeypatch):
    verdicts = list(map(truthful, rows_of(turn(client, "Ann"))))

    def full(*_):
        raise InputError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(client.office.lane.journal.ledger, "add_verdicts", full)
        answer = client.post("/api/turns", json={"checker": "Ann", "verdicts": verdicts})
    assert (answer.status_code, turn(client, "Ann")["left"]) == (503, 40)
    assert turn(client, "Ann", *verdicts)["left"] == 34


def test_what_another_process_records_leaves_the_queue(client, ledger, invoices):
    assert len(tickets(turn(client, "Ann"))) == 6
    greenlane.Lane(ledger).record(invoices()[:39].with_columns(correct=True))
    assert [row["answer"] for row in rows_of(turn(client, "Ann"))] == ["v1-39"]


def test_a_sheet_can_be_fetched_and_handed_in(client):
    sheet = pl.read_csv(client.get("/api/to-check?format=csv").content)
    filled = sheet.with_columns(correct=pl.lit("yes")).write_csv()
    answer = client.post("/api/verdicts?name=checks.csv&checker=Ann", content=filled)
    assert "Recorded 40 verdicts" in answer.json()["message"]
    assert "Nothing needs checking" in client.get("/api/to-check").json()["detail"]


def test_who_gets_a_second_check_does_not_depend_on_the_verdict(client_of, invoices, ledger):
    greenlane.Lane(ledger).add(invoices())
    again = []
    for word in ("yes", "no", "cannot tell"):
        (copy := ledger.with_stem(word)).write_bytes(ledger.read_bytes())
        client = client_of(copy, second_share=0.4)
        first = work(client, "Ann", saying(word))
        assert len(first) == 40
        again.append(work(client, "Bo"))
        assert all(row in first for row in again[-1])  # Nothing marks it as a second look.
        assert work(client, "Cy") == []
    assert again[0] == again[1] == again[2]
    assert 0 < len(again[0]) < 40


def test_the_share_that_is_checked_twice_is_the_one_asked_for():
    chosen = sum(is_checked_twice("seed", 1, document, 0.05) for document in range(20_000))
    assert binomtest(chosen, 20_000, 0.05).pvalue > 0.001


def test_the_first_verdict_stands_until_the_lead_settles(client_of, invoices, ledger):
    upload(client := client_of(second_share=1), invoices(5))
    work(client, "Ann", saying("yes"))
    work(client, "Bo")
    found = overview(client := client_of(second_share=1))
    assert (found["compared"], found["disagreed"], found["unsettled"]) == (10, 1, {"1": 1})
    exact = binomtest(1, 10).proportion_ci()
    assert found["disagreement_interval"] == pytest.approx([exact.low, exact.high])
    (copy := ledger.with_stem("unsettled")).write_bytes(ledger.read_bytes())
    assert finished(client_of(copy))["final"][3] == "v1-3?"

    row = found["disputes"][0]["row"]
    assert (
        client.post(f"/api/disputes/{row['ticket']}", json={"correct": "undo"}).status_code == 400
    )
    assert client.post(f"/api/disputes/{row['ticket']}", json={"true_value": "v1-3"}).is_success
    assert "settled" in turn(client, "Bo", saying("undo")(row))["refused"][0]["reason"]
    turn(client, "Ann", saying("yes")(row))
    found = overview(client)
    assert (found["compared"], found["disagreed"], found["disputes"]) == (10, 1, [])
    assert {x["name"]: x["overruled"] for x in found["checkers"]} == {
        "Ann": 1,
        "Bo": 0,
        "(lead)": 0,
    }
    assert finished(client)["final"][3] == "v1-3"
    assert greenlane.Lane(ledger).verify().faults == ()


def test_a_settlement_after_the_release_counts_as_an_error_let_through(client_of, invoices):
    upload(client := client_of(second_share=1), invoices(5))
    work(client, "Ann", saying("yes"))
    work(client, "Bo")
    finished(client)
    (dispute,) = (before := overview(client))["disputes"]
    client.post(f"/api/disputes/{dispute['row']['ticket']}", json={"true_value": "v1-3"})
    assert (before["status"]["holds"], overview(client)["status"]["holds"]) == (True, False)
    assert client.get("/api/verify").json()["receipt"]["faults"] == []


def test_a_disagreement_follows_either_change_of_mind(client_of, invoices):
    upload(client := client_of(second_share=1), invoices(1))
    row = work(client, "Ann", saying("yes"))[0]
    work(client, "Bo", saying("yes"))
    for checker, word, disputes in (("Ann", "no", 1), ("Bo", "undo", 0), ("Bo", "cannot tell", 1)):
        turn(client, checker, saying(word)(row))
        assert len(overview(client)["disputes"]) == disputes


@pytest.mark.parametrize(
    ("batch", "shown"),
    [
        ({"score": [0.5]}, {"field": None, "answer": None, "context": []}),
        (
            {"text": ["Hello"], "tags": [["a", "b"]], "score": [0.5]},
            {"answer": None, "context": [["text", "Hello"], ["tags", "['a', 'b']"]]},
        ),
        (
            {"total": ["7"], "total_conf": [0.5], "day": ["Mon"], "day_conf": [0.6]},
            {"field": "total", "answer": "7", "context": [["document", "1"]]},
        ),
    ],
)
def test_other_shapes_of_batch_can_be_checked(batch, shown, client_of, tmp_path):
    greenlane.Lane(path := tmp_path / "x.lane", max_error="1%").add(batch)
    client = client_of(path)
    first, *_ = work(client, "Ann", lambda row: {"ticket": row["ticket"], "true_value": "8"})
    assert {key: first[key] for key in shown} == shown
    assert 8 in finished(client).row(0)


@pytest.mark.parametrize(("kind", "write"), [("xlsx", "write_excel"), ("jsonl", "write_ndjson")])
def test_a_file_comes_back_in_its_own_format(kind, write, client_of, invoices, tmp_path):
    getattr(invoices(2), write)(file := tmp_path / f"monday.{kind}")
    client_of().post(f"/api/batches?name={file.name}", content=file.read_bytes())
    work(client := client_of(), "Ann")
    client.post("/api/batches/1/release")
    answer = client.get(f"/api/batches/1/file?format={kind}")
    assert answer.headers["content-disposition"].endswith(f"monday-done.{kind}")
    file.write_bytes(answer.content)
    assert greenlane.read(file)["final"].to_list() == ["v1-0", "v1-1", "v1-2", "v1-3"]
