import json

import pytest
from spacy.util import registry

import seqcrowd
from seqcrowd.spacy_components import CrowdCorpus

TOKENS = ["Ask", "Mira", "Okonde", "at", "Tarnby", "Bank"]
BOTH = "O B-PER I-PER O B-ORG I-ORG"


@pytest.fixture
def export(tmp_path):
    """Write rows of JSONL; a string is another annotator's tags for TOKENS."""

    def export(*rows):
        rows = [
            {"id": 1, "annotator": f"a{i}", "tokens": TOKENS, "tags": row.split()}
            if isinstance(row, str)
            else row
            for i, row in enumerate(rows)
        ]
        (tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / "export.jsonl"

    return export


@pytest.fixture
def disputed(export):
    """One in three cuts the name short."""
    return export(BOTH, BOTH, "O B-PER O O B-ORG I-ORG")


def group(example, key="sc"):
    return [(span.text, span.label_) for span in example.reference.spans[key]]


def test_it_is_registered_and_serves_ner_and_spancat(nlp, disputed):
    config = {"@readers": "seqcrowd.Corpus.v1", "path": str(disputed), "spans_key": "mine"}
    [example] = registry.resolve({"corpus": {**config, "method": "mv"}})["corpus"](nlp)
    assert example.get_aligned_ner() == ["O", "B-PER", "L-PER", "O", "B-ORG", "L-ORG"]
    assert group(example, "mine") == [("Mira Okonde", "PER"), ("Tarnby Bank", "ORG")]
    assert not example.predicted.ents


def test_a_span_with_a_doubtful_token_is_missing_as_a_whole(nlp, disputed, tmp_path):
    seqcrowd.write(seqcrowd.aggregate(seqcrowd.read(disputed), "mv"), tmp_path / "consensus.jsonl")
    for path in (disputed, tmp_path / "consensus.jsonl"):
        [example] = CrowdCorpus(path, method="mv", min_confidence=0.9)(nlp)
        assert example.get_aligned_ner() == ["O", None, None, "O", "B-ORG", "L-ORG"]


def test_a_doubtful_o_is_missing_too(nlp, export):
    path = export(BOTH, BOTH, "B-ORG B-PER I-PER O B-ORG I-ORG")
    [example] = CrowdCorpus(path, method="mv", min_confidence=0.9)(nlp)
    assert example.get_aligned_ner()[:3] == [None, "B-PER", "L-PER"]


def test_for_a_span_categoriser_doubt_is_cut_out(nlp, disputed):
    nlp.add_pipe("spancat")
    examples = CrowdCorpus(disputed, method="mv", min_confidence=0.9)(nlp)
    assert [(example.text, group(example)) for example in examples] == [
        ("Ask", []),
        ("at Tarnby Bank", [("Tarnby Bank", "ORG")]),
    ]


def test_doubt_about_a_later_layer_concerns_only_a_span_categoriser(nlp, export):
    bank, town = [4, 15, "ORG"], [4, 10, "LOC"]
    rows = [
        {"text": "Ask Tarnby Bank", "annotator": name, "spans": spans}
        for name, spans in {"anna": [bank, town], "bram": [bank, town], "chen": [bank]}.items()
    ]
    settings = {"layers": [["ORG"]]}
    corpus = CrowdCorpus(export(*rows), method="mv", settings=settings, min_confidence=0.9)
    assert next(corpus(nlp)).get_aligned_ner() == ["O", "B-ORG", "L-ORG"]
    nlp.add_pipe("spancat")
    assert [example.text for example in corpus(nlp)] == ["Ask"]


@pytest.mark.parametrize("annotators", [["anna"], ["anna", "bram"]])
def test_what_nobody_read_is_not_learnt_from(annotators, nlp, export):
    partial = {"text": "Ivo met Mira", "spans": [[0, 3, "PER"]], "covers": [[0, 7]]}
    rows = [{**partial, "annotator": name} for name in annotators]
    [example] = CrowdCorpus(export(*rows, {"text": "Unseen", "annotations": []}), method="mv")(nlp)
    assert example.get_aligned_ner() == ["U-PER", "O", None]


def test_gold_is_taken_as_it_is(nlp, export):
    [example] = CrowdCorpus(
        export({"text": "Tarnby Bank", "spans": [[0, 11, "ORG"], [0, 6, "LOC"]]})
    )(nlp)
    assert group(example) == [("Tarnby", "LOC"), ("Tarnby Bank", "ORG")]
    assert example.get_aligned_ner() == ["B-ORG", "L-ORG"]


def test_a_threshold_that_cannot_apply_draws_a_warning(nlp, export):
    with pytest.warns(seqcrowd.SeqcrowdWarning, match="no effect"):
        next(CrowdCorpus(export(BOTH), min_confidence=0.7)(nlp))


@pytest.mark.slow
def test_an_export_is_read_once_with_its_options(nlp, samples, tmp_path):
    path = tmp_path / "export.json"
    path.write_bytes((samples / "label_studio" / "export.json").read_bytes())
    corpus = CrowdCorpus(path, read_options={"label_map": {"PER": "PERSON"}})
    assert group(next(corpus(nlp)))[0] == ("Mira Okonde", "PERSON")
    path.unlink()
    assert len(list(corpus(nlp))) == 4


def test_the_settings_of_spacys_own_reader(nlp, export):
    rows = [{"tokens": ["Anglo-Dutch"] * n, "tags": ["O"] * n} for n in (1, 2, 3)]

    def lengths(**settings):
        return [len(example.predicted) for example in CrowdCorpus(export(*rows), **settings)(nlp)]

    assert lengths() == [3, 6, 9]
    assert lengths(gold_preproc=True) == [1, 2, 3]
    assert lengths(limit=1) == [3]
    assert lengths(max_length=3) == [3, 6]
    assert lengths(limit=1, augmenter=lambda nlp, example: [example, example]) == [3, 3]


def test_bad_settings_name_the_remedy():
    with pytest.raises(seqcrowd.InputError, match=r"--paths\.train"):
        CrowdCorpus(None)
    with pytest.raises(seqcrowd.InputError, match="from 0 to 1"):
        CrowdCorpus("export.json", min_confidence=70)
