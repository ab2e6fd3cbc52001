"""Spans, and the tag schemes that spell them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from seqcrowd.errors import InputError, check_choice

SCHEMES = ("iob1", "iob2", "bioes", "bilou")
_LAST_AND_ONLY = {"bioes": ("E", "S"), "bilou": ("L", "U")}


class Span(NamedTuple):
    """A labelled stretch of tokens or characters; `end` is exclusive."""

    start: int
    end: int
    label: str


def tags_to_spans(tags: Sequence[str]) -> tuple[list[Span], int]:
    """Read tags of any scheme as token spans.

    Returns
    -------
    spans : list of Span
    strays : int
        How many spans open with a tag that should continue one (``I-``, ``E-``, ``L-``).
        That is the rule in IOB1 and a repair in every other scheme.
    """
    spans: list[Span] = []
    strays = 0
    open_until = -1
    for i, tag in enumerate(tags):
        if tag == "O":
            continue
        prefix, label = tag[:2], tag[2:]
        if not label or prefix not in ("B-", "I-", "E-", "L-", "S-", "U-"):
            raise InputError(
                f"Unknown tag {tag!r}", "Use O, or a label after B-, I-, E-, S-, L- or U-"
            )
        continues = prefix in ("I-", "E-", "L-")
        if continues and open_until == i and spans[-1].label == label:
            spans[-1] = Span(spans[-1].start, i + 1, label)
        else:
            spans.append(Span(i, i + 1, label))
            strays += continues
        open_until = i + 1 if prefix in ("B-", "I-") else -1
    return spans, strays


def spans_to_tags(
    spans: Iterable[tuple[int, int, str]], length: int, scheme: str = "iob2"
) -> list[str]:
    """Spell token spans, which must not overlap, as `length` tags."""
    check_choice("tag scheme", scheme, SCHEMES)
    tags = ["O"] * length
    for start, end, label in sorted(spans):
        tags[start:end] = [f"I-{label}"] * (end - start)
        if scheme != "iob1" or (start and tags[start - 1][2:] == label):
            tags[start] = f"B-{label}"
        if scheme in _LAST_AND_ONLY:
            last, only = _LAST_AND_ONLY[scheme]
            tags[end - 1] = f"{only if end - start == 1 else last}-{label}"
    return tags
