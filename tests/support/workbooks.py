"""Builds workbooks for the reader tests."""

import io

import xlsxwriter


def build_workbook(merged_ranges=(), hidden_rows=(), **sheets):
    """Return an xlsx file. A cell `(value, code)` gets that number format."""
    stream = io.BytesIO()
    options = {"default_date_format": "yyyy-mm-dd", "in_memory": True}
    with xlsxwriter.Workbook(stream, options) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for cell_range in merged_ranges:
                sheet.merge_range(cell_range, "")
            for row_number in hidden_rows:
                sheet.set_row(row_number - 1, options={"hidden": True})
            for row_index, row in enumerate(rows):
                for column_index, cell in enumerate(row):
                    value, code = cell if isinstance(cell, tuple) else (cell, None)
                    style = code and book.add_format({"num_format": code})
                    sheet.write(row_index, column_index, value, style)
    return stream.getvalue()


def get_column(instance, name):
    return [project.get(name) for project in instance.projects]
