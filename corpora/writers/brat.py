"""brat standoff: a ``.txt`` and an ``.ann`` file per document."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from seqcrowd.corpora.writers.files import FileNames
from seqcrowd.corpora.writers.folders import Votes, write_file_per_annotator
from seqcrowd.corpora.writers.options import WriteOptions
from seqcrowd.corpora.writers.records import with_rounded_confidence
from seqcrowd.data.consensus import Consensus, ConsensusSpan
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId
from seqcrowd.data.spans import Span
from seqcrowd.errors import InputError, warn
from seqcrowd.storage.atomic import PathLike, atomic_folder

# An .ann line cannot quote a tab or a line end, so a span is split into fragments there.
_FRAGMENT = re.compile("[^\t-\r\x1c-\x1e\x85\u2028\u2029]+")


def write_consensus(shards: Iterable[Consensus], path: PathLike, options: WriteOptions) -> None:
    """Write one collection, with each span's confidence and voters as a note."""
    names, types, number = FileNames("ids"), None, 0
    with atomic_folder(path) as folder:
        for shard in shards:
            if types is None:
                types = _types(shard.labels)
                _write_configuration(folder, types)
            for document in with_rounded_confidence(shard):
                stem = folder / names.add(_name(document.id, number))
                _write_document(stem, document.text, document.spans, types)
                number += 1


def write_votes(corpus: Corpus, path: PathLike, options: WriteOptions) -> None:
    """Write a collection per annotator, which holds only what they voted on."""
    names, types = FileNames("ids"), _types(corpus.labels)
    stems = [names.add(_name(name, number)) for number, name in enumerate(corpus.documents.ids)]

    def write_collection(votes: Votes, folder: Path) -> None:
        folder.mkdir()
        _write_configuration(folder, types)
        for document, vote in votes:
            stem = folder / stems[vote.document]
            _write_document(stem, document.text, document.spans(vote), types)

    write_file_per_annotator(corpus, path, "", write_collection)


def _name(name: DocumentId | None, number: int) -> DocumentId:
    return f"doc{number + 1:06}" if name is None else name


def _types(labels: Sequence[str]) -> dict[str, str]:
    """Return each label as a brat type, which has no white space."""
    types = {label: re.sub(r"\s", "_", label) for label in labels}
    if len(set(types.values())) < len(types):
        raise InputError(
            "Two labels differ only in white space, which brat cannot hold", "Rename one of them"
        )
    if changed := [label for label in labels if types[label] != label]:
        warn(f"brat cannot hold white space in a label, so it became _ in {changed}.")
    return types


def _write_configuration(folder: Path, types: dict[str, str]) -> None:
    lines = ["[entities]", *types.values(), "[relations]"]
    lines += ["<OVERLAP>\tArg1:<ENTITY>, Arg2:<ENTITY>, <OVL-TYPE>:<ANY>"]
    lines += ["[events]", "[attributes]", ""]
    (folder / "annotation.conf").write_bytes("\n".join(lines).encode())


def _write_document(
    stem: Path, text: str, spans: Sequence[Span | ConsensusSpan], types: dict[str, str]
) -> None:
    Path(f"{stem}.txt").write_bytes(text.encode())
    Path(f"{stem}.ann").write_bytes("".join(_lines(text, spans, types)).encode())


def _lines(
    text: str, spans: Sequence[Span | ConsensusSpan], types: dict[str, str]
) -> Iterator[str]:
    for i, span in enumerate(spans, 1):
        fragments = list(_FRAGMENT.finditer(text, span.start, span.end))
        places = ";".join(f"{fragment.start()} {fragment.end()}" for fragment in fragments)
        quoted = " ".join(fragment[0] for fragment in fragments)
        yield f"T{i}\t{types[span.label]} {places or f'{span.start} {span.end}'}\t{quoted}\n"
        if isinstance(span, ConsensusSpan):
            voters = " ".join(", ".join(span.annotators).split()) or "nobody"
            yield f"#{i}\tAnnotatorNotes T{i}\tconfidence {span.confidence}; marked by {voters}\n"
