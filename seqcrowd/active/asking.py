"""A callback as the annotator."""

import operator
from collections.abc import Callable, Iterable, Sequence

from seqcrowd.active.intake import answers_of, with_answers
from seqcrowd.active.ledger import Assignment
from seqcrowd.data.alignment import Alignment, Labelled, Layout
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents
from seqcrowd.errors import InputError, warn
from seqcrowd.storage.rounds import Entry

Annotate = Callable[[Assignment], Iterable[tuple[int, int, str]] | None]


def ask(annotate: Annotate, assignment: Assignment, documents: Documents) -> Entry:
    """Get the answer to an assignment, and return it in tokens."""
    assert assignment.annotator is not None
    answer, spans = annotate(assignment), None
    if answer is not None:
        layout = Layout.of(documents, assignment.document)
        moved = Alignment(layout.text, layout).move(_checked(span, layout.text) for span in answer)
        if moved.snapped or None in moved.spans:
            warn("Spans from the annotator were snapped to tokens, or dropped if they held none.")
        spans = sorted(set(filter(None, moved.spans)))
    return assignment.document, assignment.annotator, spans


def with_entries(corpus: Corpus, entries: Sequence[Entry]) -> Corpus:
    """Return the corpus with these answers as well."""
    answers = answers_of(corpus)
    for document, name, spans in entries:
        if not 0 <= document < len(corpus):
            raise InputError(f"There is no document {document}")
        answers[document, name] = None if spans is None else Vote(document, name, spans)
    return with_answers(corpus, answers)


def _checked(span: Labelled, text: str) -> Labelled:
    try:
        start, end, label = span
        if 0 <= operator.index(start) < operator.index(end) <= len(text) and label.strip():
            return start, end, label
    except (AttributeError, TypeError, ValueError):
        pass
    raise InputError(
        f"The annotator gave the span {span!r} for {text[:40]!r}",
        "Return a list of (start, end, label) within the text, or None to skip it",
    )
