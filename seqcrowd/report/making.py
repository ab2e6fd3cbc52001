"""Run every analysis of a corpus, and gather the results."""

import warnings
from dataclasses import replace

import numpy as np

from seqcrowd import progress
from seqcrowd.analysis.agreement import measure_agreement
from seqcrowd.analysis.ballots import Ballots
from seqcrowd.analysis.clusters import find_clusters
from seqcrowd.analysis.comparison import against_answers, against_the_others
from seqcrowd.analysis.confusions import find_confusions
from seqcrowd.analysis.copying import find_copies
from seqcrowd.analysis.disputes import find_disputes, is_disputed
from seqcrowd.analysis.habits import find_habits
from seqcrowd.analysis.pairs import measure_pairs
from seqcrowd.analysis.queue import is_sure
from seqcrowd.analysis.ratings import count_errors, rate
from seqcrowd.data.alignment import project
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import InputError, SeqcrowdWarning
from seqcrowd.metrics.evaluation import evaluate
from seqcrowd.report.contents import Report, Summary, Workload
from seqcrowd.report.steps import next_steps
from seqcrowd.sequence.base import SpanModel
from seqcrowd.sequence.methods import make_model


def make_report(
    corpus: Corpus,
    model: str | SpanModel = "auto",
    *,
    known: Corpus | None = None,
    gold: Corpus | None = None,
    disputes: int = 100,
    clusters: int = 5,
    random_state: int = 0,
) -> Report:
    """Rate the annotators of a corpus, measure their agreement and find what is disputed.

    Parameters
    ----------
    corpus : Corpus
    model : str or fitted model
        The name of a method, which is then fitted on the corpus, or a model to use as it is.
    known : Corpus, optional
        True answers. They are fixed in the fit, and are the reference for votes on their documents.
    gold : Corpus, optional
        True answers that are only scored against. They change no estimate.
    disputes, clusters : int
        The most disputed documents to include, and the most clusters of annotators to form.
    random_state : int
        The seed of the clustering.
    """
    if disputes < 0 or clusters < 1:
        raise InputError("A report needs disputes of at least 0 and clusters of at least 1")
    if not corpus.n_votes:
        raise InputError("There is no vote to report on", "Give the annotators' export")
    if isinstance(model, str):
        model = make_model(model).fit(corpus, known=known)
    consensus = model.predict(corpus, known=known)
    evaluation = None if gold is None else evaluate(consensus, gold, skip_missing=True)

    corpus = corpus.with_labels(corpus.labels + consensus.labels)
    known = None if known is None else _onto(corpus, known).with_labels(corpus.labels)
    answers = None if gold is None else _onto(corpus, gold)
    ballots = Ballots.from_corpus(corpus)
    copies = find_copies(ballots)
    comparison = against_the_others(corpus, model, known, [pair[:2] for pair in copies])
    with progress.task("Measuring agreement and habits"):
        agreement, _ = measure_agreement(corpus, ballots)
        report = Report(
            summary=_summarise(corpus, model, consensus, known),
            next_steps=[],
            workloads=_workloads(corpus),
            ratings=rate(comparison),
            errors=count_errors(comparison),
            habits=find_habits(comparison, copies),
            clusters=find_clusters(corpus, model, clusters, random_state),
            confusions=find_confusions(comparison),
            agreement=agreement,
            pairs=measure_pairs(corpus),
            disputes=find_disputes(corpus, consensus, answers, disputes),
            gold_ratings=[] if answers is None else rate(against_answers(corpus, answers)),
            evaluation=evaluation,
        )
    return replace(report, next_steps=next_steps(report))


def _onto(corpus: Corpus, answers: Corpus) -> Corpus:
    """Move answers onto the corpus, one for each document. The user has heard what that costs."""
    with warnings.catch_warnings(action="ignore", category=SeqcrowdWarning):
        moved = project(answers, corpus.documents)
    return moved.keep_votes(np.diff(moved.votes.owners, append=len(moved)) > 0)


def _summarise(
    corpus: Corpus, model: SpanModel, consensus: Consensus, known: Corpus | None
) -> Summary:
    is_open = np.ones(len(corpus), bool) if known is None else known.votes.lengths == 0
    votes = corpus.votes.lengths[is_open]
    return Summary(
        method=model.describe(),
        documents=len(corpus),
        tokens=corpus.documents.n_tokens,
        votes=corpus.n_votes,
        annotators=len(corpus.annotators),
        labels=list(corpus.labels),
        consensus_spans=len(consensus.span_confidence),
        disputed_documents=int(is_disputed(corpus).sum()),
        unsure_documents=int(np.sum(~is_sure(consensus, corpus))),
        single_vote_documents=int(np.sum(votes == 1)),
        unseen_documents=int(np.sum(votes == 0)),
        known_documents=int(np.sum(~is_open)),
    )


def _workloads(corpus: Corpus) -> list[Workload]:
    voters = corpus.votes.values
    counts = (
        np.bincount(who, minlength=len(corpus.annotators)).tolist()
        for who in (voters, voters[corpus.spans.lengths == 0], corpus.skips.values)
    )
    scopes = [list(corpus.scopes[x]) if x in corpus.scopes else None for x in corpus.annotators]
    return list(map(Workload, corpus.annotators, *counts, scopes))
