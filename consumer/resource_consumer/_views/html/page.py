"""The frame of every page, and its tables. What is passed in is HTML already."""

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from string import Template

from .canvas import Json


def plotly_script() -> str:
    # Read as a file, because the image keeps none of plotly's Python.
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def render_page(title: str, body: str, figures: Mapping[str, Json]) -> str:
    """`figures` are by the ids of their elements in `body`."""
    # No "<" is left, so no text can end the script element that holds a figure.
    data = {key: json.dumps(figure, separators=(",", ":")).replace("<", "\\u003c") for key, figure in figures.items()}
    scripts = [f'<script type="application/json" data-for="{key}">{each}</script>' for key, each in data.items()]
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8"))
    return page.substitute(
        title=title, body=body, figures="\n".join(scripts), plotly=plotly_script() if figures else ""
    )


def table(key: str, heading: str, columns: Sequence[str], rows: Sequence[str], notes: Sequence[str]) -> str:
    if not rows:
        return ""
    search = f'<input type="search" placeholder="Filter" aria-label="Filter: {heading}">' if len(rows) > 12 else ""
    return (
        f'<section id="{key}"><header><h2>{heading}</h2><p class="note">{" ".join(notes)}</p>{search}</header>'
        f'<div class="scroll"><table><thead>{row(f"<th>{column}</th>" for column in columns)}</thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div></section>"
    )


def notes_section(heading: str, notes: Sequence[str]) -> str:
    if not notes:
        return ""
    items = "".join(f"<li>{each}</li>" for each in notes)
    return f'<section id="notes"><h2>{heading}</h2><ul class="note">{items}</ul></section>'


def row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>\n"


def cell(content: str) -> str:
    return f"<td>{content}</td>"
