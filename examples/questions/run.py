"""Answer typed questions with a frozen model, and pass what it is unsure of to a second check."""

import argparse
import random
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import labels
import model
import simulate
from labels import Example
from second_check import SecondCheck

import greenlane
from greenlane import questions

HELD_OUT = 0.25
REVIEW_COST = 100
STAGES = {"model": {"cost": 1}, "second check": {"cost": 5, "scale": "raw"}}
Served = Callable[[str], dict[str, Any]]
Ask = Callable[[Mapping[str, Any]], dict[str, Any]]


def share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})" if whole else "0"


def winner(answer: dict[str, Any]) -> str:
    return max(answer["probs"], key=answer["probs"].get)


def show_fit(report: questions.QuestionsAudit) -> None:
    width = max(map(len, ["Question", *report.questions]))
    print(f"\n{'Question':<{width}}  {'Right':>16}  {'Log loss':>14}  Truth in set  Set size")
    for name, each in report.questions.items():
        right = f"{each.accuracy.before:.1%} to {each.accuracy.after:.1%}"
        loss = f"{each.log_loss.before:.2f} to {each.log_loss.after:.2f}"
        print(
            f"{name:<{width}}  {right:>16}  {loss:>14}"
            f"{each.set_coverage:>14.1%}{each.set_size:>10.2f}"
        )
    for name, why in report.skipped.items():
        print(f"{name:<{width}}  {why}")


def model_stage(served: Served, name: str) -> Ask:
    def ask(row: Mapping[str, Any]) -> dict[str, Any]:
        answer = served(row["text"])["answers"][name]
        return {"predicted": winner(answer), "score": answer["probs"][winner(answer)]}

    return ask


def prove_cascade(
    name: str, ask: dict[str, Ask], checked: list[Example], max_error: str
) -> greenlane.Policy:
    """Put every checked text to both stages, as a table with a row for each text and stage."""
    rows = [
        {"id": number, "model": stage, "label": found[name], **answer({"text": text})}
        for number, (text, found) in enumerate(checked)
        if name in found
        for stage, answer in ask.items()
    ]
    return greenlane.cascade(
        rows, STAGES, review_cost=REVIEW_COST, max_error=max_error, of="all", all_checked=True
    )


def show_routes(
    name: str, route: greenlane.Policy, ask: dict[str, Ask], held: list[Example]
) -> None:
    """Send each text through the cascade, which asks a stage only if needed, and count errors."""
    wrong: dict[str, list[bool]] = {stage: [] for stage in ask}
    asked = [(text, found[name]) for text, found in held if name in found]
    for text, label in asked:
        decision = route.decide({"text": text}, ask=ask)
        if decision.stage is not None:
            wrong[decision.stage].append(decision.predicted != label)
    for stage, errors in wrong.items():
        answered, missed = share(len(errors), len(asked)), share(sum(errors), len(errors))
        done = f"answers {answered}, with {missed} wrong"
        print(f"  {stage:<14}{done if stage in route.stages else 'is not worth asking'}")
    print(f"  {'a person':<14}gets {share(len(asked) - sum(map(len, wrong.values())), len(asked))}")


def study(options: argparse.Namespace) -> None:
    unknown = options.out_of_scope
    asked, examples = (
        labels.read(options.labels, unknown) if options.labels else simulate.messages()
    )
    random.Random(0).shuffle(examples)
    examples = examples[: options.rows]
    strays = [example for example in examples if unknown in example[1].values()]
    examples = [example for example in examples if unknown not in example[1].values()]
    cut = round(HELD_OUT * len(examples))
    # Both stages learn from `taught`, so it takes other texts to prove a cascade of them.
    held, checked, taught = examples[:cut], examples[cut : 2 * cut], examples[2 * cut :]

    policy = questions.fit(
        {"questions": asked, "examples": taught},
        model.decide,
        features=model.embed,
        max_error=options.max_error,
        set_coverage=options.set_coverage,
        model_id=model.MODEL_ID,
    )
    report = questions.audit(
        {"questions": asked, "examples": held}, model.decide, features=model.embed, policy=policy
    )
    print(f"{options.labels or 'Simulated messages'}: {len(taught):,} to fit.")
    print(f"Another {cut:,} prove each cascade, and {cut:,} are held out.")
    print(f"Held-out figures of {model.MODEL_ID}, before and after the fit:")
    show_fit(report)

    served = policy.wrap(model.decide, features=model.embed)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(asked, 1):
        if not any(name in found for _, found in taught):
            continue
        ask = {"model": model_stage(served, name), "second check": SecondCheck(taught, name)}
        route = prove_cascade(name, ask, checked, options.max_error)
        route.save(options.output.with_name(f"cascade-{number}.json"))
        print(f"\n{name}: {route.verdict.statement}")
        show_routes(name, route, ask, held)
        if outside := [example for example in strays if example[1].get(name) == unknown]:
            print(f"{name}, on {len(outside):,} texts out of scope, where nothing is promised:")
            show_routes(name, route, ask, outside)

    policy.save(options.output)
    print(f"\nWrote {options.output}, and a cascade for each question beside it.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("labels", nargs="?", type=Path, help="a labels file or a table (default: simulated)")
    add("--max-error", default="5%", help="the most texts that may get a wrong answer")
    add("--set-coverage", default="95%", help="how often a prediction set holds the truth")
    add("--out-of-scope", metavar="LABEL", help="keep this label from the fit, and report it apart")
    add("--rows", type=int, help="use a random sample of this many texts")
    add("-o", "--output", type=Path, default=Path("build/questions/policy.json"))
    try:
        study(parser.parse_args())
    except (greenlane.InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
