"""Settle the relations, attributes and classes of a consensus."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from math import prod, sqrt
from typing import Any, Self

import msgspec

from seqcrowd import progress
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import (
    ConsensusValue,
    Labelled,
    Schema,
    SettledDetails,
    object_array,
)
from seqcrowd.details.kinds import by_topic, describe_topic
from seqcrowd.details.questions import (
    ATTRIBUTE,
    RELATION,
    AnswerCounts,
    Answers,
    Question,
    Topic,
    Values,
    as_relations,
    as_values,
    iter_questions,
)
from seqcrowd.details.topics import Outcome, TopicModel


@dataclass(frozen=True)
class DetailModel:
    """How the answers on each topic are weighed. On a topic that it lacks, votes are counted.

    A span model holds one as ``details_``, and applies it in `predict`.
    """

    topics: dict[Topic, TopicModel] = field(default_factory=dict)

    @classmethod
    def fit(cls, counts: AnswerCounts, schema: Schema, *, count_votes: bool = False) -> Self:
        """Learn from what `count_answers` gives. With `count_votes`, all annotators weigh alike."""
        # It imports pandas, which a project of spans alone need not wait for.
        from seqcrowd.details.fitting import fit_topic

        topics = {}
        grouped = by_topic(counts)
        with progress.task("Relations, attributes and classes", len(grouped)) as advance:
            for topic, patterns in grouped.items():
                topics[topic] = describe_topic(topic, patterns, schema)
                if not count_votes:
                    with progress.listening(None):
                        topics[topic] = fit_topic(topics[topic], patterns)
                advance(1)
        return cls(topics)

    def to_stored(self) -> list[Any]:
        """Return the model in the types of JSON."""
        return list(msgspec.to_builtins(list(self.topics.values())))

    @classmethod
    def from_stored(cls, stored: list[Any] | None) -> Self:
        """Restore what `to_stored` gave; None is a model without topics."""
        return cls(
            {model.topic: model for model in msgspec.convert(stored or [], list[TopicModel])}
        )

    def outcomes(
        self, corpus: Corpus, consensus: Consensus, known: Corpus | None = None
    ) -> Iterator[tuple[Question, TopicModel, Outcome]]:
        """Yield each question about a consensus, with the model of its topic and its outcome."""
        questions = list(iter_questions(corpus, consensus, known))
        topics = dict(self.topics)
        new = Counter((x.topic, x.answers, x.known) for x in questions if x.topic not in topics)
        for topic, patterns in by_topic(new).items():
            topics[topic] = describe_topic(topic, patterns, corpus.schema)

        @cache
        def outcome(topic: Topic, answers: Answers, truth: Values | None) -> Outcome:
            return topics[topic].settle(answers, truth)

        for x in questions:
            yield x, topics[x.topic], outcome(x.topic, x.answers, x.known)

    def settle(
        self, corpus: Corpus, consensus: Consensus, known: Corpus | None = None
    ) -> Consensus:
        """Return the consensus of a corpus with its relations, attributes and classes.

        `known` holds true answers on some of its documents, in the same tokens.
        """
        has_known = known is not None and known.details is not None
        if corpus.details is None and not has_known and not self.topics:
            return consensus
        details = [SettledDetails({}, {}, {}) for _ in range(len(consensus))]
        confidence = span_confidence(consensus)
        models = dict(self.topics)
        for question, model, outcome in self.outcomes(corpus, consensus, known):
            models[question.topic] = model
            of_spans = [confidence[question.document, span] for span in question.spans]
            _record(details[question.document], question, model, outcome, of_spans)
        kinds = {name: model.kind for (group, name), model in models.items() if group != RELATION}
        schema = corpus.schema | Schema(dict(sorted(kinds.items())))
        return replace(consensus, details=object_array(details), schema=schema)


def span_confidence(consensus: Consensus) -> dict[tuple[int, Labelled], float]:
    """Return the confidence of each span, under its document and its triple."""
    columns = consensus.spans.owners, consensus.spans.values, consensus.span_confidence
    return {
        (document, (start, end, consensus.labels[label])): confidence
        for document, (start, end, label), confidence in zip(
            *(column.tolist() for column in columns), strict=True
        )
    }


def _record(
    details: SettledDetails,
    question: Question,
    model: TopicModel,
    outcome: Outcome,
    of_spans: list[float],
) -> None:
    """Enter an outcome in its document's details. `of_spans` is the confidence of its spans."""
    (group, name), chosen = question.topic, outcome.chosen
    spans_are_right = _all_right(of_spans)
    if group == RELATION:
        for code, relation in zip(chosen, as_relations(question.spans, chosen), strict=True):
            probability = sum(p for codes, p in outcome.probabilities.items() if code in codes)
            drawn_by = [who for who, answer in question.answers if code in as_values(answer)]
            details.relations[relation] = (min(probability, 1.0) * spans_are_right, drawn_by)
        return
    if not chosen and (group == ATTRIBUTE or model.kind != "multiple"):
        return
    settled = ConsensusValue(
        model.as_value(chosen),
        None if model.kind == "text" else outcome.probabilities[chosen] * spans_are_right,
    )
    if group == ATTRIBUTE:
        details.attributes.setdefault(question.spans[0], {})[name] = settled
    else:
        details.classes[name] = settled


def _all_right(confidences: list[float]) -> float:
    """Return the probability that all of up to two spans are right.

    Linked spans tend to be right or wrong together, so it is taken as the geometric mean of the
    two extremes: the product, if they were independent, and the minimum.
    """
    return sqrt(prod(confidences) * min(confidences, default=1.0))
