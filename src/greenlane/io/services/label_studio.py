"""Label Studio's JSON export: a row for each predicted answer, or for each verdict on a lane."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.match import ABSENT
from greenlane.io.objects import series
from greenlane.io.services.sdk import DAMAGE, Json
from greenlane.io.table import Table
from greenlane.words import count

_TICKET = "lane_row"
_VERDICT = ("correct", "true_value")  # The controls of a lane's tasks.
_PLACE = ("start", "end", "startOffset", "endOffset", "x", "y", "width", "height", "points", "rle")
Answers = dict[tuple[str, str], tuple[str, float | None]]  # By control and place: text and score.


def recognises(task: object) -> bool:
    return (
        isinstance(task, Mapping)
        and isinstance(task.get("data"), Mapping)
        and isinstance(task.get("annotations"), list)
        and all(isinstance(x, Mapping) and "result" in x for x in task["annotations"])
    )


def table_of(tasks: Sequence[Json], name: str) -> Table | None:
    """Return None if the tasks are not a lane's and have no predictions."""
    try:
        is_lane = _TICKET in tasks[0]["data"]
        found = [
            (number, row)
            for turn, task in enumerate(tasks, 1)
            for number in [task.get("id", turn)]
            for row in (_verdicts(task) if is_lane else _predicted(task, number))
        ]
    except DAMAGE as error:
        raise InputError(
            f"{name} is not a whole export from Label Studio ({error!r}). Export it again as JSON."
        ) from None
    if not (rows := [row for _, row in found]):
        return None
    split = sum(row.pop("split", False) for row in rows)
    columns = dict.fromkeys(column for row in rows for column in row)
    table = Table.of(pl.DataFrame({x: series([row.get(x) for row in rows]) for x in columns}))
    table.where = lambda row: f"{name}, task {found[row][0]}"
    if split:
        table.notes = (f"{name}: annotations differ on {count(split, 'answer')}, taken as wrong.",)
    return table


def _annotations(task: Json) -> list[Json]:
    """Return those that were not skipped or, if any is marked as the ground truth, only those."""
    given = [each for each in task["annotations"] if not each.get("was_cancelled")]
    return [each for each in given if each.get("ground_truth")] or given


def _answers(results: Sequence[Json]) -> Answers:
    answers: Answers = {}
    for result in results:
        value, kind = result.get("value", {}), result["type"]
        said = value.get("text" if kind == "textarea" else kind)
        if said is None:  # A relation, or a region whose label is in a result of its own.
            continue
        # Label Studio saves a region that was not moved with slightly different decimals.
        place = {key: value[key] for key in _PLACE if key in value}
        rounded = json.loads(json.dumps(place), parse_int=float, parse_float=_two_decimals)
        parts = said if isinstance(said, list) else [said]
        texts = ["/".join(x) if isinstance(x, list) else str(x) for x in parts]
        text = "\n".join(texts) if kind == "textarea" else ", ".join(sorted(texts))
        answers[result["from_name"], json.dumps(rounded)] = text, result.get("score")
    return answers


def _two_decimals(number: str) -> float:
    return round(float(number), 2)


def _verdicts(task: Json) -> list[dict[str, Any]]:
    rows = []
    for annotation in _annotations(task) or [{"result": []}]:
        said = {control: text for (control, _), (text, _) in _answers(annotation["result"]).items()}
        user = annotation.get("completed_by")
        checker = user.get("email") if isinstance(user, Mapping) else user and f"user {user}"
        verdict = {control: said.get(control) for control in _VERDICT}
        rows.append({_TICKET: task["data"][_TICKET], **verdict, "checker": checker})
    return rows


def _predicted(task: Json, number: object) -> list[dict[str, Any]]:
    annotations = _annotations(task)
    # An export may hold only the predictions' ids, and then an annotation has the one it began as.
    predictions = [*(x.get("prediction") for x in annotations), *task.get("predictions", ())]
    whole = [x for x in predictions if isinstance(x, Mapping) and x.get("result")]
    if not whole:
        return []
    prediction, truths = whole[-1], [_answers(each["result"]) for each in annotations]
    data = {f"data_{k}": x for k, x in task["data"].items() if not isinstance(x, dict | list)}
    rows = []
    for key, (answer, score) in _answers(prediction["result"]).items():
        labels = {truth[key][0] if key in truth else ABSENT for truth in truths}
        rows.append(
            {
                "document": number,
                "field": key[0],
                "predicted": answer,
                "score": prediction.get("score") if score is None else score,
                "label": min(labels - {answer} or labels, default=None),
                "model_version": prediction.get("model_version"),
                "split": len(labels) > 1,
                **data,
            }
        )
    return rows
