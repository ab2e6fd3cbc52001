"""Argilla, beyond its samples."""

import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, votes
from tests.corpora.readers.tools import said

PER = {"start": 0, "end": 4, "label": "PER"}


def answers(question, *statuses):
    return {
        f"{question}.responses": [[PER]] * len(statuses),
        f"{question}.responses.users": list("abc"[: len(statuses)]),
        f"{question}.responses.status": list(statuses),
    }


def test_argilla_counts_only_what_was_submitted():
    row = {
        "body": TEXT,
        "ner.suggestion": [PER],
        **answers("ner", "submitted", "draft", "discarded"),
    }
    unanswered = {"body": "Nobody came.", "ner.responses": None}
    imported = load([row, unanswered])
    assert votes(imported.corpus) == {(0, "a"): ["PER Mira"]}
    assert list(imported.corpus.iter_skips()) == [(0, "c")]
    assert "1 answer left out as unfinished" in said(imported)
    assert "1 prediction left out" in said(imported)


def test_two_argilla_questions_need_a_choice():
    rows = [
        {"text": TEXT, **answers("one", "submitted"), **answers("two", "submitted", "submitted")}
    ]
    with pytest.raises(InputError, match="--span-field: one, two"):
        seqcrowd.read(rows)
    assert seqcrowd.read(rows, span_field="two").n_votes == 2
