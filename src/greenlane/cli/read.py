"""greenlane read"""

import sys

from greenlane.cli.options import Files, Output
from greenlane.cli.output import emit, page_for, working
from greenlane.engines.overwriting import refuse_to_lose_checks
from greenlane.io.files.write import refuse_input, write_table
from greenlane.io.opening import with_labels
from greenlane.io.sources import Reading, open_table
from greenlane.words import count


def read(
    files: Files,
    /,
    *,
    output: Output = None,
    labels: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> None:
    """Turn a document service's responses into a table of document, field, predicted and score.

    Args:
        files: Responses from Textract, Azure Document Intelligence or Content Understanding, or
            Google Document AI; Mailwoman parse trees; or any table.
        output: Where to write the table, in the format of the extension. The default is CSV on
            standard output.
        labels: File of true values, joined by document and field.
        sheet: Sheet of a workbook.
        encoding: Encoding of a text file that is not UTF-8, UTF-16 or cp1252.
    """
    output = output or "-"
    with working("Reading"):
        table = open_table(files, reading=Reading(sheet=sheet, encoding=encoding))
        table = with_labels(table, labels, (), encoding)
        refuse_input(output, table.paths)
        refuse_to_lose_checks(output, [table])
        write_table(table, {}, output, inputs=table.paths)
    stream = sys.stderr if output == "-" else sys.stdout
    page = page_for(stream)
    page.say(count(table.height, "row") + ("." if output == "-" else f" written to {output}."))
    page.notes(table.notes)
    emit(page, stream)
