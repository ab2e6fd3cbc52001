"""The worked examples, each cut short."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import spacy
from spacy.cli.train import train

import seqcrowd
from seqcrowd.spacy_components import CrowdCorpus

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(("component", "score"), [("ner", "ents_f"), ("spancat", "spans_sc_f")])
@pytest.mark.slow
def test_spacy_learns_from_raw_votes(component, score, demo, tmp_path):
    overrides = {
        "paths.train": str(demo / "votes.jsonl"),
        "paths.dev": str(demo / "gold.jsonl"),
        "corpora.dev.limit": 30,
        "training.max_steps": 100,
        "training.eval_frequency": 100,
        "training.optimizer.learn_rate": 0.005,
    }
    train(EXAMPLES / f"spacy_{component}.cfg", tmp_path, overrides=overrides)
    nlp = spacy.load(tmp_path / "model-last")
    assert nlp.evaluate(list(CrowdCorpus(demo / "gold.jsonl", limit=100)(nlp)))[score] > 0.4


@pytest.fixture
def script(unavailable):
    """The names that the Hugging Face example defines."""
    if not (find_spec("torch") and find_spec("transformers")):
        unavailable("torch and transformers are not installed")
    return runpy.run_path(str(EXAMPLES / "train_transformer.py"))


@pytest.fixture
def encoder(script, votes, tmp_path):
    """A tiny BERT with random weights, which splits the words it lacks into letters."""
    from transformers import BertConfig, BertModel, BertTokenizerFast, set_seed

    letters = sorted(set("".join(votes.documents.vocabulary)))
    words = [word for word in votes.documents.vocabulary if len(word) < 8]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = list(dict.fromkeys([*special, *words, *letters, *(f"##{x}" for x in letters)]))
    folder = tmp_path / "encoder"
    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(pieces), "utf-8")
    BertTokenizerFast.from_pretrained(folder, do_lower_case=False).save_pretrained(folder)
    set_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(pieces), num_hidden_layers=1, **sizes)).save_pretrained(
        folder
    )
    return folder


@pytest.mark.slow
def test_a_token_classifier_learns_from_soft_labels(script, encoder, votes, tmp_path):
    from transformers import pipeline

    consensus = seqcrowd.aggregate(votes, "mv")
    seqcrowd.write(consensus, tmp_path / "train", format="huggingface")
    paths = [str(path) for path in (tmp_path / "train", encoder, tmp_path / "model")]
    script["main"]([*paths, "--epochs", "20", "--learning-rate", "0.01"])

    tagger = pipeline("token-classification", str(tmp_path / "model"), aggregation_strategy="first")
    found = [{(e["start"], e["end"], e["entity_group"]) for e in tagger(d.text)} for d in consensus]
    hits = [span[:3] in found[i] for i, document in enumerate(consensus) for span in document.spans]
    assert sum(hits) > 0.6 * len(hits)


def test_each_word_is_a_target_once_however_the_windows_fall(script, encoder, votes):
    consensus = seqcrowd.aggregate(votes, "mv")
    tokenizer = script["AutoTokenizer"].from_pretrained(encoder)
    rows = seqcrowd.to_dataset(consensus).to_list()
    _, targets = script["encode"](rows, tokenizer, len(consensus.tag_names), max_length=8)
    assert len(targets) > 2 * len(rows)
    np.testing.assert_allclose(targets[targets.sum(-1) > 0], consensus.probabilities, atol=1e-6)
