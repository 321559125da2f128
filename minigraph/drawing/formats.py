"""SVG as PNG and as PDF. The system's fonts are read only for a name that has no outline."""

import io
from collections.abc import Sequence

import resvg_py
import svg2pdf_py

from .typeset import FONT


def png(svg: str, zoom: float) -> bytes:
    return resvg_py.svg_to_bytes(
        svg, zoom=zoom, font_files=[FONT], skip_system_fonts="<text" not in svg
    )


def pdf(pages: Sequence[str]) -> bytes:
    from pypdf import PdfWriter  # it takes as long to import as a picture takes to draw

    fonts = svg2pdf_py.FontDatabase()
    fonts.load_font_file(FONT)
    if any("<text" in svg for svg in pages):
        fonts.load_system_fonts()
    outlines = svg2pdf_py.ConversionOptions(embed_text=False)
    writer, file = PdfWriter(), io.BytesIO()
    for svg in pages:
        writer.append(io.BytesIO(svg2pdf_py.svg_to_pdf(svg, fonts, outlines)))
    writer.write(file)
    return file.getvalue()
