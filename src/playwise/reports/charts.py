"""Matplotlib figures in the house style, as SVG to put inside a page."""

import io
import warnings
from collections.abc import Callable

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, GRID = "#1c2430", "#667085", "#e4e7ec"
ACCENT, GOOD, BAD = "#2563c9", "#12805c", "#c2410c"
PALETTE = (ACCENT, "#e08a00", GOOD, "#b5478f", "#56b4e9", BAD, "#6b4fbb", "#8a8f00", "#7a5230", MUTED)

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": GRID,
    "axes.grid": True,
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "grid.color": GRID,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "playwise",  # Fixed element ids keep a page the same from run to run.
    "text.color": INK,
    "text.parse_math": False,  # A name with dollar signs is a name.
    "xtick.color": GRID,
    "xtick.labelcolor": INK,
    "ytick.color": GRID,
    "ytick.labelcolor": INK,
}


def chart(draw: Callable[[Axes], object], *, label: str, size: tuple[float, float] = (4.6, 3.0)) -> Markup:
    """Call `draw` on fresh axes. `label` is read aloud in the picture's place; `size` is in inches.

    The default size is legible on a phone, and two fit side by side on a desktop.
    """
    text = io.StringIO()
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    _, _, body = text.getvalue().partition("<svg")
    return Markup('<svg class="chart" role="img" aria-label="{}"').format(label) + Markup(body)
