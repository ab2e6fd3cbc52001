"""Warn of the spans in training examples that a pipeline cannot learn."""

from spacy.language import Language
from spacy.training import Example
from spacy.util import filter_spans

from seqcrowd.errors import warn

# These learn from span groups, and have no notion of missing annotation.
_GROUP_LEARNERS = {"spancat", "spancat_singlelabel", "span_finder"}


class SpanLimits:
    """Counts the spans that a pipeline's tokens, ``ner`` or n-gram suggester rule out.

    Attributes
    ----------
    learns_groups : bool
        Whether the pipeline has a span categoriser or a span finder.
    """

    def __init__(self, nlp: Language, spans_key: str) -> None:
        factories = {nlp.get_pipe_meta(name).factory for name in nlp.pipe_names}
        self.learns_groups = not factories.isdisjoint(_GROUP_LEARNERS)
        self._is_flat = "ner" in factories and not self.learns_groups
        suggesters = [nlp.get_pipe_config(name).get("suggester", {}) for name in nlp.pipe_names]
        sizes = [size for x in suggesters for size in x.get("sizes", [x.get("max_size", 0)])]
        self._max_length = max(sizes, default=0)  # 0 without an n-gram suggester.
        self._spans_key = spans_key
        self._n_misaligned = self._n_nested = 0
        self._too_long: list[int] = []

    def count(self, example: Example) -> None:
        """Count the spans of one example."""
        spans = example.reference.spans.get(self._spans_key, [])
        if self._is_flat:
            self._n_nested += len(spans) - len(filter_spans(spans))
        for span in spans:
            predicted = example.predicted.char_span(span.start_char, span.end_char)
            if predicted is None:
                self._n_misaligned += 1
            elif 0 < self._max_length < len(predicted):
                self._too_long.append(len(predicted))

    def warn(self, source: str) -> None:
        """Warn of each kind that was counted."""
        if self._n_misaligned:
            warn(
                f"{source} has spans that begin or end inside a token of this pipeline "
                f"({self._n_misaligned:,}), which it can neither learn nor find. Change its "
                "tokenizer, or set gold_preproc = true to use the annotated tokens."
            )
        if self._n_nested:
            warn(
                f"{source} has spans that overlap a longer one ({self._n_nested:,}), and ner sees "
                "only the longer. To learn all of them, train a spancat."
            )
        if self._too_long:
            warn(
                f"{source} has spans of more than {self._max_length} tokens "
                f"({len(self._too_long):,}, the longest of {max(self._too_long):,}), which the "
                "spancat's suggester never proposes. Give it longer n-grams, or add a span_finder."
            )
