"""Turn what the expert chose or drew into an answer, here and at the same phrase elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

from seqcrowd.adjudication.queue_state import QueueState
from seqcrowd.corpora.writers.codebook import Codebook, spelt
from seqcrowd.data.alignment import Layout
from seqcrowd.data.details import Attribute, Relation, Scalar, Value
from seqcrowd.data.dispute import Dispute, Reading
from seqcrowd.data.spans import Span
from seqcrowd.errors import InputError, check_choice


def choices(dispute: Dispute, codebook: Codebook) -> dict[str, Scalar]:
    """Return the relation labels or values that the votes use, under their spelling on the page."""
    if dispute.kind == "relation":
        return {label: label for label in sorted(codebook.relations)}
    questions = codebook.attributes if dispute.kind == "attribute" else codebook.classes
    values = questions[dispute.name].values if dispute.name in questions else ()
    return {spelt(value): value for value in values}


def drawn_reading(dispute: Dispute, spans: Sequence[Span], labels: Sequence[str]) -> Reading:
    """Return the expert's own spans as a reading, each widened to whole tokens."""
    layout, snapped = _layout(dispute), set()
    for start, end, label in spans:
        check_choice("label", label, labels)
        if (tokens := layout.snap(start, end)) is None:
            raise InputError("A span holds no word", "Select some words")
        snapped.add(Span(*layout.characters(*tokens), label))
    return Reading(sorted(snapped))


def typed_reading(
    dispute: Dispute, typed: Sequence[str], kind: str, codebook: Codebook, *, reverse: bool = False
) -> Reading:
    """Return the expert's own relation label or values as a reading.

    `kind` is that of the attribute or class in the schema, and `reverse` turns a relation round.
    """
    known = choices(dispute, codebook)
    values = [known.get(text, text) for text in dict.fromkeys(map(str.strip, typed)) if text]
    if len(values) > 1 and kind != "multiple":
        raise InputError("This takes one value", "Give only one")
    if kind == "numeric":
        values = [_number(value) for value in values]
    spans = dispute.readings[0].spans
    if dispute.kind == "relation":
        head, tail = spans[::-1] if reverse else spans
        return Reading(spans, relations=[Relation(head, tail, "".join(map(str, values)))])
    value: Value = values[0] if values and kind != "multiple" else values
    if dispute.kind == "attribute":
        return Reading(spans, attributes=[Attribute(spans[0], str(dispute.name), value)])
    return Reading([], classes={str(dispute.name): value})


def _number(value: Scalar) -> float:
    try:
        if isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise InputError(f"{value!r} is not a number", "Type one, such as 2.5")


def moved_reading(reading: Reading, source: Dispute, target: Dispute) -> Reading:
    """Return a reading of one dispute's phrase on the same phrase in another."""
    here, there = _layout(source), _layout(target)
    shift = _tokens(there, target.start, target.end)[0] - _tokens(here, source.start, source.end)[0]
    spans = []
    for span in reading.spans:
        start, end = (token + shift for token in _tokens(here, span.start, span.end))
        stretch = (
            there.characters(start, end) if start >= 0 and end <= len(there.starts) else (0, 0)
        )
        words = source.text[span.start : span.end]
        if target.text[slice(*stretch)].casefold().split() != words.casefold().split():
            raise InputError(
                f"A ticked place does not have the words {words!r}", "Untick it, and answer again"
            )
        spans.append(Span(*stretch, span.label))
    return Reading(spans)


def widened(
    dispute: Dispute, reading: Reading, row: int, state: QueueState, decided: Sequence[Span]
) -> Dispute:
    """Return a dispute about spans with its stretch widened to hold all of a reading.

    A span that thereby comes to lie inside stays, unless the reading overlaps it and the
    annotators never let those two labels overlap. If that is so of a span that the expert has
    `decided` on, the reading is refused.
    """
    start = min([dispute.start, *(span.start for span in reading.spans)])
    end = max([dispute.end, *(span.end for span in reading.spans)])
    additions = [(start, dispute.start), (dispute.end, end)]

    def conflicts(span: Span) -> bool:
        overlapping = (x for x in reading.spans if x.start < span.end and span.start < x.end)
        return any(
            x[:2] == span[:2] or not state.may_overlap(x.label, span.label) for x in overlapping
        )

    nested = list(dispute.nested)
    for span in state.spans(row):
        if dispute.start <= span.start and span.end <= dispute.end:
            continue
        is_reached = any(a < span.end and span.start < b for a, b in additions if a < b)
        if is_reached and span not in reading.spans and conflicts(span):
            if span in decided:
                raise InputError(
                    f"This overlaps {dispute.text[span.start : span.end]!r}, which was settled "
                    f"as {span.label}",
                    "Revisit that decision first",
                )
        elif start <= span.start and span.end <= end:
            nested.append(span)
    return replace(dispute, covers=[(start, end)], nested=sorted(nested))


def _layout(dispute: Dispute) -> Layout:
    return Layout(dispute.text, *zip(*dispute.offsets, strict=True))


def _tokens(layout: Layout, start: int, end: int) -> tuple[int, int]:
    tokens = layout.snap(start, end)
    assert tokens is not None
    return tokens
