"""Render a report as one HTML page. All of a user's text passes through Jinja's escaping."""

import base64
import hashlib
import html
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from seqcrowd.analysis.habits import GRAVE_KINDS
from seqcrowd.metrics.error_kinds import ERROR_KINDS
from seqcrowd.report.agreement_table import AgreementTable
from seqcrowd.report.contents import Report
from seqcrowd.report.drawing import SCRIPT_FILES, STYLE_FILES, label_colours, read_assets
from seqcrowd.report.guidelines import weak_labels
from seqcrowd.report.page_data import PageData
from seqcrowd.report.staffing import MOST_NAMED, NOTABLE_GAIN, shown_annotators
from seqcrowd.report.wording import count, decimal, points

_MOST_IN_MATRIX = 16
_SHADES = 10


def render(report: Report, title: str, *, is_framed: bool = False) -> str:
    """Return the page; `is_framed` makes its links work inside an iframe's ``srcdoc``."""
    environment = Environment(
        loader=PackageLoader("seqcrowd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        count=count,
        points=points,
        decimal=decimal,
        shade=_shade,
        key=_sort_key,
    )
    environment.tests["known"] = lambda value: not math.isnan(value)
    annotators = shown_annotators(report)
    environment.globals.update(
        report=report,
        annotators=annotators,
        place={row["annotator"]: i for i, row in enumerate(annotators)},
        colour={label: i for i, label in enumerate(report.summary.labels)},
        page_data=PageData(report),
        most_named=MOST_NAMED,
        notable_gain=NOTABLE_GAIN,
        grave_kinds=GRAVE_KINDS,
        error_kinds=ERROR_KINDS,
    )
    colours = enumerate(label_colours(report.summary.labels).values())
    style = read_assets(*STYLE_FILES, "page.css", "figures.css")
    script = read_assets(*SCRIPT_FILES, "lists.js", "passages.js", "disputes.js", "page.js")
    busiest = sorted(annotators, key=lambda row: -row["votes"])[:_MOST_IN_MATRIX]
    return environment.get_template("page.html").render(
        title=title,
        is_framed=is_framed,
        style=Markup(style + "".join(f".c{i} {{ --hue: {hue}; }}\n" for i, hue in colours)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        ratings=_by_annotator(report.ratings),
        gold_ratings=_by_annotator(report.gold_ratings),
        detail_ratings=_by_annotator(report.detail_ratings),
        habits=_by_annotator(report.habits),
        errors={row["annotator"]: row for row in report.errors},
        confusions={(x.reference, x.given): x for x in report.confusions},
        confused=_confused_labels(report),
        agreement=AgreementTable(report),
        weak_labels=[row.label for row, _ in weak_labels(report)],
        compared=[row["annotator"] for row in annotators if row in busiest],
        pairs={(x.first, x.second): x for x in report.pairs if x.label is None},
    )


def render_frame(report: Report, title: str) -> str:
    """Return the page as an iframe, for a notebook. It holds only the disputes that it lists."""
    lighter = replace(report, searchable=report.searchable[: len(report.disputes)])
    page = html.escape(render(lighter, title, is_framed=True))
    return (
        (
            f'<div><iframe title="{html.escape(title)}" sandbox="allow-scripts" srcdoc="{page}" '
            'style="width: 100%; height: 48rem; border: 1px solid #8884"></iframe></div>'
        )
        .encode(errors="backslashreplace")
        .decode()
    )


def _by_annotator(rows: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.annotator].append(row)
    return grouped


def _confused_labels(report: Report) -> list[str]:
    """Return the labels of the commonest confusions, as many as a matrix can show."""
    involved = dict.fromkeys(label for confusion in report.confusions for label in confusion[:2])
    return sorted(list(involved)[:_MOST_IN_MATRIX])


def _shade(share: float) -> str:
    return f"h{min(round(share * _SHADES), _SHADES) if share > 0 else 0}"


def _sort_key(value: float | None) -> str:
    return "" if value is None or math.isnan(value) else f"{value:.6g}"
