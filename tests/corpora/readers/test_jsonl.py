import json
from pathlib import Path

import pytest

import seqcrowd
from seqcrowd import InputError, SeqcrowdWarning
from seqcrowd.corpora.reading import load, read_answers, read_result
from tests.corpora.helpers import TEXT, on_text, on_tokens, outcome, save, votes

STORED = Path(__file__).parents[2] / "stored" / "consensus-v1.jsonl"


@pytest.mark.parametrize(
    "row",
    [
        on_tokens("a", "Mira Okonde left", "B-PER I-PER O"),
        on_tokens("a", "Mira Okonde left", "B-PER L-PER O"),
        on_tokens("a", "Mira Okonde left", "B-PER E-PER O", text="Mira  Okonde left"),
        on_text("a", [0, 11, "PER"]),
        on_text("a", {"start": 0, "end": 11, "label": "PER", "text": "Mira Okonde"}),
        {"text": TEXT, "annotations": [{"annotator": "a", "spans": [[0, 11, "PER"]]}]},
        {"text": TEXT, "spans": [[0, 11, "PER"]]},
    ],
)
def test_every_shape_of_row(row, tmp_path):
    assert outcome(save(tmp_path / "a.jsonl", [row])) == ({(0, "a"): ["PER Mira Okonde"]}, {})


def test_order_ids_text_and_metadata_are_kept():
    rows = [
        on_text("a", id=7, doc_id="d", source={"page": 2}),
        on_tokens("a", "Velt Labs", "O O", id="x", meta={"doc_id": "e"}),
        on_text("b", id="7", late=True),
    ]
    documents = seqcrowd.read(rows).documents
    assert documents.ids == [7, "x"]
    assert list(documents.texts) == [TEXT, "Velt Labs"]
    assert documents.meta == [{"doc_id": "d", "source": {"page": 2}, "late": True}, {"doc_id": "e"}]


def test_metadata_is_not_mistaken_for_a_tools_fields():
    row = on_text("a", [0, 4, "PER"], annotation_id=3, data={"page": 2}, labels=["news"])
    assert outcome([row]) == ({(0, "a"): ["PER Mira"]}, {})


def test_marked_empty_skipped_and_unseen_stay_apart():
    corpus = seqcrowd.read(
        [
            on_text("marked", [0, 4, "PER"]),
            on_text("empty"),
            {"annotator": "skipped", "text": TEXT, "skipped": True},
            on_text("unseen", text="Another text."),
        ]
    )
    assert votes(corpus) == {(0, "marked"): ["PER Mira"], (0, "empty"): [], (1, "unseen"): []}
    assert list(corpus.iter_skips()) == [(0, "skipped")]


@pytest.mark.parametrize(
    "row",
    [
        on_tokens("a", "Mira left the town", "B-PER O ? ?"),
        {**on_tokens("a", "Mira left the town", ""), "tags": ["B-PER", "O", None, None]},
        on_tokens("a", "Mira left the town", "B-PER O O O", covers=[[0, 2]]),
        on_tokens("a", "Mira left the town", "B-PER O ? O", covers=[[0, 3]]),
        on_text("a", [0, 4, "PER"], text="Mira left the town", covers=[[5, 9]]),
    ],
)
def test_a_vote_may_cover_part_of_a_document(row):
    (vote,) = seqcrowd.read([row]).iter_votes()
    assert (vote.spans, vote.gaps) == ([(0, 1, "PER")], [(2, 4)])


def test_a_vote_that_covers_nothing_is_none():
    assert votes(seqcrowd.read([on_tokens("a", "x", "?"), on_tokens("b", "x", "O")])) == {
        (0, "b"): []
    }


def test_a_stray_tag_is_repaired_counted_and_can_be_told():
    rows = [on_tokens("a", "Mira at Velt Labs", "B-PER O I-ORG I-ORG")]
    imported = load(rows)
    assert votes(imported.corpus) == {(0, "a"): ["PER Mira", "ORG Velt Labs"]}
    assert imported.strays.tolist() == [False, True]
    with pytest.warns(SeqcrowdWarning, match="1 stray I- tag repaired"):
        seqcrowd.read(rows)


def test_iob1_is_no_repair():
    imported = load([on_tokens("a", "Orvik Pellam", "I-LOC B-LOC")], strict=True)
    assert votes(imported.corpus) == {(0, "a"): ["LOC Orvik", "LOC Pellam"]}
    assert not imported.strays.any()


def test_extremes_are_read():
    long = {"id": 2, "annotator": "a", "tokens": ["w"] * 100_000, "tags": ["O"] * 100_000}
    corpus = seqcrowd.read([on_text("a", id=0, text=""), on_tokens("a", "", "", id=1), long])
    assert corpus.documents.lengths.tolist() == [0, 0, 100_000]
    assert (corpus.labels, corpus.n_votes) == ((), 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ("[1]", "not a JSON object"),
        (on_tokens("b", "one two", "O"), "2 tokens but 1 tags"),
        (on_tokens("b", "one two", "O X-PER"), "Unknown tag 'X-PER'"),
        ({"annotator": "b", "tokens": ["x"], "tags": [["O"]]}, "not text"),
        (on_text("b", [30, 40, "PER"]), "30-40 lie beyond the text"),
        (on_text("b", [-1, 4, "PER"]), "beyond the text"),
        (on_text("b", [4, 0, "PER"]), "ends before it starts"),
        (on_text("b", [0, 4]), "does not fit"),
        (on_text("b", covers=[[0, 99]]), "'covers'"),
        ({"annotator": "b", "spans": []}, "neither 'text' nor 'tokens'"),
        ({"annotator": "b", "text": TEXT}, "neither 'spans' nor 'tags'"),
        ({"annotator": "b", "text": TEXT, "tags": ["O"]}, "no 'tokens'"),
        ({"text": TEXT, "spans": []}, "no 'annotator'"),
        ({"text": TEXT, "annotations": [{"spans": []}]}, "needs 'annotator'"),
    ],
)
def test_bad_input_names_file_line_and_cause(line, cause, tmp_path):
    line = line if isinstance(line, str) else json.dumps(line)
    path = save(tmp_path / "in.jsonl", f"{json.dumps(on_text('a'))}\n\n{line}\n")
    with pytest.raises(InputError, match=cause) as caught:
        seqcrowd.read(path)
    assert (caught.value.path, caught.value.line) == (str(path), 3)


def test_texts_alone_are_not_votes():
    with pytest.raises(InputError, match=r"holds no votes.*other fields are marks"):
        seqcrowd.read([{"text": TEXT, "marks": []}])


def test_a_consensus_can_be_read_as_either(tmp_path):
    consensus = read_result(STORED)
    corpus = seqcrowd.read(STORED)
    assert votes(corpus) == votes(consensus.to_corpus(STORED.stem))
    assert corpus.documents.meta == consensus.documents.meta
    assert read_result(save(tmp_path / "a.jsonl", [on_text("a")])).corpus.n_votes == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "later release"),
        ({"confidence": 1.5}, "confidence"),
        ({"token_confidence": []}, "but 0 token_confidence"),
        ({"text": "Something else"}, "do not stand at their offsets"),
        ({"spans": [{"start": 1, "end": 2, "label": "X", "confidence": 1}]}, "not lie on tokens"),
    ],
)
def test_a_damaged_consensus_is_refused(change, cause, tmp_path):
    row = json.loads(STORED.read_text("utf-8").splitlines()[0])
    with pytest.raises(InputError, match=f"line 1: .*{cause}"):
        seqcrowd.read_consensus(save(tmp_path / "c.jsonl", [row | change]))


def test_votes_are_not_a_consensus(samples):
    with pytest.raises(InputError, match="not a consensus"):
        seqcrowd.read_consensus(samples / "expected.jsonl")


WHOLE = {
    "relations": [[0, 1, "works_for"]],
    "attributes": [[1, "sector", "science"]],
    "classes": {"topic": ["work", "people"], "certainty": 3},
}


@pytest.mark.parametrize("nested", [False, True])
def test_relations_attributes_classes_and_the_time(nested):
    vote = {"annotator": "a", "spans": [[0, 11, "PER"], [19, 28, "ORG"]], **WHOLE}
    vote["timestamp"] = "1970-01-01T00:01:00Z"
    corpus = seqcrowd.read([{"text": TEXT, **({"annotations": [vote]} if nested else vote)}])
    (vote,) = corpus.iter_votes()
    person, firm = vote.spans
    assert list(map(tuple, vote.relations)) == [(person, firm, "works_for")]
    assert list(map(tuple, vote.attributes)) == [(firm, "sector", "science")]
    assert (vote.classes, vote.time) == (WHOLE["classes"], 60)
    assert corpus.documents.meta == [{}]


def test_keys_of_those_names_in_another_shape_stay_metadata():
    fields = {"relations": [{"with": "d2"}], "attributes": {"page": 2}, "classes": ["news"]}
    corpus = seqcrowd.read([on_text("a", [0, 4, "PER"], **fields)])
    assert (corpus.documents.meta, corpus.details) == ([fields], None)


def test_a_schema_and_an_expert_are_read_only_in_our_shape():
    ours = seqcrowd.read([on_text("a", schema={"kinds": {"note": "text"}}, expert=True)])
    assert (ours.schema.kinds, ours.is_expert.tolist()) == ({"note": "text"}, [True])
    fields = {"schema": {"name": "v2"}, "expert": "Dr Renn"}
    assert seqcrowd.read([on_text("a", **fields)]).documents.meta == [fields]


def test_each_vote_on_tokens_keeps_its_own_classes():
    rows = [on_tokens(name, "Mira", "B-PER", classes={"by": name}) for name in "ab"]
    assert [vote.classes for vote in seqcrowd.read(rows).iter_votes()] == [{"by": "a"}, {"by": "b"}]


def test_an_index_out_of_range_is_refused_with_its_place():
    with pytest.raises(InputError, match=r"record 1: .*relation"):
        seqcrowd.read([on_text("a", [0, 4, "PER"], relations=[[0, 1, "knows"]])])


@pytest.mark.slow
def test_a_consensus_read_as_votes_keeps_the_whole_annotation(tmp_path):
    corpus = seqcrowd.read(
        [on_text(name, [0, 11, "PER"], [19, 28, "ORG"], **WHOLE) for name in "ab"]
    )
    seqcrowd.write(seqcrowd.aggregate(corpus, method="mv"), tmp_path / "c.jsonl")
    again = seqcrowd.read(tmp_path / "c.jsonl")
    before, after = next(corpus.iter_votes()), next(again.iter_votes())
    assert (after.relations, after.attributes) == (before.relations, before.attributes)
    assert (after.classes["certainty"], again.documents.meta) == (3, [{}])


def test_several_lines_of_gold_answer_parts_of_one_document():
    lines = [
        {"id": 1, "text": TEXT, "spans": [[0, 11, "PER"]], "covers": [[0, 11]]},
        {"id": 1, "text": TEXT, "spans": [], "covers": [[32, 38]]},
    ]
    (vote,) = read_answers(lines).iter_votes()
    assert (vote.spans, vote.gaps) == ([(0, 2, "PER")], [(2, 6), (7, 8)])


@pytest.mark.slow
def test_a_dataset_whose_spans_are_stored_as_json(tmp_path):
    from datasets import Dataset

    (path,) = (STORED.parents[1] / "cases" / "hf-json-feature").iterdir()
    corpus = seqcrowd.read(Dataset.from_json(str(path), cache_dir=str(tmp_path)))
    assert votes(corpus) == {(0, "anna"): ["PER Mira"], (0, "bram"): ["PER Mira"]}
