"""Put a consensus and the votes behind it on the same documents, tokens and names."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from seqcrowd.data.alignment import match_documents, project
from seqcrowd.data.arrays import Ragged
from seqcrowd.data.candidates import Candidates
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents
from seqcrowd.errors import InputError


def votes_behind(consensus: Consensus, corpus: Corpus | None) -> Corpus:
    """Return the votes on the documents of the consensus, in its order and under its labels.

    Without a corpus, they are what the consensus itself records: who marked which span.

    Raises
    ------
    InputError
        If the corpus lacks a document of the consensus.
    """
    if corpus is None:
        return _recorded_votes(consensus)
    ours = consensus.documents
    if corpus.documents is not ours:
        rows = match_documents(ours, corpus.documents)
        if np.any(rows < 0):
            _, key = ours.key(int(np.argmin(rows)))
            raise InputError(
                f"The consensus is not of this corpus, which has no document {key[:60]!r}",
                "Give the votes it was made from",
            )
        corpus = corpus.take(rows)
        if not _have_equal_tokens(corpus.documents, ours):
            corpus = project(corpus, ours)
    return replace(corpus, documents=ours).with_labels(consensus.labels)


def _recorded_votes(consensus: Consensus) -> Corpus:
    table = consensus if consensus.candidates is None else consensus.candidates
    spans = defaultdict(list)
    rows = zip(table.spans.owners.tolist(), table.spans.values.tolist(), strict=True)
    for (document, (start, end, label)), voters in zip(rows, table.voters.tolist(), strict=True):
        for voter in voters:
            spans[document, consensus.annotators[voter]].append(
                (start, end, consensus.labels[label])
            )
    votes = (Vote(*key, marked) for key, marked in spans.items())
    return Corpus.from_votes(consensus.documents, votes, labels=consensus.labels)


def _have_equal_tokens(first: Documents, second: Documents) -> bool:
    return np.array_equal(first.offsets, second.offsets) and np.array_equal(
        first.bounds, second.bounds
    )


def candidates_of(consensus: Consensus, votes: Corpus) -> Candidates:
    """Return the candidates of a consensus, with the voters as `votes` numbers them.

    A consensus from a file has no such table. Its spans and their rivals then give the
    probabilities, and any other marked span gets zero.
    """
    table = Candidates.from_corpus(votes)
    if consensus.candidates is None:
        rivals = Ragged(consensus.rivals.values, consensus.rivals.offsets[consensus.spans.offsets])
        table = table.with_probabilities(rivals, consensus.rival_confidence)
    else:
        scored = consensus.candidates
        table = table.with_probabilities(scored.spans, scored.probability)
    return table.with_probabilities(consensus.spans, consensus.span_confidence)
