"""Strict scores as the field reports them: by seqeval, the Python port of CoNLL's scorer."""

import numpy as np

from seqcrowd.data.arrays import Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import encode_spans, tag_names
from seqcrowd.metrics.matching import has_equal
from seqcrowd.metrics.scores import Scores, tally


def conll_scores(predicted: Ragged, gold: Ragged, corpus: Corpus) -> tuple[Scores, list[Scores]]:
    """Return the scores over all spans, and on each label, of spans on the documents of `corpus`.

    seqeval takes one tag a token, so spans that nest are matched here, by the same rule.
    """
    n_labels = len(corpus.labels)
    if _nests(predicted) or _nests(gold):
        counts = tally(has_equal, predicted, gold, n_labels)
        return Scores.from_counts(counts), [Scores.from_counts(row) for row in counts]
    from seqeval.metrics.sequence_labeling import precision_recall_fscore_support as score

    # seqeval parses and sorts the names of labels, so it gets numbers that are safe for both.
    names = np.array(tag_names([f"{i:09}" for i in range(n_labels)]), object)
    words = corpus.documents.words
    tags = [
        words.holding(names[encode_spans(x, words.offsets)]).tolist() for x in (gold, predicted)
    ]
    overall = Scores(*map(float, score(*tags, average="micro", zero_division=0)[:3]))
    by_label = np.zeros((n_labels, 3))
    present = np.union1d(predicted.values[:, 2], gold.values[:, 2])
    by_label[present] = np.column_stack(score(*tags, average=None, zero_division=0)[:3])
    return overall, [Scores(*row) for row in by_label.tolist()]


def _nests(spans: Ragged) -> bool:
    start, end = spans.values[:, :2].T
    return bool(np.any((np.diff(spans.owners) == 0) & (start[1:] < end[:-1])))
