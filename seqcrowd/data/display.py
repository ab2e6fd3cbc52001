"""How a notebook shows a corpus or a consensus: its first documents, with their spans marked."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import pairwise

from seqcrowd.data.details import Labelled, Value, as_list
from seqcrowd.data.unpacked import ConsensusDocument, VotedDocument

MAX_DOCUMENTS = 5
_MAX_VOTES = 5
_MAX_CHARACTERS = 400
_MAX_DETAILS = 8
_CELL = '<td dir="auto" style="text-align:start;vertical-align:top;line-height:1.7">'


def votes_html(title: str, documents: Iterable[VotedDocument], n_documents: int) -> str:
    """Return a table with a row for each of the first votes on these documents."""
    rows = []
    for document in documents:
        for vote in document.votes[:_MAX_VOTES]:
            spans = document.spans(vote)
            details = _details(document.text, spans, document.relations(vote), vote.classes)
            marked = _marked(document.text, spans) + details
            rows.append([_name(document.id), escape(vote.annotator), marked])
        if not document.votes:
            rows.append([_name(document.id), "", _marked(document.text, [])])
        if (n_more := len(document.votes) - _MAX_VOTES) > 0:
            rows.append([_name(document.id), f"{n_more:,} more", ""])
    return _table(title, ["Document", "Annotator", "Text"], rows, n_documents)


def consensus_html(title: str, documents: Iterable[ConsensusDocument], n_documents: int) -> str:
    """Return a table with a row for each of these documents."""
    rows = []
    for document in documents:
        spans = [(x.start, x.end, f"{x.label} {x.confidence:.2f}") for x in document.spans]
        relations = [relation[:3] for relation in document.relations]
        classes = {name: settled.value for name, settled in document.classes.items()}
        details = _details(document.text, spans, relations, classes)
        rows.append([_name(document.id), _marked(document.text, spans) + details])
    return _table(title, ["Document", "Text"], rows, n_documents)


def _name(id: object) -> str:
    return "" if id is None else escape(str(id))


def _marked(text: str, spans: Sequence[Labelled]) -> str:
    """Shade each piece of text by how many spans lie on it, and put each label at its end."""
    length = min(len(text), _MAX_CHARACTERS)
    spans = [(start, min(end, length), label) for start, end, label in spans if start < length]
    pieces = []
    for start, end in pairwise(sorted({0, length, *(edge for x in spans for edge in x[:2])})):
        piece = escape(text[start:end])
        if depth := sum(first <= start < last for first, last, _ in spans):
            shade = f"background:rgba(255,190,40,{min(0.3 * depth, 0.9):.1f});color:inherit"
            piece = f'<mark style="{shade}">{piece}</mark>'
        pieces.append(piece)
        pieces += [
            f'<sub style="font-weight:600;opacity:.7"> <bdi>{escape(label)}</bdi></sub>'
            for _, last, label in reversed(spans)
            if last == end
        ]
    if length < len(text):
        pieces.append(" …")
    return "".join(pieces)


def _details(
    text: str,
    spans: Sequence[Labelled],
    relations: Sequence[tuple[int, int, str]],
    classes: Mapping[str, Value],
) -> str:
    quotes = [text[start:end] for start, end, _ in spans]
    notes = [f"{name}: {', '.join(map(str, as_list(value)))}" for name, value in classes.items()]
    notes += [f"{label}({quotes[head]}, {quotes[tail]})" for head, tail, label in relations]
    if len(notes) > _MAX_DETAILS:
        notes[_MAX_DETAILS:] = ["…"]
    return f"<br><small>{escape('; '.join(notes))}</small>" if notes else ""


def _table(title: str, header: list[str], rows: list[list[str]], n_documents: int) -> str:
    head = "".join(f'<th style="text-align:start">{name}</th>' for name in header)
    body = "".join("<tr>" + "".join(f"{_CELL}{x}</td>" for x in row) + "</tr>" for row in rows)
    if n_documents > MAX_DOCUMENTS:
        title += f". The first {MAX_DOCUMENTS}:"
    # These classes keep a notebook from typesetting a text between dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )
