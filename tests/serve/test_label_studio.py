"""Files for and from Label Studio. Its SDK confirms that those used here have its format."""

import json
from pathlib import Path

import pytest

import greenlane
from greenlane.tasks.lane.label_studio import LABELING_CONFIG

OTHER_PROJECT = """<View><Text name="text" value="$text"/>
<Choices name="topic" toName="text"><Choice value="bill"/><Choice value="spam"/></Choices>
<Labels name="entity" toName="text"><Label value="CITY"/><Label value="NAME"/></Labels></View>"""


def result(control, kind, target="text", **value):
    return {"from_name": control, "to_name": target, "type": kind, "value": value}


def annotation(*results, **more):
    return {"completed_by": 7, "result": list(results), **more}


def verdict(word, value=None):
    results = [result("correct", "choices", "answer", choices=[word])]
    results += [result("true_value", "textarea", "answer", text=[value])] * bool(value)
    return annotation(*results)


def topic(name):
    return result("topic", "choices", choices=[name])


def entity(name, start):
    return result("entity", "labels", start=start, end=start + 4, text="Oslo", labels=[name])


def task(number, predicted, score, *annotations):
    prediction = {"result": predicted, "score": score, "model_version": "v1"}
    data = {"text": f"Mail {number}"}
    return {"id": number, "data": data, "predictions": [prediction], "annotations": annotations}


EXPORT = [
    task(1, [topic("bill")], 0.9, annotation(topic("bill"))),
    task(2, [topic("bill")], 0.6, annotation(topic("spam"))),
    task(3, [topic("spam")], 0.8, annotation(was_cancelled=True)),
    task(4, [topic("spam")], 0.7, annotation(topic("spam")), annotation(topic("bill"))),
    task(
        5,
        [topic("spam")],
        0.5,
        annotation(topic("spam"), ground_truth=True),
        annotation(topic("bill")),
    ),
    task(
        6,
        [entity("CITY", 0) | {"score": 0.95}, entity("NAME", 9)],
        0.4,
        annotation(entity("CITY", 0)),
    ),
]


@pytest.fixture
def tasks(command, ledger, invoices):
    greenlane.Lane(ledger).add(invoices(2))
    assert "Wrote 4 tasks" in command("lane label-studio", ledger).out
    return json.loads(Path("tasks.json").read_text())


def test_tasks_go_out_blind_and_their_annotations_are_recorded(tasks, command, ledger):
    assert "confidence" not in json.dumps(tasks)
    assert "not replaced" in command("lane label-studio", ledger).err

    def record(*annotations):
        export = [x | {"annotations": own} for x, own in zip(tasks, annotations, strict=True)]
        Path("export.json").write_text(json.dumps(export))
        return command("lane record", ledger, "export.json")

    yes = verdict("yes")
    assert "two different verdicts" in record([yes, verdict("no")], [], [], []).err
    assert "Recorded 1 verdict" in record([yes], [], [annotation(was_cancelled=True)], []).text
    assert record([yes], [yes], [verdict("no")], [verdict("no", "v1-3")]).status == 0
    lane = greenlane.Lane(ledger)
    assert lane.release()["final"].to_list() == ["v1-0", "v1-1", None, "v1-3"]
    assert lane.status().checkers == {"user 7": 4}


def test_the_id_of_a_task_is_not_taken_for_that_of_a_row(command):
    lane = greenlane.Lane("x.lane", max_error="1%", id="document")
    lane.add({"document": [2, 1], "score": [0.5, 0.6]})
    command("lane label-studio x.lane")
    first, _ = json.loads(Path("tasks.json").read_text())
    Path("export.json").write_text(json.dumps([first | {"id": 1, "annotations": [verdict("no")]}]))
    lane.record("export.json")
    assert lane.to_check()["document"].to_list() == [1]


def test_an_export_with_predictions_is_a_table(command):
    Path("export.json").write_text(json.dumps(EXPORT))
    with pytest.warns(UserWarning, match="annotations differ on 1 answer"):
        table = greenlane.read("export.json")
    assert table.select("document", "field", "predicted", "score", "label").rows() == [
        (1, "topic", "bill", 0.9, "bill"),
        (2, "topic", "bill", 0.6, "spam"),
        (3, "topic", "spam", 0.8, None),
        (4, "topic", "spam", 0.7, "bill"),
        (5, "topic", "spam", 0.5, "spam"),
        (6, "entity", "CITY", 0.95, "CITY"),
        (6, "entity", "NAME", 0.4, "(absent)"),
    ]
    assert "6 checked" in command("audit export.json").text


def test_paths_into_an_export_still_read_it_as_plain_json(command):
    Path("export.json").write_text(json.dumps(EXPORT[:2]))
    choice = "[0]/result[0]/value/choices[0]"
    paths = (
        f"--score predictions[0]/score --predicted predictions{choice} --label annotations{choice}"
    )
    assert command(f"audit export.json {paths}").status == 0


@pytest.mark.servers
def test_the_sdk_accepts_the_interface_the_tasks_and_the_exports_used_here(tasks):
    from label_studio_sdk.label_interface import LabelInterface
    from label_studio_sdk.label_interface.objects import AnnotationValue, TaskValue

    ours, other = LabelInterface(Path("tasks.xml").read_text()), LabelInterface(OTHER_PROJECT)
    ours.validate()
    assert ours.config == LABELING_CONFIG
    assert all(ours.validate_task(each) and TaskValue(**each) for each in tasks)
    assert not ours.validate_task({"data": {}})
    assert ours.validate_annotation(verdict("cannot tell"))
    assert not ours.validate_annotation(verdict("maybe"))
    regions = ours.create_regions({"correct": "no", "true_value": "v1-3"})
    made = AnnotationValue(completed_by=7, result=regions).model_dump()["result"]
    own = verdict("no", "v1-3")["result"]
    assert [{key: each[key] for key in own[0]} for each in made] == own
    for each in EXPORT:
        assert TaskValue(**each)
        assert all(map(other.validate_prediction, each["predictions"]))
        assert all(map(other.validate_annotation, each["annotations"]))
