"""The rows to check as Label Studio tasks. `io.services.label_studio` reads its export back."""

from typing import Any

from greenlane.lane.journal import Journal
from greenlane.lane.terms import TICKET
from greenlane.lane.verdicts import CANNOT_TELL, CORRECT, TRUE_VALUE
from greenlane.tasks.lane.blind_rows import BlindRows

LABELING_CONFIG = f"""<View>
  <Text name="context" value="$context"/>
  <Header value="$field"/>
  <Text name="answer" value="$answer"/>
  <Choices name="{CORRECT}" toName="answer" choice="single-radio" showInline="true" required="true">
    <Choice value="yes" hotkey="1"/>
    <Choice value="no" hotkey="2"/>
    <Choice value="{CANNOT_TELL}" hotkey="3"/>
  </Choices>
  <TextArea name="{TRUE_VALUE}" toName="answer" maxSubmissions="1" editable="true"
            placeholder="If it is wrong, the true value, or (absent)"/>
</View>
"""


def tasks_to_check(journal: Journal) -> list[dict[str, Any]]:
    """Return a task for each row that waits. None has a prediction, which would show its score."""
    tasks = []
    with journal.current():
        for number, batch in journal.book.open.items():
            rows = BlindRows(journal, number, pending := batch.pending_rows.tolist())
            for row in map(rows.__getitem__, pending):
                lines = (f"{column}: {cell}" for column, cell in row.context.items())
                own = {
                    TICKET: row.ticket,
                    "field": row.field or "Is this right?",
                    "answer": row.answer or ("" if row.answer is None else "(blank)"),
                    "context": "\n".join(lines),
                }
                tasks.append({"data": row.context | own})
    return tasks
