"""Whether the votes that a round asks for are likely to change anything."""

from seqcrowd.active.batch import Batch
from seqcrowd.active.doubt import Doubt
from seqcrowd.active.situation import Situation

# A vote is futile if it removes less doubt than this for each span that its annotator reads.
_FUTILE = 0.1
_ENOUGH_SPANS = 20


def count_futile(batch: Batch, situation: Situation) -> int:
    """Count the picks that are unlikely to pay, whichever strategy made them.

    Some methods are certain after one vote, so a document's first two are never counted. Nor is
    any until there are enough spans to judge by.
    """
    consensus, corpus = situation.consensus, situation.corpus
    if consensus is None or len(consensus.span_confidence) < _ENOUGH_SPANS:
        return 0
    labelled, checked = corpus.votes.lengths > 0, corpus.votes.lengths > 1
    density = consensus.spans.lengths[labelled].sum() / corpus.documents.lengths[labelled].sum()
    doubt, futile = Doubt(situation), 0
    for document, annotator, _, _ in batch.picks:
        gain = doubt.gains(document)[annotator]
        futile += bool(checked[document] and gain < _FUTILE * density)
        doubt.expect(document, annotator)
    return futile
