from importlib.resources import files
from pathlib import Path

import pytest
import spacy

import seqcrowd
from seqcrowd.spacy_components import to_docs


@pytest.fixture(scope="session")
def demo():
    """The folder with the demo's votes.jsonl and gold.jsonl."""
    return Path(str(files("seqcrowd.cli") / "demo_data"))


@pytest.fixture(scope="session")
def votes(demo):
    return seqcrowd.read(demo / "votes.jsonl").take(range(60))


@pytest.fixture
def nlp():
    return spacy.blank("en")


@pytest.fixture
def docs(nlp, votes):
    return list(to_docs(votes, nlp.vocab))


@pytest.fixture
def voted(nlp):
    """Make a Doc with a span group for each keyword, from token spans."""

    def voted(text, **groups):
        doc = nlp.make_doc(text)
        for name, spans in groups.items():
            doc.spans[name] = [spacy.tokens.Span(doc, *span) for span in spans]
        return doc

    return voted
