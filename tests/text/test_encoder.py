"""The encoder, on a tiny one with random weights."""

import string
import sys

import numpy as np
import pytest

import seqcrowd
from seqcrowd.data.documents import Documents
from seqcrowd.text import encoder
from tests.building import assert_same, project_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory, unavailable):
    try:
        import torch
        import transformers
    except ImportError:
        unavailable("torch and transformers are not installed")
    folder = tmp_path_factory.mktemp("encoder")
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "."]
    pieces = [*special, *string.ascii_letters, *(f"##{x}" for x in string.ascii_letters)]
    (folder / "vocab.txt").write_text("\n".join(pieces))
    transformers.BertTokenizerFast.from_pretrained(folder, do_lower_case=False).save_pretrained(
        folder
    )
    sizes = {"hidden_size": 48, "intermediate_size": 16, "max_position_embeddings": 66}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=2, num_attention_heads=2, **sizes
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SEQCROWD_CACHE", str(tmp_path / "cache"))
    encoder._load.cache_clear()


def test_every_token_of_a_long_document_gets_a_vector(folder):
    tokens = [["Ivo", "met", "Renn"] * 100, [], ["Ivo", "\u200b", "met"]]
    vectors = encoder.encode(folder, Documents.from_tokens(tokens))
    assert vectors.shape == (303, 48)
    assert np.flatnonzero(~vectors.any(axis=1)).tolist() == [301]
    start = encoder.encode(folder, Documents.from_tokens([tokens[0][:18]]))
    np.testing.assert_allclose(vectors[:3], start[:3], atol=0.05)


def test_an_empty_text_where_the_tokenizer_adds_no_special_tokens(folder, tmp_path):
    """GPT-2's is of that kind."""
    import tokenizers
    import transformers

    pieces = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "Ivo": 1}, unk_token="?"))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token="?")
    tokenizer.save_pretrained(tmp_path)
    config = transformers.GPT2Config(vocab_size=2, n_embd=8, n_layer=4, n_head=2, n_positions=64)
    transformers.GPT2Model(config).save_pretrained(tmp_path)
    assert encoder.encode(str(tmp_path), Documents.from_tokens([[]])).shape == (0, 8)
    assert encoder.encode(str(tmp_path), Documents.from_tokens([[], ["Ivo"]])).any()


def test_encodings_are_cached_on_disk(folder, monkeypatch):
    documents = Documents.from_tokens([["Ivo", "met", "Renn"]])
    first = encoder.encode(folder, documents)
    encoder._load.cache_clear()
    monkeypatch.delattr(encoder._Encoder, "run")
    np.testing.assert_array_equal(encoder.encode(folder, documents), first)


def test_a_model_reads_through_its_encoder_also_once_saved(folder, tmp_path):
    corpus, _ = project_of(200)
    model = seqcrowd.Auto(encoder=folder, settings=seqcrowd.AutoSettings(min_tagger_f1=0))
    assert model.fit(corpus).tagger_ is not None
    assert folder in model.describe()
    model.save(tmp_path / "model")
    assert_same(seqcrowd.load_model(tmp_path / "model").predict(corpus), model.predict(corpus))


def test_a_folder_without_a_model(folder, tmp_path):
    with pytest.raises(seqcrowd.InputError, match="cannot be loaded"):
        seqcrowd.Auto(encoder=str(tmp_path)).fit(project_of(10)[0])


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(seqcrowd.InputError, match=r"pip install '\.\[encoder\]'"):
        seqcrowd.Auto(encoder="any").fit(project_of(10)[0])
