import csv
import io

import pytest

from arhide.io.serialization import encode_csv, is_html_path


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("item", ["=1", "x;=2+2", "x,=2", "x\t@y", 'x;"=2', "x\n-1", "x; +1"])
def test_no_cell_starts_formula_with_any_separator(item, separator):
    text = b"".join(encode_csv(["line", "item"], [[1, item]])).decode()
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    "path, expected",
    [("r.HTML", True), ("r.htm.ZST", True), ("r.html.gz", True), ("r.json", False)],
)
def test_is_html_path_ignores_case_and_compression(path, expected):
    assert is_html_path(path) == expected
