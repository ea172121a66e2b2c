"""A self-contained HTML page of tables and plots. Only this module imports a plotting library."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from importlib.util import find_spec
from typing import Any

import numpy as np

from cosalign.errors import InputError, missing_extra
from cosalign.formats.store.output import writing_file
from cosalign.formats.store.storage import Location

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; color: #1c2330 }
h2 { margin-top: 2.2rem } img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; margin-bottom: 1rem }
th, td { padding: .25rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #dde }
td { overflow-wrap: break-word; font-variant-numeric: tabular-nums } th { background: #f2f4f8 }
"""


def check_page(path: str | None) -> None:
    """Before the work, not after it."""
    if path and not find_spec("matplotlib"):
        raise missing_extra("--report", "plots")
    if path and (not path.lower().endswith((".html", ".htm")) or Location.of(path).is_folder()):
        raise InputError(f"{path}: --report names a file that ends in .html")


class Page:
    def __init__(self, title: str) -> None:
        self._parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
            f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
        ]

    def __str__(self) -> str:
        return "\n".join(self._parts)

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        def row(cells: Sequence[object], tag: str) -> str:
            shown = [f"{cell:,}" if type(cell) is int else str(cell) for cell in cells]
            shown = [cell if len(cell) <= 600 else cell[:600] + "…" for cell in shown]
            return "<tr>" + "".join(f'<{tag} dir="auto">{escape(cell)}</{tag}>' for cell in shown) + "</tr>"

        self._parts += ["<div><table>", row(header, "th"), *(row(cells, "td") for cells in rows), "</table></div>"]

    @contextmanager
    def _plot(self, x: str, y: str, height: float = 3.4) -> Iterator[Any]:
        import matplotlib
        from matplotlib.figure import Figure

        # Text stays text, for the browser's fonts to draw in any script; a $ in it is no formula.
        with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
            figure = Figure((8.5, height), layout="constrained")
            axes = figure.subplots()
            axes.set(xlabel=x, ylabel=y)
            axes.yaxis.labelpad = 12  # the browser's font may be wider than the one that was measured
            axes.spines[["top", "right"]].set_visible(False)
            yield axes
            drawn = io.BytesIO()
            figure.savefig(drawn, format="svg", metadata={"Date": None})
        source = base64.b64encode(drawn.getvalue()).decode()
        self._parts.append(f'<img alt="{escape(f"{y} by {x}")}" src="data:image/svg+xml;base64,{source}">')

    def lines(self, x: str, y: str, ticks: Sequence[str], series: Mapping[str, Sequence[float]]) -> None:
        with self._plot(x, y) as axes:
            for name, values in series.items():
                axes.plot(range(len(values)), values, marker="o", label=name)
            axes.set_xticks(range(len(ticks)), ticks)
            axes.grid(axis="y", alpha=0.3)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)

    def histogram(self, x: str, y: str, counts: Sequence[int], threshold: float) -> None:
        """Of equal bins from 0 to 1."""
        with self._plot(x, f"{y} (log scale)") as axes:
            axes.stairs(counts, np.linspace(0, 1, len(counts) + 1), fill=True)
            axes.set_yscale("symlog")
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.axvline(threshold, color="crimson", label=f"threshold {threshold:.3f}")
            axes.legend(frameon=False, loc="upper center")

    def heat_map(self, x: str, y: str, columns: Sequence[str], rows: Mapping[str, Sequence[float]]) -> None:
        """Of differences, centred on zero."""
        values = np.array(list(rows.values()))
        reach = max(1.0, float(np.nanmax(np.abs(values), initial=0)))
        with self._plot(x, y, 1.6 + 0.24 * len(rows)) as axes:
            axes.pcolormesh(values, cmap="RdBu", vmin=-1.6 * reach, vmax=1.6 * reach)
            axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=25, ha="right")
            axes.set_yticks(np.arange(len(rows)) + 0.5, list(rows))
            axes.invert_yaxis()
            for row, column in np.argwhere(~np.isnan(values)):
                axes.text(column + 0.5, row + 0.5, f"{values[row, column]:+.1f}", ha="center", va="center", size=8)


def write_page(path: str, page: Page) -> None:
    with writing_file(Location.of(path), overwrite=True) as file:
        file.write(str(page).encode(errors="replace"))
