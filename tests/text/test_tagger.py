import numpy as np

from seqcrowd.data.documents import Documents
from seqcrowd.text.features import Reading
from seqcrowd.text.tagger import Tagger

TRANSITIONS = np.log([[0.5, 0.5, 1e-9], [0.5, 0.5, 1e-9], [0.5, 0.5, 1e-9]])


def accuracy(words, tags):
    tokens = [[word] * 3 + [f"n{i}"] for i, word in enumerate(words)]
    reading, tags = Reading.of(Documents.from_tokens(tokens)), np.repeat(tags, 4)
    tagger = Tagger.train(reading, tags, TRANSITIONS, n_jobs=1)
    return np.mean(tagger.scores(reading)[:, :2].argmax(axis=1) == tags)


def test_it_learns_from_other_documents_and_never_from_its_own():
    rng = np.random.default_rng(0)
    words, tags = [f"w{x}" for x in rng.permutation(10**6)[:400]], rng.integers(2, size=400)
    assert accuracy(words, tags) < 0.6
    assert accuracy(words * 6, np.tile(tags, 6)) > 0.95
