"""A questions policy, or its audit, as text: a line for each question."""

from greenlane.policy.schema import Change
from greenlane.questions.auditing import QuestionsAudit
from greenlane.questions.policy import Questions
from greenlane.questions.question import Question
from greenlane.report.text import audit, policy
from greenlane.report.text.common import between, figure
from greenlane.report.text.page import Page
from greenlane.words import percent, setting


def write(result: Questions | QuestionsAudit, page: Page) -> None:
    if isinstance(result, Questions):
        _policy(result, page)
    else:
        _audit(result, page)


def _change(change: Change | None) -> str:
    return "-" if change is None else f"{figure(change.before)} to {figure(change.after)}"


def _policy(saved: Questions, page: Page) -> None:
    fitted = {name: q.policy for name, q in saved.questions.items() if q.policy is not None}
    if fitted:
        _rule(saved, page)
        page.gap()
        header = ["Question", "Labels", "Method", "Held-out log loss", "Answered", "Wrong"]
        header = header[: 3 if saved.vegaml else None]
        rows = [_line(name, saved.questions[name])[: len(header)] for name in fitted]
        page.table(header, rows, (0, 2))
        page.gap()
    for name, question in saved.questions.items():
        for note in _notes(question):
            page.say(f"{name}: {note}", style="warning", hang=2)
    if saved.model_id is not None:
        page.say(f"For model {saved.model_id!r} only.")
    for name, each in fitted.items() if page.detail else ():
        page.gap()
        page.say(f"Question {name}", style="strong")
        policy.write(each, page)


def _rule(saved: Questions, page: Page) -> None:
    policies = [question.policy for question in saved.questions.values() if question.policy]
    if saved.max_error is not None and any(p.verdict and p.verdict.proved for p in policies):
        page.say(
            f"For each question, with {setting(saved.confidence_level)} confidence, at most "
            f"{setting(saved.max_error)} of the answers that do not abstain are wrong.",
            style="strong",
        )
        page.say("This assumes the same model, and examples drawn at random from texts like yours.")
    elif saved.max_error is not None:
        page.say("Every answer abstains.", style="bad")
    if saved.set_coverage is not None:
        verb = "are meant to hold" if saved.vegaml else "hold"
        text = f"Prediction sets {verb} the true option {setting(saved.set_coverage)} of the time."
        if saved.vegaml:
            text += " By vegaml's rule, an answer abstains only if its set would be empty."
        elif saved.max_error is None:
            text += " An answer abstains unless its set is one clear option."
        if saved.max_error is None:
            text += " The remaining answers have no error limit"
            text += "." if saved.vegaml else "; to prove one, add `max_error=5%`."
        page.say(text)


def _line(name: str, question: Question) -> list[str]:
    fitted = question.policy
    assert fitted is not None
    seen = fitted.verdict.evidence if fitted.verdict else None
    return [
        name,
        f"{question.labels:,}",
        "head" if question.head else fitted.stage.method if question.calibrated else "raw",
        _change(fitted.held_out.log_loss if fitted.held_out else None),
        percent(seen.accepted_share if seen else None),
        percent(seen.error_rate if seen else None),
    ]


def _notes(question: Question) -> list[str]:
    fitted, tried = question.policy, question.head_log_loss
    if fitted is None:
        return [f"Passes through uncalibrated: it {question.why} and has {question.labels:,}."]
    notes = list(fitted.notes)
    if fitted.verdict and fitted.rule and fitted.rule.max_error and not fitted.verdict.proved:
        notes.insert(0, fitted.verdict.statement)
    if tried is not None and tried.after is None:
        notes.append("There are too few checks to try a head.")
    elif tried is not None and question.head is None:
        notes.append(
            f"A head was not clearly better (log loss {_change(tried)}), so it was dropped. "
            "Fitting without `features` makes better use of the checks."
        )
    return notes


def _audit(report: QuestionsAudit, page: Page) -> None:
    rows, notes = [], []
    for name, each in report.questions.items():
        check, ends = each.audit.policy, each.set_coverage_interval
        assert check is not None
        shares = (each.set_coverage, check.accepted_share, check.error_rate, check.error_upper)
        rows.append([name, f"{each.audit.rows:,}", _change(each.log_loss), *map(percent, shares)])
        if report.set_coverage and ends and ends[1] < report.set_coverage:
            notes.append(
                f"{name}: Its sets cover {between(ends)}, short of {setting(report.set_coverage)}."
            )
        if check.status and check.max_error:
            status = "neither proved nor broken" if check.status == "undecided" else check.status
            notes.append(f"{name}: The {setting(check.max_error)} limit is {status}.")
    page.table(["Question", "Labels", "Log loss", "In set", "Answered", "Wrong", "At most"], rows)
    page.gap()
    page.say("Log loss is raw to calibrated. Wrong is among the answers that do not abstain.")
    for note in notes + [f"{name}: Not judged ({why})." for name, why in report.skipped.items()]:
        page.say(note, hang=2)
    for name, each in report.questions.items() if page.detail else ():
        page.gap()
        page.say(f"Question {name}", style="strong")
        audit.write(each.audit, page)
