"""Render a report as one HTML page. All of a user's text passes through Jinja's escaping."""

import base64
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seqcrowd.analysis.habits import GRAVE_KINDS
from seqcrowd.metrics.error_kinds import ERROR_KINDS
from seqcrowd.report.contents import Report
from seqcrowd.report.passages import direction, lay_out, lay_out_example

_MOST_IN_MATRIX = 16
_SHADES = 10


def render(report: Report, title: str) -> str:
    """Return the page."""
    environment = Environment(
        loader=PackageLoader("seqcrowd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number="{:,}".format, points=_points, shade=_shade, key=_sort_key)
    annotators = report.annotators
    environment.globals.update(
        report=report,
        annotators=annotators,
        place={row["annotator"]: i for i, row in enumerate(annotators)},
        colour={label: i for i, label in enumerate(report.summary.labels)},
        grave_kinds=GRAVE_KINDS,
        error_kinds=ERROR_KINDS,
        direction=direction,
        lay_out=lay_out,
        lay_out_example=lay_out_example,
    )
    script = _asset("page.js") + _asset("lines.js")
    busiest = sorted(annotators, key=lambda row: -row["votes"])[:_MOST_IN_MATRIX]
    return environment.get_template("page.html").render(
        title=title,
        style=Markup(_asset("page.css") + _asset("figures.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        ratings=_by_annotator(report.ratings),
        gold_ratings=_by_annotator(report.gold_ratings),
        habits=_by_annotator(report.habits),
        errors={row["annotator"]: row for row in report.errors},
        confusions={(x.reference, x.given): x for x in report.confusions},
        confused=_confused_labels(report),
        compared=[row["annotator"] for row in annotators if row in busiest],
        pairs={(x.first, x.second): x for x in report.pairs if x.label is None},
    )


def _asset(name: str) -> str:
    return (files("seqcrowd.report.templates") / name).read_text("utf-8")


def _by_annotator(rows: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.annotator].append(row)
    return grouped


def _confused_labels(report: Report) -> list[str]:
    """Return the labels of the commonest confusions, as many as a matrix can show."""
    involved = dict.fromkeys(label for confusion in report.confusions for label in confusion[:2])
    return sorted(list(involved)[:_MOST_IN_MATRIX])


def _points(share: float, digits: int = 0) -> str:
    return "–" if math.isnan(share) else f"{100 * share:.{digits}f}"


def _shade(share: float) -> str:
    return f"h{min(round(share * _SHADES), _SHADES)}"


def _sort_key(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.6g}"
