"""The default method's chain: BSC with pooled annotator models, and a tagger's evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqcrowd import progress
from seqcrowd.annotators.blend import Blend
from seqcrowd.chain.inputs import Evidence
from seqcrowd.chain.model import decode, e_step
from seqcrowd.metrics.scores import strict_scores
from seqcrowd.sequence.auto_settings import AutoSettings, Range
from seqcrowd.sequence.counts import ExpectedCounts
from seqcrowd.sequence.em import run_em
from seqcrowd.sequence.fit_data import FitData
from seqcrowd.sequence.prepared import CorpusStats
from seqcrowd.sequence.sample import Sample
from seqcrowd.sequence.sources import Sources
from seqcrowd.sequence.spec import ModelSpec
from seqcrowd.sequence.tagging import TaggerSample, WeightedTagger, decode_text_alone
from seqcrowd.text.crf import EncoderCRF
from seqcrowd.text.tagger import Tagger


class FittedChain(NamedTuple):
    """A model of the tags. `shrinkage` is the share of its counts that are majority vote's."""

    spec: ModelSpec
    counts: ExpectedCounts
    shrinkage: float
    tagger: WeightedTagger | None = None


def initialise(
    data: FitData,
    sources: Sources,
    settings: AutoSettings,
    use_text: bool,
    start: ExpectedCounts | None,
) -> FittedChain:
    """Run a few EM iterations from majority vote, with the counts drawn toward that vote's.

    A small project has too little data to move far from it. Neither have sources that abstain: EM
    would explain most of their spans, which no other source confirms, as noise.
    """
    stats, accuracy = data.stats, data.majority_accuracy(sources)
    small = settings.shrinkage_spans / max(settings.shrinkage_spans + stats.n_spans, 1)
    majority = data.majority_counts(sources)
    shrinkage = accuracy * max(small, majority.share_of_marks(sources.abstainers))
    fixed = majority * shrinkage + data.known_counts() * settings.known_weight

    def adjust(counts: ExpectedCounts) -> ExpectedCounts:
        return data.add_prior(counts * (1 - shrinkage) + fixed)

    blend = Blend(
        seq_weight=_interpolate(settings.seq_weight, stats),
        cv_weight=_interpolate(settings.cv_weight, stats),
        cm_weight=_interpolate(settings.cm_weight, stats),
    )
    word_weight = _interpolate(settings.word_weight, stats) if use_text else 0.0
    spec = ModelSpec(annotator_model=blend, word_weight=word_weight, abstainers=sources.abstainers)
    counts = adjust(majority * accuracy)
    if start is not None:
        counts = (counts + start.onto(data.index)) * 0.5
    counts = run_em(data.evidence, spec, counts, settings.initial_iterations, adjust=adjust).counts
    return FittedChain(spec, counts, shrinkage)


def train_with_tagger(
    chain: FittedChain,
    data: FitData,
    sample: Sample,
    tagger: Tagger,
    prior: WeightedTagger | None,
    settings: AutoSettings,
    n_jobs: int | None,
) -> FittedChain:
    """Let a tagger and the consensus of a sample improve each other.

    After each training, one step of incremental EM replaces the sample's part of the counts.
    """
    folds = None if prior is None else prior.folds
    text = TaggerSample.of(sample, tagger, settings.n_folds, settings.segment_length, folds)
    is_encoder = isinstance(tagger, EncoderCRF)
    weights = settings.encoder_tagger_weight if is_encoder else settings.tagger_weight
    evidence = data.index.encode(sample.shard.corpus, sample.shard.fixed)

    def sample_counts(
        spec: ModelSpec, counts: ExpectedCounts, evidence: Evidence
    ) -> ExpectedCounts:
        statistics = e_step(evidence, spec.m_step(counts).weights)
        return ExpectedCounts.from_statistics(data.index, statistics) * (1 - chain.shrinkage)

    others = chain.counts - sample_counts(chain.spec, chain.counts, evidence)
    with progress.task("Training the tagger", settings.tagger_passes) as advance:
        for number in range(settings.tagger_passes):
            spec, counts = chain.spec, chain.counts
            consensus = decode(evidence, spec.m_step(counts).weights)
            transitions, _ = spec.transitions(counts)
            folds, scores = text.fit_tagger(consensus.tags, transitions, 100 * number, n_jobs)
            predicted = decode_text_alone(evidence, scores, transitions).spans
            f1 = strict_scores(predicted, consensus.spans).f1
            if prior is not None and data.prior is not None and text.starts[0] is not None:
                n_spans = len(consensus.span_probability), data.prior.n_spans + 1
                f1 = float(np.average([f1, prior.heldout_f1], weights=n_spans))
            if f1 < settings.min_tagger_f1:
                break
            weight = _interpolate(weights, data.stats) * f1
            # The tagger was trained against the transitions, so they weigh nearly as much.
            spec = replace(spec, transition_weight=max(1.0, weight - settings.transition_discount))
            evidence = evidence.with_scores(weight * scores)
            counts = (others + sample_counts(spec, counts, evidence)).clipped()
            chain = chain._replace(
                spec=spec, counts=counts, tagger=WeightedTagger(folds, f1, weight)
            )
            advance(1)
    return chain


def _interpolate(weights: Range, stats: CorpusStats) -> float:
    inside = 1 - stats.n_spans / max(stats.n_span_tokens, 1)
    return weights[0] + (weights[1] - weights[0]) * inside
