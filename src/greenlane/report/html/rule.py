"""The section that follows the first screen wherever there is a rule."""

from greenlane.policy.schema import StoredPolicy
from greenlane.report.html.sheet import Block, Section, TableBlock, Text
from greenlane.report.wording.rule import rules_of


def sections(policy: StoredPolicy | None, *, broken: bool = False) -> list[Section]:
    blocks: list[Block] = []
    for rule in rules_of(policy) if policy else ():
        rows = list(zip(*rule.columns.values(), strict=True))
        table = TableBlock(header=list(rule.columns), rows=rows, left=range(len(rule.columns)))
        blocks += [Text(rule.lead), table, Text(rule.exceptions)]
    return [Section("The rule" + " that no longer holds" * broken, blocks)] * bool(blocks)
