"""Read the text of Word, Excel and PowerPoint files. `convert` runs this in a process of its own."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import partial
from typing import Any
from zipfile import ZipFile

from core.domain.html_text import html_to_text

_MAX_DIGITS = 15
"""Excel shows no more, so 0.1 + 0.2 reads as 0.3."""
_EAST_ASIAN_DATE_FORMATS = {*range(27, 37), *range(50, 59)}
"""The ids of built-in formats such as 2027년 3월 1일, which openpyxl reads as numbers."""
_CURRENCY = re.compile(r"\[\$([^]-]+)|(?<!\[)([$€£¥₩₹])")
_SIMPLE_FIELD_TAG = re.compile(rb"</?w:fldSimple\b[^<>]*>")
"""mammoth drops the text inside this tag, such as a date, a merged name or a table's number."""
_WORKBOOK_PART = re.compile(r"xl/workbook\d*\.xml")
_WORD_EXTRAS = {"Headers and footers": r"word/(header|footer)\d*\.xml", "Comments": r"word/comments\.xml"}


def read_word(file: io.BytesIO) -> Iterator[str]:
    import mammoth

    archive, copy = ZipFile(file), io.BytesIO()
    parts = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(copy, "w") as target:
        for name, content in parts.items():
            target.writestr(name, _SIMPLE_FIELD_TAG.sub(b"", content))
    without_images = mammoth.images.img_element(lambda image: {})
    yield html_to_text(mammoth.convert_to_html(copy, convert_image=without_images).value)
    for heading, names in _WORD_EXTRAS.items():
        lines = (line for name, xml in parts.items() if re.fullmatch(names, name) for line in _paragraphs(xml))
        yield from _section(heading, dict.fromkeys(lines))


def read_excel(file: io.BytesIO) -> Iterator[str]:
    """Yield each visible sheet's rows. A formula gives the value that was saved with it, or else itself."""
    from openpyxl import load_workbook

    values = load_workbook(file, read_only=True, data_only=True, keep_links=False)
    formulas = load_workbook(io.BytesIO(file.getvalue()), read_only=True, keep_links=False)
    # Programs that do not calculate save 0 for each formula, and ask Excel to calculate on opening.
    archive = ZipFile(file)
    main_part = min(filter(_WORKBOOK_PART.match, archive.namelist()))
    is_calculated = b'fullCalcOnLoad="1"' not in archive.read(main_part)
    cell_text = partial(_cell_text, is_calculated=is_calculated)
    for sheet, with_formulas in zip(values.worksheets, formulas.worksheets, strict=True):
        if sheet.sheet_state == "visible":
            for each in (sheet, with_formulas):
                each.reset_dimensions()  # Some programs state a wrong size, which would cut the sheet short.
            rows = zip(sheet.iter_rows(), with_formulas.iter_rows(values_only=True), strict=True)
            yield from _section(f"Sheet: {sheet.title}", (_row(map(cell_text, *row)) for row in rows))


def read_powerpoint(file: io.BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        spoken = [f"Notes: {notes.text}"] if notes is not None and notes.text.strip() else []
        diagrams = (link.target_part.blob for link in slide.part.rels.values() if link.reltype.endswith("/diagramData"))
        lines = [*_shape_lines(slide.shapes), *(line for xml in diagrams for line in _paragraphs(xml)), *spoken]
        yield from _section(f"Slide {number}", (line.replace("\v", "\n") for line in lines))


READERS: dict[re.Pattern[str], Callable[[io.BytesIO], Iterator[str]]] = {
    re.compile(r"word/document"): read_word,
    _WORKBOOK_PART: read_excel,
    re.compile(r"ppt/presentation\d*\.xml"): read_powerpoint,
}
"""By the beginning of the name of the main part in the file's zip."""


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines that are not blank, under the heading if there are any."""
    for number, line in enumerate(filter(str.strip, lines)):
        yield line if number else f"\n## {heading}\n{line}"


def _paragraphs(xml: bytes) -> Iterator[str]:
    """Yield the text of a part that the libraries do not read, such as a header or a SmartArt diagram."""
    from defusedxml.ElementTree import ParseError, fromstring

    with suppress(ParseError):  # A damaged header must not cost the whole document.
        for paragraph in fromstring(xml).iterfind(".//{*}p"):
            nodes = (node for node in paragraph.iter() if node.tag.endswith(("}t", "}tab", "}br")))
            yield "".join(node.text or "" if node.tag.endswith("}t") else " " for node in nodes).strip()


def _row(cells: Iterable[str]) -> str:
    return " | ".join(" ".join(cell.split()) for cell in cells).rstrip(" |")


def _cell_text(cell: Any, formula: object, *, is_calculated: bool) -> str:
    from openpyxl.utils.datetime import from_excel

    value = cell.value
    if isinstance(formula, str) and cell.data_type != "str" and (value is None or (value == 0 and not is_calculated)):
        return formula
    if value is None:
        return ""
    if isinstance(value, int | float) and cell.style_array.numFmtId in _EAST_ASIAN_DATE_FORMATS:
        with suppress(OverflowError, ValueError):
            value = from_excel(value, cell.parent.parent.epoch)
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    number_format = (cell.number_format or "").partition(";")[0]
    if "%" in re.sub(r'"[^"]*"|[\\_].', "", number_format):  # A quoted or escaped percent sign is only a label.
        return f"{value * 100:.{_MAX_DIGITS}g}%"
    if isinstance(value, int) and set(number_format) == {"0"}:  # A postcode or a part number keeps its zeros.
        return str(value).zfill(len(number_format))
    currency = _CURRENCY.search(number_format)
    return f"{value:.{_MAX_DIGITS}g}" + (f" {currency[1] or currency[2]}" if currency else "")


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
