from html.parser import HTMLParser

import pytest

import seqcrowd
from seqcrowd import Corpus, InputError

TEXTS = {"a": "Mira joined <b>Velt</b>", 7: "It rains", "c": "Ask Ivo"}
MIRA, VELT = (0, 4, "PER"), (12, 23, "<i>ORG")
FULL = {
    "spans": [MIRA, VELT],
    "relations": [[0, 1, "works_for"]],
    "attributes": [[1, "link", "Q1"]],
    "classes": {"topic": "<jobs>"},
}


@pytest.fixture(scope="module")
def corpus():
    return Corpus.from_spans(TEXTS, {"<anna>": [FULL, [], None], "bram": {"a": FULL, 7: []}})


@pytest.fixture(scope="module")
def consensus(corpus):
    return seqcrowd.aggregate(corpus, "mv")


def test_from_spans_tells_an_empty_vote_from_none(corpus):
    assert corpus.documents.ids == ["a", 7, "c"]
    assert corpus.votes.lengths.tolist() == [2, 2, 0]
    assert corpus[0].spans(corpus[0].votes[0]) == [MIRA, VELT]


@pytest.mark.parametrize(
    ("texts", "spans", "message"),
    [
        ("Ask Ivo", {"anna": [[]]}, "several texts"),
        (["Ask Ivo"], {"anna": [[], []]}, "1 texts, but 2 lists"),
        ({"a": "Ask Ivo"}, {"anna": {"b": []}}, "not a text's id"),
        (["Ask Ivo"], {"anna": [[(4, "PER")]]}, "record 1"),
    ],
)
def test_from_spans_refuses(texts, spans, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_spans(texts, spans)


@pytest.mark.parametrize("which", ["corpus", "consensus"])
def test_positions_slices_and_ids(which, request):
    whole = request.getfixturevalue(which)
    assert [whole[0].id, whole[-1].id, whole["c"].id, whole.by_id(7).id] == ["a", "c", "c", 7]
    assert type(whole[1:]) is type(whole)
    assert [document.id for document in whole[::-2]] == ["c", "a"]
    assert list(whole[5:]) == []
    assert ("a" in whole, "z" in whole, whole[0] in whole) == (True, False, True)
    with pytest.raises(IndexError, match=r"by_id\(7\)"):
        whole[7]
    with pytest.raises(KeyError, match="'z'"):
        whole["z"]


def test_frames_have_a_row_for_each_span_relation_or_class(corpus, consensus):
    votes = corpus.to_frame()
    assert votes[["annotator", "text"]].values.tolist()[:2] == [
        ["<anna>", "Mira"],
        ["<anna>", "<b>Velt</b>"],
    ]
    assert votes["attribute:link"].count() == 2
    spans = consensus.to_frame().to_dict("records")
    assert [(x["id"], x["start"], x["end"], x["label"]) for x in spans] == [
        ("a", *MIRA),
        ("a", *VELT),
    ]
    assert (spans[1]["attribute:link"], spans[1]["attribute:link:confidence"]) == ("Q1", 1.0)
    for whole, n in ((corpus, 2), (consensus, 1)):
        assert whole.to_frame("relations")["head_text"].tolist() == ["Mira"] * n
        assert whole.to_frame("classes")["value"].tolist() == ["<jobs>"] * n
        assert "label" in whole[2:].to_frame().columns


@pytest.mark.parametrize("which", ["corpus", "consensus"])
def test_users_text_stays_text_in_a_notebook(which, request):
    tags, text = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = text.append
    parser.feed(request.getfixturevalue(which)._repr_html_())
    assert "mark" in tags
    assert not tags & {"b", "i", "anna", "jobs"}
    assert all(part in "".join(text) for part in ("<b>Velt</b>", "<i>ORG", "topic: <jobs>"))
