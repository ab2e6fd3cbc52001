"""Between spaCy's Docs and our Corpus and Consensus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from spacy.tokens import Doc
from spacy.vocab import Vocab

from seqcrowd.corpora.importing.records import Place
from seqcrowd.corpora.readers.consensus import read_consensus_rows
from seqcrowd.corpora.readers.docbin import schema_of
from seqcrowd.corpora.reading import read_docs
from seqcrowd.corpora.writers.docs import consensus_docs, vote_docs
from seqcrowd.corpora.writers.keys import DETAILS_KEY, SPANCAT_KEY
from seqcrowd.corpora.writers.records import Record
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import Schema
from seqcrowd.data.documents import DocumentId
from seqcrowd.errors import InputError
from seqcrowd.spacy_components.extensions import register_extensions

register_extensions()


def to_docs(
    data: Consensus | Corpus, vocab: Vocab, *, spans_key: str = SPANCAT_KEY
) -> Iterator[Doc]:
    """Yield a Doc per document, with its id and metadata in ``user_data``.

    Votes become a span group per annotator. A consensus becomes the group `spans_key`, with its
    outermost spans in ``doc.ents`` and its classes in ``doc.cats``. Relations, attributes and
    classes are in each group's ``attrs``.

    Examples
    --------
    >>> docs = list(to_docs(seqcrowd.read("votes.jsonl"), nlp.vocab))  # doctest: +SKIP
    """
    if isinstance(data, Corpus):
        return vote_docs(data, vocab)
    return consensus_docs(data, vocab, spans_key)


def corpus_from_docs(docs: Iterable[Doc], *, annotators: Sequence[str] | None = None) -> Corpus:
    """Return the votes in the Docs' span groups, a document per Doc, on the Docs' own tokens.

    `annotators` names the groups. By default they are all but ``sc`` and those aggregated.

    Examples
    --------
    >>> seqcrowd.aggregate(corpus_from_docs(docs, annotators=["anna", "bram"]))  # doctest: +SKIP
    """
    ids: list[DocumentId | None] = []
    schemas: list[Schema] = []

    def noted(doc: Doc) -> Doc:
        """Keep only what the corpus needs, so that a stream of Docs is not held in memory."""
        ids.append(doc.user_data.get("id"))
        if not schemas:
            schemas.append(schema_of(doc))
        return doc

    corpus = read_docs(map(noted, docs), annotators)
    documents = replace(corpus.documents, ids=ids)
    return replace(corpus, documents=documents, schema=next(iter(schemas), corpus.schema))


def consensus_from_docs(docs: Iterable[Doc], *, spans_key: str | None = None) -> Consensus:
    """Return the consensus that `to_docs`, a DocBin of ours or a component put on the Docs.

    This is the consensus as it was aggregated; later edits to the Docs' spans are not in it.
    `spans_key` names its span group, which by default is the one that was added last.

    Examples
    --------
    >>> seqcrowd.write(consensus_from_docs(nlp.pipe(docs)), "consensus.jsonl")  # doctest: +SKIP
    """
    rows = (
        (Place("the Docs", None, i), _record(doc, spans_key, i)) for i, doc in enumerate(docs, 1)
    )
    return read_consensus_rows(rows)


def _record(doc: Doc, spans_key: str | None, number: int) -> Record:
    groups = [group for name, group in doc.spans.items() if spans_key in (None, name)]
    details = [group.attrs[DETAILS_KEY] for group in groups if DETAILS_KEY in group.attrs]
    if not details:
        raise InputError(
            f"Doc {number:,} has no span group with a consensus",
            "Run seqcrowd_aggregator on it first, or read its votes with corpus_from_docs",
        )
    record = {"text": doc.text, **details[-1]}
    return record | {
        "id": doc.user_data.get("id"),
        "meta": doc.user_data.get("meta", {}),
        "tokens": [record["text"][start:end] for start, end in record["offsets"]],
    }
