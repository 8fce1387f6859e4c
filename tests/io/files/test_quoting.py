import polars as pl
import pytest


@pytest.mark.parametrize(
    "words",
    [['"Keep', "it", 'dry"'], ['"', "a", '"'], ['"Keep"', "it", ""], ['5"', '"a"', '""'], ['"a']],
)
@pytest.mark.parametrize("line", ["{0}\t{1}\t0.5", "{0}\t0.5\t{1}", "{1}\t{0}\t0.5"])
def test_quotes_in_a_bare_tsv_are_text(opened, words, line):
    lines = [line.replace("0.5", "score").format("id", "who")]
    lines += [line.format(number, word) for number, word in enumerate(words)]
    assert opened("\n".join(lines)).column("who").fill_null("").to_list() == words


def test_a_pair_of_quotes_in_a_tsv_joins_no_cells(opened):
    assert opened('a\tb\tscore\n"x\ty"\t0.5\n').frame().rows() == [('"x', 'y"', "0.5")]


@pytest.mark.parametrize("cell", ["a\nb", "a\tb", 'say "a"', "a\n\tb", '"'])
def test_a_tsv_from_a_csv_writer_is_unquoted(opened, cell):
    frame = pl.DataFrame({"id": ["1", "2"], "score": ["0.5", "1"], "who": [cell, "c"]})
    assert opened(frame.write_csv(separator="\t")).frame().equals(frame)


def test_a_stray_quote_alters_no_cell(opened):
    table = opened('who,score\n  in ,1\n5" pipe,1\n"a, b",1\n"Best" Buy,1\n6",1\n "c" ,1\n')
    assert table.column("who").to_list() == ["  in ", '5" pipe', "a, b", '"Best" Buy', '6"', "c"]
