"""Small projects with relations, attributes and classes."""

from dataclasses import replace

import seqcrowd
from seqcrowd import Corpus, Documents, Vote

TOKENS = ["Dr", "Mira", "Okonde", "joined", "Velt", "Labs", "in", "Tarnby"]
MIRA, VELT, TARNBY = (1, 3, "PER"), (4, 6, "ORG"), (7, 8, "LOC")
WORKS = (MIRA, VELT, "works_for")


def said(*spans, **fields):
    """Return the fields of a vote, by default one on Mira and Velt."""
    return {"spans": list(spans or (MIRA, VELT)), **fields}


def project(*documents, **declared):
    """Pack documents, each a dict of what every annotator `said`, under a `Schema`."""
    texts = Documents.from_tokens([TOKENS] * len(documents), list(range(len(documents))))
    votes = [
        Vote(i, name, **fields)
        for i, given in enumerate(documents)
        for name, fields in given.items()
    ]
    return replace(Corpus.from_votes(texts, votes), schema=seqcrowd.Schema(**declared))


def settled(corpus, method="ibcc", **options):
    return seqcrowd.aggregate(corpus, method, **options)


def relations_of(document):
    spans = document.spans
    return [(spans[x.head].text, spans[x.tail].text, x.label) for x in document.relations]


def classes_of(document):
    return {name: value for name, (value, _) in document.classes.items()}
