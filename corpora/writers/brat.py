"""brat standoff: a ``.txt`` and an ``.ann`` file per document, and the configuration."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from seqcrowd.corpora.writers.brat_config import Configuration, each_value, is_entity_link
from seqcrowd.corpora.writers.files import FileNames
from seqcrowd.corpora.writers.folders import Votes, write_file_per_annotator
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import with_rounded_confidence
from seqcrowd.data.consensus import Consensus, ConsensusDocument, ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import Value
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span
from seqcrowd.storage.atomic import PathLike, atomic_folder

# An .ann line cannot quote a tab or a line end, so a span is split into fragments there.
_FRAGMENT = re.compile("[^\t-\r\x1c-\x1e\x85\u2028\u2029]+")


def write_consensus(shards: Iterable[Consensus], path: PathLike, options: WriteOptions) -> None:
    """Write one collection, with confidences and voters as notes."""
    names, configuration, numbers = FileNames("ids"), Configuration(), count()
    with atomic_folder(path) as folder:
        for shard in shards:
            configuration.declare(shard.to_corpus())
            for document in with_rounded_confidence(shard):
                stem = folder / names.add(_name(document.id, next(numbers)))
                _write_document(stem, document.text, _consensus_lines(document, configuration))
        configuration.write(folder)
    configuration.warn_of_changes()


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a collection per annotator, which holds only what they voted on."""
    names, configuration = FileNames("ids"), Configuration()
    configuration.declare(corpus)
    stems = [names.add(_name(name, number)) for number, name in enumerate(corpus.documents.ids)]

    def write_collection(votes: Votes, folder: Path) -> None:
        folder.mkdir()
        configuration.write(folder)
        for document, vote in votes:
            lines = [
                *_span_lines(document.text, document.spans(vote), configuration),
                *_relation_lines(document.relations(vote), configuration),
                *_attribute_lines(document.attributes(vote), configuration),
            ]
            _write_document(folder / stems[vote.document], document.text, lines)

    write_file_per_annotator(corpus, path, "", write_collection)
    configuration.warn_of_changes()


def _name(name: DocumentId | None, number: int) -> DocumentId:
    return f"doc{number + 1:06}" if name is None else name


def _write_document(stem: Path, text: str, lines: Iterable[str]) -> None:
    Path(f"{stem}.txt").write_bytes(text.encode())
    Path(f"{stem}.ann").write_bytes("".join(f"{line}\n" for line in lines).encode())


def _consensus_lines(document: ConsensusDocument, configuration: Configuration) -> Iterator[str]:
    """Yield the lines of a document, with a note after each span and each relation."""
    spans, relations = document.spans, document.relations
    for i, line in enumerate(_span_lines(document.text, spans, configuration)):
        note = _note(spans[i].confidence, spans[i].annotators)
        for name, settled in spans[i].attributes.items():
            if settled.confidence is not None:
                note += f"; confidence of {' '.join(name.split())} {settled.confidence}"
        yield from (line, f"#{i + 1}\tAnnotatorNotes T{i + 1}\t{note}")
    for i, line in enumerate(_relation_lines([r[:3] for r in relations], configuration)):
        note = _note(relations[i].confidence, relations[i].annotators)
        yield from (line, f"#{len(spans) + i + 1}\tAnnotatorNotes R{i + 1}\t{note}")
    attributes = [
        (i, name, settled.value)
        for i, span in enumerate(spans)
        for name, settled in span.attributes.items()
    ]
    yield from _attribute_lines(attributes, configuration)


def _note(confidence: float, annotators: Sequence[str]) -> str:
    voters = " ".join(", ".join(annotators).split()) or "nobody"
    return f"confidence {confidence}; marked by {voters}"


def _span_lines(
    text: str, spans: Sequence[Span | ConsensusSpan], configuration: Configuration
) -> Iterator[str]:
    for i, span in enumerate(spans, 1):
        fragments = list(_FRAGMENT.finditer(text, span.start, span.end))
        places = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quoted = " ".join(fragment[0] for fragment in fragments)
        label = configuration.type(span.label)
        yield f"T{i}\t{label} {places or f'{span.start} {span.end}'}\t{quoted}"


def _relation_lines(
    relations: Iterable[tuple[int, int, str]], configuration: Configuration
) -> Iterator[str]:
    for i, (head, tail, label) in enumerate(relations, 1):
        yield f"R{i}\t{configuration.type(label)} Arg1:T{head + 1} Arg2:T{tail + 1}"


def _attribute_lines(
    attributes: Iterable[tuple[int, str, Value]], configuration: Configuration
) -> Iterator[str]:
    """Yield a line for each value."""
    numbers = count(1)
    for span, name, values in attributes:
        for value in each_value(values):
            if is_entity_link(name, value):
                yield f"N{next(numbers)}\tReference T{span + 1} {value}\t{value}"
            else:
                kind, written = configuration.type(name), configuration.value(name, value)
                yield f"A{next(numbers)}\t{kind} T{span + 1} {written}".rstrip()
