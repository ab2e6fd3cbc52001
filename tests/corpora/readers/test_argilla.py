"""Argilla, beyond its samples."""

import shutil

import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.corpora.helpers import TEXT, votes
from tests.corpora.readers.tools import CASES, details, said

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
    with pytest.raises(InputError, match=r"span.field.*: one, two"):
        seqcrowd.read(rows)
    assert seqcrowd.read(rows, span_field="two").n_votes == 2


@pytest.mark.parametrize("zipped", [False, True])
def test_the_settings_name_the_field_of_the_spans(zipped, tmp_path):
    source = CASES / "argilla-wrong-field/export"
    if zipped:
        source = shutil.make_archive(tmp_path / "export", "zip", source)
    assert list(votes(load(source).corpus).values()) == [["PER Mira", "LOC Oslo"]] * 2


def test_without_settings_the_spans_are_on_the_field_that_they_fit(tmp_path):
    path = shutil.copy(CASES / "argilla-wrong-field/export/data/train.jsonl", tmp_path)
    assert list(votes(load(path).corpus).values()) == [["PER Mira", "LOC Oslo"]] * 2


def test_null_is_no_answer():
    imported = load(CASES / "argilla-null-answer/export.jsonl")
    assert list(votes(imported.corpus).values()) == [["PER Mira", "LOC Oslo"]]
    assert "1 response left out for not answering the span question" in said(imported)


def test_other_questions_are_classes_and_suggestions_vote_on_request():
    row = {"text": TEXT, "ner.suggestion": [PER], "ner.suggestion.agent": "bert"}
    for question, value in [("ner", []), ("topic", "news"), ("order", [{"value": "x", "rank": 1}])]:
        row |= answers(question, "submitted") | {f"{question}.responses": [value]}
    imported = load([row], predictions=True)
    assert votes(imported.corpus) == {(0, "a"): [], (0, "bert"): ["PER Mira"]}
    assert details(imported.corpus)[0, "a"][2] == {"topic": "news"}
    assert "1 answer to 'order' left out" in said(imported)
