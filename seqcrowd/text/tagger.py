"""What the default method asks of a tagger."""

from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from seqcrowd.data.arrays import Array, Floats, Ints
from seqcrowd.data.documents import Documents
from seqcrowd.errors import InputError


class TaggedTokens(NamedTuple):
    """What a tagger is trained on: sequences of tokens, and the consensus tag of each token.

    Attributes
    ----------
    features : array of shape (n_tokens, ...)
        The rows that `Tagger.features` gave for these tokens.
    tags : array of shape (n_tokens,)
        O is 0, and label ``i`` has B at ``2i + 1`` and I at ``2i + 2``.
    offsets : array of shape (n_sequences + 1,)
        Where each sequence's tokens begin.
    labels : tuple of str
    transitions : array of shape (n_tags, n_tags)
        The log transition probabilities of the chain to which the tagger's scores are added.
    seed : int
    """

    features: Array
    tags: Ints
    offsets: Ints
    labels: tuple[str, ...]
    transitions: Floats
    seed: int

    @property
    def n_tags(self) -> int:
        """The number of IOB2 tags."""
        return len(self.transitions)


@runtime_checkable
class Tagger(Protocol):
    """A model of tags given the text, whose scores the default method adds to the votes' evidence.

    `Auto` fits a shallow copy for each fold of documents, and scores a document with the copy that
    never saw it. A subclass needs only `fit` and `score`.

    Examples
    --------
    >>> class WordTagger(seqcrowd.Tagger):
    ...     def fit(self, data, start=None):
    ...         self.counts = defaultdict(lambda: np.ones(data.n_tags))
    ...         for word, tag in zip(data.features, data.tags):
    ...             self.counts[word][tag] += 1
    ...         return self
    ...
    ...     def score(self, features):
    ...         return np.log([self.counts[word] for word in features])
    >>> model = seqcrowd.Auto(tagger=WordTagger())
    """

    def features(self, documents: Documents) -> Array:
        """Return an array with a row for each token; by default the word. Nothing is learnt."""
        words: Array = np.array(documents.vocabulary, object)[documents.words.values]
        return words

    def fit(self, data: TaggedTokens, start: Self | None = None) -> Self:
        """Learn to predict the tags, and return the fitted tagger.

        `start` is the same fold's tagger of a prior model, which learnt from other documents. It
        may have fewer labels, and must not be changed.
        """

    def score(self, features: Array) -> Floats:
        """Return each token's log evidence for each tag, of shape (n_tokens, n_tags)."""

    def to_stored(self) -> dict[str, Array]:
        """Return all that was learnt, as arrays of numbers or strings."""
        raise InputError(
            f"A model with the tagger {type(self).__name__} cannot be saved",
            "Give the tagger the methods to_stored and from_stored",
        )

    def from_stored(self, arrays: dict[str, Array], labels: tuple[str, ...]) -> Self:
        """Take on what `to_stored` returned, and return the fitted tagger."""
        raise InputError(f"The tagger {type(self).__name__} has no method from_stored")
