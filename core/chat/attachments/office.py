"""Read the text of Word, Excel and PowerPoint files. `convert` runs this in a process of its own."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from typing import Any

from core.domain.html_text import html_to_text

_MAX_DIGITS = 15
"""Excel shows no more, so 0.1 + 0.2 reads as 0.3."""


def read_word(file: io.BytesIO) -> Iterator[str]:
    import mammoth

    without_images = mammoth.images.img_element(lambda image: {})
    yield html_to_text(mammoth.convert_to_html(file, convert_image=without_images).value)


def read_excel(file: io.BytesIO) -> Iterator[str]:
    """Yield each visible sheet's rows. A formula gives the value that was saved with it, or else itself."""
    from openpyxl import load_workbook

    values = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    formulas = load_workbook(io.BytesIO(file.getvalue()), read_only=True, keep_links=False)
    for sheet, with_formulas in zip(values.worksheets, formulas.worksheets, strict=True):
        if sheet.sheet_state == "visible":
            for each in (sheet, with_formulas):
                each.reset_dimensions()  # Some programs state a wrong size, which would cut the sheet short.
            rows = zip(sheet.iter_rows(), with_formulas.iter_rows(values_only=True), strict=True)
            yield from _section(f"Sheet: {sheet.title}", (_row(map(_cell_text, *row)) for row in rows))


def read_powerpoint(file: io.BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        spoken = [f"Notes: {notes.text}"] if notes is not None and notes.text.strip() else []
        lines = [*_shape_lines(slide.shapes), *spoken]
        yield from _section(f"Slide {number}", (line.replace("\v", "\n") for line in lines))


READERS: dict[str, Callable[[io.BytesIO], Iterator[str]]] = {
    "word/document": read_word,
    "xl/workbook.xml": read_excel,
    "ppt/presentation.xml": read_powerpoint,
}
"""By the beginning of the name of the main part in the file's zip."""


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines that are not blank, under the heading if there are any."""
    for number, line in enumerate(filter(str.strip, lines)):
        yield line if number else f"\n## {heading}\n{line}"


def _row(cells: Iterable[str]) -> str:
    return " | ".join(" ".join(cell.split()) for cell in cells).rstrip(" |")


def _cell_text(cell: Any, formula: object) -> str:
    value = cell.value
    if value is None:
        return formula if isinstance(formula, str) and cell.data_type != "str" else ""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    number_format = cell.number_format or ""
    if number_format.partition(";")[0].endswith("0%"):
        return f"{value * 100:.{_MAX_DIGITS}g}%"
    if isinstance(value, int) and set(number_format) == {"0"}:  # A postcode or a part number keeps its zeros.
        return str(value).zfill(len(number_format))
    return f"{value:.{_MAX_DIGITS}g}"


def _shape_lines(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_lines(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            with suppress(ValueError, NotImplementedError):  # python-pptx does not know every kind of chart.
                for plot in shape.chart.plots:
                    yield _row(["Chart", *plot.categories])
                    yield from (_row([series.name, *map(str, series.values)]) for series in plot.series)
