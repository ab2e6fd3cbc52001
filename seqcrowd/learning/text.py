"""Features from text: TF-IDF of words and pairs of words, in a form that can be stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn.feature_extraction.text import TfidfVectorizer

from seqcrowd.data.arrays import Floats
from seqcrowd.errors import InputError

_MOST_TERMS = 50_000
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Scripts in which each character is a word.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # Not all are \w.
_SETTINGS = {  # Stored predictors depend on these.
    "token_pattern": rf"(?:[^\W{_UNSPACED}]|[{_MARKS}])+|\S",
    "ngram_range": (1, 2),
    "sublinear_tf": True,
}


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """The terms of some texts, and the inverse document frequency of each."""

    terms: list[str]
    idf: Floats

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """Take the commonest terms of the texts."""
        if not any(text.strip() for text in texts):
            raise InputError("All the texts are empty", "Check the text column")
        vectorizer = TfidfVectorizer(max_features=_MOST_TERMS, **_SETTINGS).fit(texts)
        return cls(vectorizer.get_feature_names_out().tolist(), vectorizer.idf_)

    def transform(self, texts: Sequence[str]) -> Any:
        """Return a sparse matrix with a row for each text."""
        vectorizer = TfidfVectorizer(vocabulary=self.terms, **_SETTINGS)
        vectorizer.idf_ = self.idf
        return vectorizer.transform(texts)
