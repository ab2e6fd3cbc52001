"""Prodigy, beyond its samples."""

import pytest

import seqcrowd
from seqcrowd import SeqcrowdWarning
from seqcrowd.corpora.reading import read_answers
from tests.corpora.helpers import TEXT, outcome, save, votes


def decision(name, answer="accept", *spans, **fields):
    return {"text": TEXT, "_annotator_id": name, "answer": answer, "spans": list(spans), **fields}


PER = {"start": 0, "end": 4, "label": "PER"}


def test_a_span_loses_to_two_who_accept_without_it():
    without_key = {"text": TEXT, "_annotator_id": "c", "answer": "accept"}
    corpus = seqcrowd.read([decision("a", "accept", PER), decision("b"), without_key])
    assert seqcrowd.aggregate(corpus, "mv")[0].spans == []


def test_a_span_stays_against_an_ignore_and_a_reject():
    corpus = seqcrowd.read(
        [decision("a", "accept", PER), decision("b", "ignore"), decision("c", "reject")]
    )
    (span,) = seqcrowd.aggregate(corpus, "mv")[0].spans
    assert (span.text, span.annotators) == ("Mira", ["a"])


@pytest.mark.parametrize("offsets", [{"start": 5, "end": 11}, {}])
def test_prodigys_last_token_is_inclusive(offsets):
    tokens = [{"start": 0, "end": 4}, {"start": 5, "end": 11}, {"start": 12, "end": 18}]
    span = {"token_start": 1, "token_end": 1, "label": "PER", **offsets}
    assert outcome([decision("a", "accept", span, tokens=tokens)])[0] == {(0, "a"): ["PER Okonde"]}


def test_prodigys_binary_answers_and_reviews_are_not_votes():
    rows = [
        decision("a", "accept", PER | {"answer": "reject"}),
        decision("b", "accept", PER, _is_binary=True),
        decision("boss", "accept", PER, _view_id="review"),
    ]
    assert outcome(rows) == ({(0, "a"): []}, {"DECLINED_SPAN": 1, "BINARY": 1, "PSEUDO": 1})
    with pytest.warns(SeqcrowdWarning, match="one suggestion"):
        assert list(votes(read_answers(rows)).values()) == [["PER Mira"]]


def test_prodigy_without_ids_goes_by_the_file_and_doubts_an_unnamed_session(tmp_path):
    assert seqcrowd.read(save(tmp_path / "ann.jsonl", [decision(None)])).annotators == ("ann",)
    with pytest.warns(SeqcrowdWarning, match="session without a name"):
        seqcrowd.read([decision("2025-03-04_10-30-00")])
