"""SVG as PNG and as PDF. The system's fonts are read only for a name that has no outline."""

import io
from collections.abc import Sequence
from typing import Any

import resvg_py
import svg2pdf_py

from .typeset import FONT


def png(svg: str, zoom: float) -> bytes:
    return resvg_py.svg_to_bytes(
        svg, zoom=zoom, font_files=[FONT], skip_system_fonts="<text" not in svg
    )


def pdf(pages: Sequence[str]) -> bytes:
    from pypdf import PdfReader, PdfWriter  # it takes as long to import as a picture takes to draw

    fonts = svg2pdf_py.FontDatabase()
    fonts.load_font_file(FONT)
    if any("<text" in svg for svg in pages):
        fonts.load_system_fonts()
    outlines = svg2pdf_py.ConversionOptions(embed_text=False)
    writer, file = PdfWriter(), io.BytesIO()
    for svg in pages:
        (page,) = PdfReader(io.BytesIO(svg2pdf_py.svg_to_pdf(svg, fonts, outlines))).pages
        _sort(page["/Resources"])
        writer.add_page(page, excluded_keys=["/Group"])  # pdfTeX copies a page's group wrongly
    writer.pdf_header = "%PDF-1.5"  # all that is used, and the most that pdfTeX takes in silence
    writer.write(file)
    return file.getvalue()


def _sort(entry: Any) -> None:
    """svg2pdf lists a page's resources in another order each time, which would change the bytes."""
    if isinstance(entry := entry.get_object(), dict):
        for key in sorted(entry):
            _sort(entry.setdefault(key, entry.pop(key)))
