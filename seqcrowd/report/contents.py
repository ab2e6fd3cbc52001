"""The figures of a report, and the forms in which they are handed out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from seqcrowd.analysis.agreement import Agreement
from seqcrowd.analysis.clusters import Cluster
from seqcrowd.analysis.confusions import Confusion
from seqcrowd.analysis.disputes import Dispute
from seqcrowd.analysis.habits import Habit
from seqcrowd.analysis.pairs import PairAgreement
from seqcrowd.analysis.ratings import Rating
from seqcrowd.errors import InputError
from seqcrowd.metrics.evaluation import Evaluation
from seqcrowd.metrics.figures import plain
from seqcrowd.storage.atomic import PathLike, atomic_file

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


class Summary(NamedTuple):
    """The size of a project, and how many documents are in each state that calls for work."""

    method: str
    documents: int
    tokens: int
    votes: int
    annotators: int
    labels: list[str]
    consensus_spans: int
    disputed_documents: int
    unsure_documents: int
    single_vote_documents: int
    unseen_documents: int
    known_documents: int


class Workload(NamedTuple):
    """What an annotator did. `scope` is None for one who looked for every label."""

    annotator: str
    votes: int
    empty_votes: int
    skips: int
    scope: list[str] | None


class Step(NamedTuple):
    """Something to do next, with the annotators whom it concerns and a command that does it."""

    kind: str
    title: str
    reason: str
    annotators: list[str]
    command: str | None = None


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """Who to trust and what is disputed. Each list is a table; `frames` gives them to pandas.

    Scores run from 0 to 1, and are NaN (null in JSON) where there is nothing to count.
    `gold_ratings` is empty and `evaluation` is None without gold.
    """

    summary: Summary
    next_steps: list[Step]
    workloads: list[Workload]
    ratings: list[Rating]
    errors: list[dict[str, str | int | float]]
    habits: list[Habit]
    clusters: list[Cluster]
    confusions: list[Confusion]
    agreement: list[Agreement]
    pairs: list[PairAgreement]
    disputes: list[Dispute]
    gold_ratings: list[Rating]
    evaluation: Evaluation | None

    def __repr__(self) -> str:
        summary = self.summary
        return f"<Report: {summary.annotators:,} annotators, {summary.documents:,} documents>"

    @property
    def annotators(self) -> list[dict[str, Any]]:
        """A row for each annotator, best first: work done, overall rating, cluster and habits."""
        rows: dict[str, dict[str, Any]] = {x.annotator: x._asdict() for x in self.workloads}
        for rating in self.ratings:
            if rating.label is None:
                rows[rating.annotator] |= {**rating._asdict(), "cluster": None, "habits": []}
                del rows[rating.annotator]["label"]
        for rating in self.gold_ratings:
            if rating.label is None:
                rows[rating.annotator]["gold_f1"] = rating.f1
        for cluster in self.clusters:
            for name in cluster.annotators:
                rows[name]["cluster"] = cluster.number
        for habit in self.habits:
            rows[habit.annotator]["habits"].append(habit.name)
        return sorted(rows.values(), key=lambda row: -row["f1"] if row["f1"] >= 0 else 1)

    def to_dict(self) -> dict[str, Any]:
        """Return all figures in the types of JSON."""
        figures = {"version": FORMAT_VERSION, "summary": self.summary, **self._tables()}
        return dict(plain({**figures, "evaluation": self.evaluation}))

    def frames(self) -> "dict[str, pd.DataFrame]":
        """Return each table as a pandas frame, under the name that it has in `to_dict`."""
        import pandas as pd

        return {
            name: pd.DataFrame(rows, columns=None if rows else _COLUMNS.get(name))
            for name, rows in self._tables().items()
        }

    def to_html(self, title: str = "Annotation report") -> str:
        """Return the page, which needs no other file and no network."""
        from seqcrowd.report.page import render

        return render(self, title)

    def save(self, path: PathLike, *, title: str = "Annotation report") -> None:
        """Write the page to an ``.html`` file, or the figures to a ``.json`` file."""
        if is_json(path):
            text = json.dumps(self.to_dict(), ensure_ascii=False, allow_nan=False) + "\n"
        else:
            text = self.to_html(title)
        with atomic_file(path) as file:
            file.write(text.encode(errors="backslashreplace"))

    def _tables(self) -> dict[str, list[Any]]:
        tables = {name: rows for name, rows in vars(self).items() if isinstance(rows, list)}
        del tables["workloads"]
        return {"annotators": self.annotators, **tables}


_COLUMNS = {
    "next_steps": Step._fields,
    "habits": Habit._fields,
    "clusters": Cluster._fields,
    "confusions": Confusion._fields,
    "pairs": PairAgreement._fields,
    "disputes": Dispute._fields,
    "gold_ratings": Rating._fields,
}


def is_json(path: PathLike) -> bool:
    """Return whether a path names JSON rather than a page; refuse it if it names neither."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".json"):
        raise InputError("A report is a page or JSON", "End the name in .html or .json", path=path)
    return suffix == ".json"
