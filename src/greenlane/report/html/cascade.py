"""A cascade's page."""

from greenlane.policy.schema import Rule, StoredPolicy
from greenlane.report.html import headline, methods
from greenlane.report.html.policy import on_hold
from greenlane.report.html.sheet import Block, Section, Sheet, TableBlock, Text, Tile
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.text.cascade import order_of, price, uses
from greenlane.report.wording.verdict import verdict_of
from greenlane.words import count


def sheet(policy: StoredPolicy) -> Sheet:
    cascade, verdict, terms = (
        policy.cascade,
        verdict_of(policy),
        Nouns("row", policy.stage.axis.event),
    )
    assert cascade is not None
    assert verdict is not None
    cost = Tile("Cost per row", price(cascade.cost), f"a review costs {price(cascade.review_cost)}")
    rule = policy.rule or Rule()
    header, rows = uses(policy, cascade, 1 - verdict.evidence.accepted_share)
    blocks: list[Block] = [
        Text(
            f"Ask {order_of(policy)}. A row goes on only if the answer so far is not sure enough."
        ),
        TableBlock(header=header, rows=rows, left=(0, 5)),
    ]
    return Sheet(
        subject=f"Cascade from {count(verdict.evidence.labels, 'checked row')}",
        headline=on_hold(policy, terms)
        if policy.stage.holds
        else headline.of_verdict(verdict, rule, cost, [], terms),
        notes=policy.notes,
        sections=[
            *[Section("Who answers?", blocks)] * bool(policy.stages),
            methods.what_would_change(terms),
            for_analysts(policy),
        ],
    )
