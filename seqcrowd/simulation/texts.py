"""Invented documents whose gold is known."""

from collections.abc import Iterable, Sequence

import numpy as np

from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents
from seqcrowd.simulation import phrases

_Sentence = tuple[list[str], list[tuple[int, int, str]]]


def invent_news(n_documents: int, *, random_state: int = 0) -> Corpus:
    """Return the gold of sentences about invented characters, firms and places (PER, ORG, LOC)."""
    rng = np.random.default_rng(random_state)

    def pick(options: Sequence[str]) -> str:
        return options[int(rng.integers(len(options)))]

    def expand(pattern: str) -> list[str]:
        return [
            word
            for part in pattern.split()
            for word in (expand(pick(phrases.PARTS[part])) if part in phrases.PARTS else [part])
        ]

    def sentence() -> _Sentence:
        tokens: list[str] = []
        spans = []
        for part in expand(pick(phrases.SENTENCES)):
            words = expand(pick(phrases.NAMES[part])) if part in phrases.NAMES else [part]
            if part in phrases.NAMES:
                spans.append((len(tokens), len(tokens) + len(words), part))
            tokens += words
        tokens[0] = tokens[0][0].upper() + tokens[0][1:]
        return tokens, spans

    return _pack([sentence() for _ in range(n_documents)], phrases.NAMES)


def synthetic_gold(
    n_documents: int,
    *,
    n_labels: int = 3,
    mean_length: int = 20,
    n_words: int = 2000,
    random_state: int = 0,
) -> Corpus:
    """Return the gold of meaningless documents, with labels ``T0`` onwards.

    Words are Zipf-distributed. About a fifth of the tokens are in spans of one to four tokens,
    whose words mostly, but not always, belong to their label alone.
    """
    rng = np.random.default_rng(random_state)
    labels = [f"T{i:0{len(str(n_labels - 1))}}" for i in range(n_labels)]
    frequency = 1 / np.arange(1, n_words + 1)
    lengths = 1 + rng.poisson(mean_length - 1, n_documents)
    total = int(lengths.sum())
    draws = zip(
        rng.choice(n_words, total, p=frequency / frequency.sum()).tolist(),
        (rng.random(total) < 0.7).tolist(),
        np.where(rng.random(total) < 0.12, np.minimum(rng.geometric(0.5, total), 4), 0).tolist(),
        rng.integers(n_labels, size=total).tolist(),
        strict=True,
    )

    def document(length: int) -> _Sentence:
        tokens: list[str] = []
        spans: list[tuple[int, int, str]] = []
        until = 0
        for i, (word, telling, width, label) in zip(range(length), draws, strict=False):
            if width and i >= until:
                until = min(i + width, length)
                spans.append((i, until, labels[label]))
            own = telling and i < until
            tokens.append(f"{spans[-1][2]}w{word % 50}" if own else f"w{word}")
        return tokens, spans

    return _pack([document(length) for length in lengths.tolist()], labels)


def _pack(sentences: Sequence[_Sentence], labels: Iterable[str]) -> Corpus:
    ids = [f"s{i:0{len(str(len(sentences)))}}" for i in range(1, len(sentences) + 1)]
    documents = Documents.from_tokens([tokens for tokens, _ in sentences], ids)
    votes = (Vote(i, "gold", spans) for i, (_, spans) in enumerate(sentences))
    return Corpus.from_votes(documents, votes, labels=labels)
