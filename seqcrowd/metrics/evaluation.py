"""Score a consensus, or any one set of spans, against gold."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from seqcrowd.data.arrays import Bools, positions, ranges
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.data.splitting import split_like
from seqcrowd.data.tags import encode_spans, tag_names
from seqcrowd.data.tuples import KeywordFields
from seqcrowd.errors import check_choice, warn
from seqcrowd.metrics.calibration import Calibration, calibration, cross_entropy
from seqcrowd.metrics.conll import conll_scores
from seqcrowd.metrics.coverage import is_covered, spans_by_document
from seqcrowd.metrics.details import DetailScores, calibrate_details, score_details
from seqcrowd.metrics.error_kinds import find_errors, length_error
from seqcrowd.metrics.figures import plain
from seqcrowd.metrics.matching import covered_share, has_equal
from seqcrowd.metrics.pairing import Pairing
from seqcrowd.metrics.scores import GOLD, PREDICTED, Scores, tally

SCORERS = ("seqeval", "paper")


class LabelScores(NamedTuple):
    """The scores on one label, and how many spans have it."""

    strict: Scores
    relaxed: Scores
    predicted_spans: int
    gold_spans: int


class _Evaluation(NamedTuple):
    strict: Scores
    relaxed: Scores
    labels: dict[str, LabelScores]
    cross_entropy: float | None
    calibration: Calibration | None
    errors: dict[str, int]
    length_error: float
    documents: int
    missing_documents: int
    scorer: str


class Evaluation(KeywordFields, _Evaluation):
    """How well predictions match gold.

    Attributes
    ----------
    strict, relaxed : Scores
        Precision, recall and F1, from 0 to 1.
    labels : dict of str to LabelScores
    cross_entropy : float or None
        None unless the predictions hold each token's probabilities.
    calibration : Calibration or None
        Of span confidence; None unless there are spans with a confidence.
    errors : dict of str to int
        The count of each kind of error, and of ``invalid`` tags.
    length_error : float
        How many tokens apart the mean lengths of predicted and gold spans are.
    documents, missing_documents : int
        How many documents were scored, and how many of gold's have no prediction.
    scorer : str
    relations, attributes, classes : DetailScores or None
        None unless gold has any. These three have no position in the tuple.
    """

    relations: DetailScores | None = None
    attributes: DetailScores | None = None
    classes: DetailScores | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the figures in the types of JSON."""
        return dict(plain(self))


def evaluate(
    predicted: Consensus | Corpus,
    gold: Corpus,
    *,
    scorer: str = "seqeval",
    skip_missing: bool = False,
    strays: Bools | None = None,
    gold_strays: Bools | None = None,
) -> Evaluation:
    """Score predictions on the documents, and the parts of documents, that have gold.

    Parameters
    ----------
    predicted : Consensus, or Corpus with at most one vote on each document
        Spans may nest. If its tokens are not gold's, its spans are moved onto gold's.
    gold : Corpus
        At most one vote on each document.
    scorer : {"seqeval", "paper"}
        For strict scores, a stray ``I-`` tag opens a span in seqeval. The scorer of Simpson and
        Gurevych (2019) ignores such a span.
    skip_missing : bool
        Leave out gold that has no prediction, rather than count its spans as missed.
    strays, gold_strays : array of shape (n_spans,), optional
        Which spans of either side were opened by a stray ``I-`` tag; by default none.

    Examples
    --------
    >>> gold = Corpus.from_spans(["Ask Mira"], {"anna": [[(4, 8, "PER")]]})
    >>> evaluate(gold, gold).strict.f1
    1.0
    """
    check_choice("scorer", scorer, SCORERS)
    answer = predicted.to_corpus() if isinstance(predicted, Consensus) else predicted
    pairing = Pairing.of(answer, gold)
    if n_missing := int(np.count_nonzero(pairing.rows < 0)):
        outcome = "They are left out" if skip_missing else "Their spans count as missed"
        warn(f"No prediction for {n_missing:,} of {len(pairing.gold):,} gold documents. {outcome}.")
    if skip_missing:
        pairing = pairing.found()

    moved = pairing.moved_to_gold(answer)
    spans, truth = spans_by_document(moved), pairing.gold.spans
    well_formed = spans if strays is None else pairing.on_gold(_without(answer, strays))
    counted = spans, truth
    if scorer == "paper":
        tidy_gold = split_like(_without(gold, gold_strays), answer).with_labels(pairing.gold.labels)
        counted = well_formed, tidy_gold.spans.take(pairing.votes)
    strict, strict_by_label = conll_scores(*counted, pairing.gold)
    relaxed = tally(covered_share, spans, truth, len(pairing.gold.labels))
    errors = {kind: len(cases.rows) for kind, cases in find_errors(spans, truth).items()}
    details = {} if gold.details is None else score_details(moved, pairing.gold)
    entropy, reliability = None, None
    if isinstance(predicted, Consensus):
        # Probabilities belong to the consensus's tokens, so for them gold moves onto those.
        consensus = predicted.take(pairing.found().rows)
        answers = pairing.on_predicted(predicted.documents)
        entropy = _cross_entropy(consensus, answers)
        reliability = _span_calibration(consensus, answers)
        if details:
            fits = calibrate_details(consensus, answers)
            details = {group: x._replace(calibration=fits[group]) for group, x in details.items()}
    return Evaluation(
        strict=strict,
        relaxed=Scores.from_counts(relaxed),
        labels={
            label: LabelScores(exact, Scores.from_counts(x), int(x[PREDICTED]), int(x[GOLD]))
            for label, exact, x in zip(pairing.gold.labels, strict_by_label, relaxed, strict=True)
        },
        cross_entropy=entropy,
        calibration=reliability,
        errors={**errors, "invalid": len(spans.values) - len(well_formed.values)},
        length_error=length_error(spans.values, truth.values),
        documents=len(pairing.gold),
        missing_documents=n_missing,
        scorer=scorer,
        **details,
    )


def _without(corpus: Corpus, spans: Bools | None) -> Corpus:
    return corpus if spans is None else replace(corpus, spans=corpus.spans.where(~spans))


def _span_calibration(consensus: Consensus, gold: Corpus) -> Calibration | None:
    spans = consensus.to_corpus().with_labels(gold.labels).spans
    judged = is_covered(gold, spans)
    return calibration(consensus.span_confidence[judged], has_equal(spans, gold.spans)[judged])


def _cross_entropy(consensus: Consensus, gold: Corpus) -> float | None:
    if consensus.probabilities is None:
        return None
    deeper = {label for layer in consensus.layers[1:] for label in layer}
    gold, _ = flatten(gold.with_labels(set(gold.labels) - deeper))
    offsets = consensus.documents.offsets
    tags = positions(tag_names(gold.labels), consensus.tag_names)[encode_spans(gold.spans, offsets)]
    answered = np.ones(len(tags), bool)
    answered[ranges(*(gold.gaps.values.T + offsets[gold.gaps.owners]))] = False
    if not answered.any():
        return None
    return cross_entropy(consensus.probabilities[answered], tags[answered])
