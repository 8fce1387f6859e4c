"""Bring the content of a released format up to the current one. It works on plain JSON."""

from typing import Any

_ENVELOPE = ("format", "version", "checksum")


def policy_from_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Version 1 was one stage, with a threshold for each segment and its verdict in words."""
    stage = {key: value for key, value in saved.items() if key not in _ENVELOPE}
    content = {key: stage.pop(key) for key in ("rule", "notes", "vectors")}
    if verdict := stage.pop("verdict"):
        texts = {key: verdict.pop(key) for key in ("statement", "assumes", "next_step")}
        reasons = {key: [_as_worded(text)] for key, text in texts.items() if text}
        content["certificate"] = verdict | {"reasons": reasons}
    if rule := content["rule"]:
        cutting = ("max_error", "review_cost", "review_budget", "threshold")
        by_sets = all(rule[key] is None for key in cutting)
        stage |= {
            "decides_by": "sets" if by_sets else "regions",
            "pooled": rule["promise"] != "each",
        }
    if stage.get("pool"):
        stage["pool"]["proved"] = bool(verdict and verdict["proved"])
    for segment in stage["segments"]:
        if (threshold := segment.pop("threshold")) is not None:
            segment["regions"] = [{"action": "accept", "threshold": threshold}]
        if why := segment.pop("why"):
            segment["reason"] = _as_worded(why)
    return content | {"stages": [stage]}


def questions_from_1(saved: dict[str, Any]) -> dict[str, Any]:
    for question in saved["questions"].values():
        question["policy"] = question["policy"] and policy_from_1(question["policy"])
    return {key: value for key, value in saved.items() if key not in _ENVELOPE}


def _as_worded(text: str) -> dict[str, Any]:
    return {"code": "as_worded", "values": {"text": text}}
