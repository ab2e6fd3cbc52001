"""Find the documents that nearly repeat one another, by MinHash."""

from collections import defaultdict

import numpy as np

from seqcrowd.data.documents import Documents

_SIMILAR = 0.7
_BANDS, _ROWS = 16, 3  # Two documents that are similar enough share a band 999 times in 1,000.


class NearDuplicates:
    """A growing set of documents, which can be asked for one that resembles another.

    Documents resemble each other if 70% of their distinct words, in any case, are in both.
    """

    def __init__(self, documents: Documents, rng: np.random.Generator) -> None:
        index: dict[str, int] = {}
        folded = [index.setdefault(word.casefold(), len(index)) for word in documents.vocabulary]
        self._words = documents.words.holding(np.array(folded, int)[documents.words.values])
        self._hashes = rng.integers(2**32, size=(len(index), _BANDS, _ROWS), dtype=np.uint32)
        self._buckets: defaultdict[bytes, dict[int, frozenset[int]]] = defaultdict(dict)

    def admit(self, document: int) -> bool:
        """Add a document, unless it resembles another in the set; return whether it is in."""
        words = frozenset(self._words[document].tolist())
        bands = self._hashes[self._words[document]].min(axis=0)
        buckets = [self._buckets[band.tobytes()] for band in bands]
        if document in buckets[0]:
            return True
        others = {other for bucket in buckets for other in bucket.values()}
        if any(len(words & other) >= _SIMILAR * len(words | other) for other in others):
            return False
        for bucket in buckets:
            bucket[document] = words
        return True
