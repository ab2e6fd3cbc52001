"""Prodigy, beyond its samples."""

import pytest

import seqcrowd
from seqcrowd import SeqcrowdWarning
from seqcrowd.corpora.reading import load, read_answers
from tests.corpora.helpers import TEXT, outcome, save, votes
from tests.corpora.readers.tools import CASES, details, said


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


def test_a_review_set_gives_the_votes_that_it_settled():
    assert votes(load(CASES / "prodigy-review-only/review.jsonl").corpus) == {
        (0, "ner-anna"): ["PER Mira", "LOC Oslo"],
        (0, "ner-bram"): ["PER Mira", "ORG Oslo"],
    }


def test_reviewed_rows_are_gold_in_any_view_and_never_the_reviewers_votes():
    path = CASES / "prodigy-review-rows-lost/reviewed.jsonl"
    gold = read_answers(path)
    assert (len(gold), len(gold.spans.values)) == (2, 4)
    assert load(path).corpus.annotators == ("p-anna", "p-bram")
    assert load(path, expert=["review-lead"]).corpus.is_expert.sum() == 2


def test_several_passes_over_a_text_complete_each_other():
    corpus = load(CASES / "prodigy-several-passes/in.jsonl").corpus
    assert votes(corpus) == {
        (0, who): ["PER Mira Olsen", "LOC Tarnby"] for who in corpus.annotators
    }
    assert details(corpus)[0, "p-anna"][2] == {"Is it news?": True, "Is it recent?": True}
    assert corpus.documents.meta == [{}]


def test_relations_links_and_choices_are_read():
    org = {"start": 19, "end": 23, "label": "ORG"}
    word = {"start": 12, "end": 18, "label": None}
    row = decision(
        "a",
        "accept",
        PER | {"kb_id": "Q1"},
        org,
        relations=[{"head_span": PER, "child_span": end, "label": "at"} for end in (org, word)],
        options=[{"id": "news"}, {"id": "blog"}],
        accept=["news"],
    )
    imported = load([row])
    assert details(imported.corpus)[0, "a"] == (
        [("Mira", "Velt", "at")],
        [("Mira", "kb_id", "Q1")],
        {"accept": "news"},
    )
    assert "1 relation left out for linking a token that is no span" in said(imported)


def test_a_recipes_own_fields_are_answers_where_annotators_differ():
    rows = [
        decision(name, "accept", PER, _view_id="blocks", source="wire", remark=remark)
        for name, remark in [("a", "unclear"), ("b", "")]
    ]
    corpus = load(rows).corpus
    assert corpus.documents.meta == [{"source": "wire"}]
    assert [vote.classes for vote in corpus.iter_votes()] == [{"remark": "unclear"}, {}]


def test_a_choice_says_nothing_against_spans():
    choice = {"_view_id": "choice", "options": [{"id": "x"}, {"id": "y"}], "accept": ["x"]}
    corpus = load([decision("a", "accept", PER), *(decision(n, **choice) for n in "bc")]).corpus
    assert details(corpus)[0, "b"][2] == {"accept": "x"}
    assert [span.text for span in seqcrowd.aggregate(corpus, "mv")[0].spans] == ["Mira"]
