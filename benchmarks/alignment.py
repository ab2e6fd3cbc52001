"""How well votes on differently tokenised text align: ``python -m benchmarks.alignment``.

Each vote in NER's ``as-submitted.jsonl`` is read beside the tokens that ``crowd.jsonl`` has for its
document, and compared with the same vote there.
"""

import json
from typing import NamedTuple

from benchmarks.common import data_path, print_table
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.reading import load


class Result(NamedTuple):
    """The votes compared, those that got the published spans, and the spans reported as lost."""

    votes: int
    same: int
    unaligned: int


def compare() -> Result:
    """Align the submitted votes, under new names, in one import with the published ones."""
    rows = []
    for name, suffix in [("crowd.jsonl", ""), ("as-submitted.jsonl", "'")]:
        with data_path("ner", name).open(encoding="utf-8") as file:
            rows += [
                row | {"annotator": row["annotator"] + suffix} for row in map(json.loads, file)
            ]
    imported = load(rows)
    spans = {vote[:2]: vote.spans for vote in imported.corpus.iter_votes()}
    agree = [
        found == spans[document, who[:-1]]
        for (document, who), found in spans.items()
        if who[-1] == "'"
    ]
    return Result(len(agree), sum(agree), imported.summary.counts[Event.UNALIGNED])


def main() -> None:
    """Print the figures."""
    votes, same, unaligned = compare()
    header = ["Votes", "With the published spans", "Share", "Spans reported as unaligned"]
    print_table(header, [[f"{votes:,}", f"{same:,}", f"{same / votes:.1%}", unaligned]])


if __name__ == "__main__":
    main()
