"""Texts and lists of spans in memory, as rows of our JSONL."""

from collections.abc import Mapping, Sequence
from typing import Any

from seqcrowd.errors import InputError


def jsonl_rows(
    texts: Sequence[str] | Mapping[Any, str], spans: Mapping[str, Sequence[Any] | Mapping[Any, Any]]
) -> list[dict[str, Any]]:
    """Return a row for each text, with all its votes; see `Corpus.from_spans`."""
    if isinstance(texts, str) or not isinstance(spans, Mapping):
        raise InputError(
            "from_spans takes several texts, and a dict of each annotator's spans",
            'Give them as in ["Ask Mira"], {"anna": [[(4, 8, "PER")]]}',
        )
    by_id = texts if isinstance(texts, Mapping) else dict(enumerate(texts))
    rows: dict[Any, dict[str, Any]] = {
        name: {"id": name, "text": text, "annotations": []} for name, text in by_id.items()
    }
    for annotator, votes in spans.items():
        if not isinstance(votes, Mapping):
            if len(votes) != len(rows):
                raise InputError(
                    f"There are {len(rows):,} texts, but {len(votes):,} lists of spans by "
                    f"{annotator!r}",
                    "Give a list for each text, or None for one that was not read",
                )
            votes = dict(zip(rows, votes, strict=True))
        for name, vote in votes.items():
            if name not in rows:
                raise InputError(f"{annotator!r} has spans on {name!r}, which is not a text's id")
            if vote is not None:
                fields = vote if isinstance(vote, Mapping) else {"spans": vote}
                rows[name]["annotations"].append({**fields, "annotator": annotator})
    return list(rows.values())
