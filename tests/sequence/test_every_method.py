"""What holds for all span methods."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import seqcrowd
from seqcrowd.data.spans import tags_to_spans
from seqcrowd.sequence.methods import METHODS
from tests.building import assert_same, assert_sound, corpus_of, spans_of

PER = [(0, 2, "PER")]
EDGES = {
    "one annotator": corpus_of(["Ivo Renn left", "it rains"], [(0, "a", PER), (1, "a", [])]),
    "one document": corpus_of(["Ivo Renn left"], [(0, who, PER) for who in "abc"]),
    "an empty document": corpus_of(["", "Ivo Renn left"], [(0, "a", []), (1, "a", PER)]),
    "only empty documents": corpus_of([""], [(0, "a", [])], labels=["PER"]),
    "no spans": corpus_of(["it rains", "it pours"], [(0, "a", []), (0, "b", []), (1, "a", [])]),
    "an unseen document": corpus_of(["Ivo Renn left", "it rains"], [(0, "a", PER)]),
    "nothing but spans": corpus_of(["Ivo Renn"], [(0, "a", PER), (0, "b", PER)]),
}


@st.composite
def projects(draw):
    words = st.lists(st.sampled_from(["a", "b", "Cc", "Dd"]), max_size=6)
    texts = draw(st.lists(words, min_size=1, max_size=5))
    tag = st.sampled_from(["O", "O", "B-X", "I-X", "B-Y", "I-Y"])
    votes = [
        (i, who, tags_to_spans([draw(tag) for _ in text])[0])
        for i, text in enumerate(texts)
        for who in draw(st.lists(st.sampled_from("pqrs"), min_size=1, unique=True))
    ]
    return [" ".join(text) for text in texts], votes


@pytest.mark.parametrize("method", METHODS)
@given(project=projects(), data=st.data())
def test_output_is_sound_whatever_the_order_and_the_names(method, project, data):
    texts, votes = project
    consensus = seqcrowd.aggregate(corpus_of(texts, votes), method)
    assert_sound(consensus)
    names = dict(zip("pqrs", data.draw(st.permutations("wxyz")), strict=True))
    renamed = [(i, names[who], spans) for i, who, spans in data.draw(st.permutations(votes))]
    assert_same(consensus, seqcrowd.aggregate(corpus_of(texts, renamed), method), 1e-4)


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("method", METHODS)
def test_edges(method, edge):
    consensus = seqcrowd.aggregate(EDGES[edge], method)
    assert len(consensus) == len(EDGES[edge])
    assert_sound(consensus)


@pytest.mark.parametrize("edge", EDGES)
@pytest.mark.parametrize("method", ["auto", "mv"])
def test_undisputed_votes_stand(method, edge):
    corpus = EDGES[edge]
    found = seqcrowd.aggregate(corpus, method).spans
    for vote, document in enumerate(corpus.votes.owners):
        assert found[document].tolist() == corpus.spans[vote].tolist()


@pytest.mark.parametrize("method", ["auto", "mv", "bsc-seq", "mace"])
def test_a_document_of_100_000_tokens(method):
    rng = np.random.default_rng(0)
    starts = np.arange(0, 100_000, 10)
    votes = [
        (0, who, [(s, s + 2, "PER") for s in starts[rng.random(len(starts)) < 0.9].tolist()])
        for who in "abc"
    ]
    consensus = seqcrowd.aggregate(corpus_of(["Ivo Renn a b c d e f g h " * 10_000], votes), method)
    assert_sound(consensus)
    assert 9_500 < len(consensus.span_confidence) <= 10_000


def test_majority_vote_shares_and_ties():
    votes = [
        (0, "a", [(0, 2, "PER")]),
        (0, "b", [(0, 2, "PER")]),
        (0, "c", [(0, 1, "ORG")]),
        (1, "a", [(0, 1, "PER")]),
        (1, "b", []),
        (2, "a", [(0, 1, "PER")]),
        (2, "b", [(0, 1, "ORG")]),
    ]
    consensus = seqcrowd.aggregate(corpus_of(["Ivo Renn left", "Ivo", "Velt"], votes), "mv")
    assert spans_of(consensus) == [[("Ivo Renn", "PER")], [("Ivo", "PER")], [("Velt", "ORG")]]
    (span,) = consensus[0].spans
    assert (span.confidence, span.annotators) == (pytest.approx(2 / 3), ["a", "b"])
    assert span.rivals == [(0, 3, "ORG", "Ivo", pytest.approx(1 / 3))]


def test_a_setting_of_another_method_is_refused():
    with pytest.raises(seqcrowd.InputError, match="mv has no setting encoder"):
        seqcrowd.aggregate(EDGES["one document"], "mv", encoder="x")
