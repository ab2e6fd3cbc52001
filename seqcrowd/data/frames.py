"""Unpacked documents as pandas frames, with a row for each span, relation or class."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from seqcrowd.data.details import as_list
from seqcrowd.data.unpacked import ConsensusDocument, VotedDocument
from seqcrowd.errors import check_choice

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

_SPAN = ("start", "end", "label", "text")
_HEAD, _TAIL = (tuple(f"{end}_{name}" for name in _SPAN) for end in ("head", "tail"))
_COLUMNS = {"spans": _SPAN, "relations": ("label", *_HEAD, *_TAIL), "classes": ("name", "value")}


def votes_frame(documents: Iterable[VotedDocument], rows: str) -> "pd.DataFrame":
    """Return the frame of `Corpus.to_frame`."""
    check_choice("kind of rows", rows, _COLUMNS)
    return _frame(documents, _vote_rows, rows, ("annotator", *_COLUMNS[rows]))


def consensus_frame(documents: Iterable[ConsensusDocument], rows: str) -> "pd.DataFrame":
    """Return the frame of `Consensus.to_frame`."""
    check_choice("kind of rows", rows, _COLUMNS)
    further = ("confidence",) if rows == "classes" else ("confidence", "annotators")
    return _frame(documents, _consensus_rows, rows, (*_COLUMNS[rows], *further))


def _frame(
    documents: Iterable[Any],
    rows_of: Callable[[Any, str], Iterator[Row]],
    rows: str,
    columns: Sequence[str],
) -> "pd.DataFrame":
    import pandas as pd

    records = [
        {"document": position, "id": document.id, **row}
        for position, document in enumerate(documents)
        for row in rows_of(document, rows)
    ]
    columns = ["document", "id", *columns]
    further = sorted({name for record in records for name in record}.difference(columns))
    return pd.DataFrame(records, columns=[*columns, *further])


def _vote_rows(document: VotedDocument, rows: str) -> Iterator[Row]:
    for vote in document.votes:
        spans = [(*span, document.text[span.start : span.end]) for span in document.spans(vote)]
        found: list[Row]
        if rows == "spans":
            found = [dict(zip(_SPAN, span, strict=True)) for span in spans]
            for span, name, value in document.attributes(vote):
                row, column = found[span], f"attribute:{name}"
                row[column] = as_list(row[column]) + as_list(value) if column in row else value
        elif rows == "relations":
            found = [_relation(spans[h], spans[t], x) for h, t, x in document.relations(vote)]
        else:
            found = [{"name": name, "value": value} for name, value in vote.classes.items()]
        yield from ({"annotator": vote.annotator, **row} for row in found)


def _consensus_rows(document: ConsensusDocument, rows: str) -> Iterator[Row]:
    spans = document.spans
    if rows == "spans":
        for span in spans:
            row = {name: getattr(span, name) for name in (*_SPAN, "confidence", "annotators")}
            if span.layer is not None:
                row["layer"] = span.layer
            for name, (value, confidence) in span.attributes.items():
                row |= {f"attribute:{name}": value, f"attribute:{name}:confidence": confidence}
            yield row
    elif rows == "relations":
        for head, tail, label, confidence, annotators in document.relations:
            row = _relation(spans[head][:4], spans[tail][:4], label)
            yield {**row, "confidence": confidence, "annotators": annotators}
    else:
        for name, settled in document.classes.items():
            yield {"name": name, **settled._asdict()}


def _relation(head: Sequence[Any], tail: Sequence[Any], label: str) -> Row:
    return dict(zip(_COLUMNS["relations"], (label, *head, *tail), strict=True))
