"""Helpers that make tables from bytes, frames and cell values."""

import io

import xlsxwriter

from arhide.io.source import Source
from arhide.io.table import read_table
from arhide.io.writer import write_table


def read_content(content, name="data", **options):
    """Open text or bytes as a table."""
    chunk = content.encode() if isinstance(content, str) else content
    return read_table(Source.from_bytes(name, [chunk]), **options)


def rewrite_table(table, output=None, frame=None):
    """Return the bytes of `frame`, by default the table's own rows, in the table's dialect."""
    frame = table.frame if frame is None else frame
    return write_table(frame, table.get_dialect(output)).read_bytes()


def build_workbook(rows, customize=None, sheet_name=None):
    """Return xlsx bytes. `customize(workbook, sheet)` runs after `rows` have been written."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet(sheet_name)
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        if customize:
            customize(workbook, sheet)
    return buffer.getvalue()
