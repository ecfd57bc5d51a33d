"""Reports: one HTML file that needs no network, from a template and matplotlib figures."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from foretell import storage
from foretell.run import Draft
from foretell.store import Publication

BLUE, ORANGE, GREEN, GREY = "#1f6fb2", "#d9680b", "#2a8c5a", "#9aa3ad"
_FILE = "report.html"
_STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "text.parse_math": False,  # a $ in a title is a dollar
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def chart(draw: Callable[[Axes], None], width: float = 4.8, height: float = 3.0) -> str:
    """The source of an <img>. As an image, an SVG can run no script, whatever text it holds."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure.add_subplot())
        image = io.BytesIO()
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def write(draft: Draft, template: str, history: Sequence[Publication], **values: Any) -> None:
    """Render a file of templates/ as the step's `report`. `history` is the publications that it describes."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("foretell"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["count"] = "{:,}".format
    validated = [
        {
            "table": table,
            "checks": list(checks),
            "docs": os.path.relpath(f"/{publication['data_docs']}", f"/{draft.folder}"),
        }
        for publication in history
        for table, checks in groupby(publication.manifest.validation, key=lambda check: check.table)
    ]
    rejects = [cause for publication in history for cause in publication.manifest.details.get("rejects", [])]
    html = environment.get_template(template).render(history=history, validated=validated, rejects=rejects, **values)
    storage.write(draft.folder / _FILE, html)
    draft.outputs["report"] = _FILE
