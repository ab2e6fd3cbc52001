"""What the tests of the annotation tools' readers share."""

from pathlib import Path

CASES = Path(__file__).parents[2] / "cases"
REAL = CASES / "real"

_ALL = ["PER Mira Olsen", "LOC Tarnby", "ORG Velt Labs"]
USUAL = {(0, "anna"): _ALL, (0, "bram"): _ALL, (0, "chen"): _ALL[:1]}


def said(imported):
    """Return the whole summary of an import as one text."""
    return "\n".join([*imported.summary.lines(), *imported.summary.doubts])


def details(corpus):
    """Map (document, annotator) to the vote's relations, attributes and classes, in words."""

    def words(vote, span):
        return " ".join(corpus.documents.tokens(vote.document)[span[0] : span[1]])

    return {
        (vote.document, vote.annotator): (
            sorted((words(vote, h), words(vote, t), label) for h, t, label in vote.relations),
            sorted((words(vote, span), name, value) for span, name, value in vote.attributes),
            dict(vote.classes),
        )
        for vote in corpus.iter_votes()
    }
