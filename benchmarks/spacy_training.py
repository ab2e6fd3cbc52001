"""Train spaCy's CPU entity recogniser on aggregated crowd labels, and score it on test gold.

Only the dev sentences of the NER corpus are aggregated and trained on. Every run has the same
number of epochs, so no gold takes part in choosing a model.
"""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import numpy as np
import spacy
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

import seqcrowd
from benchmarks.common import crowd, data_path, gold, print_table
from seqcrowd.spacy_components import CrowdCorpus

# The method of each row (None is gold), and the confidence below which a token is missing.
ROWS = {
    "mv": ("mv", 0.0),
    "auto": ("auto", 0.0),
    "auto-masked": ("auto", 0.7),
    "gold": (None, 0.0),
}


def training_file(method: str | None, folder: Path) -> Path:
    """Write the consensus of the dev sentences, aggregated without any other sentence."""
    if method is None:
        return data_path("ner", "gold.dev.jsonl")
    votes, dev = crowd("ner"), set(gold("ner", "dev").documents.ids)
    votes = votes.take(np.flatnonzero([name in dev for name in votes.documents.ids]))
    seqcrowd.write(seqcrowd.aggregate(votes, method), path := folder / f"{method}.jsonl")
    return path


def train(corpus: CrowdCorpus, seed: int, epochs: int) -> spacy.Language:
    """Train the default ``ner`` component from scratch."""
    fix_random_seed(seed)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    examples: list[Example] = list(corpus(nlp))
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(epochs):
        random.shuffle(examples)
        for batch in minibatch(examples, size=32):
            nlp.update(batch, sgd=optimizer, drop=0.1)
    return nlp


def row(name: str, seeds: int, epochs: int, folder: Path) -> list[str]:
    """Return mean precision, recall and F1, then the F1 of each seed."""
    method, min_confidence = ROWS[name]
    path = training_file(method, folder)
    corpus = CrowdCorpus(path, min_confidence=min_confidence, gold_preproc=True)
    test = CrowdCorpus(data_path("ner", "gold.test.jsonl"), gold_preproc=True)
    models = (train(corpus, seed, epochs) for seed in range(seeds))
    scores = [nlp.evaluate(list(test(nlp))) for nlp in models]
    means = [statistics.mean(score[f"ents_{part}"] for score in scores) for part in "prf"]
    each = ", ".join(f"{100 * score['ents_f']:.1f}" for score in scores)
    return [name, *(f"{100 * mean:.1f}" for mean in means), each]


def main() -> None:
    """Print a row for each source of labels."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=["mv", "auto", "gold"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Labels", "Precision", "Recall", "F1", "F1 by seed"],
            (row(name, args.seeds, args.epochs, Path(folder)) for name in args.rows),
        )


if __name__ == "__main__":
    main()
