"""Read votes, true answers and consensus from any supported format."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seqcrowd.corpora.importing.context import Purpose
from seqcrowd.corpora.importing.pipeline import Import, Imported, files_of, without_collection
from seqcrowd.corpora.importing.records import CURATOR
from seqcrowd.corpora.importing.rows import is_json, json_rows
from seqcrowd.corpora.importing.settings import Settings
from seqcrowd.corpora.importing.stores import SpillingStore
from seqcrowd.corpora.importing.summary import Summary, Weight
from seqcrowd.corpora.readers.consensus import is_consensus_row, read_consensus_rows
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import InputError
from seqcrowd.storage.atomic import PathLike
from seqcrowd.storage.shards import ShardedCorpus

if TYPE_CHECKING:
    from spacy.tokens import Doc

SHARD_SIZE = 500_000


def read(source: Any, **settings: Any) -> Corpus:
    """Read span annotations, in any supported format.

    Whatever had to be repaired or dropped is reported as a `SeqcrowdWarning`.

    Parameters
    ----------
    source : path, list of paths, Dataset, DataFrame or list of dict
        A path is a file, a folder, a zip, tar or gzip archive, or ``"-"`` for standard input.
    format : str, optional
        Detected unless given, such as ``"label-studio"``.
    lang : str, optional
        spaCy's code for the language of raw text. By default text is tokenised as English, and
        scripts without spaces are split into characters.
    encoding : str, optional
        For files that are not UTF-8 and have no byte order mark.
    strict : bool, default False
        Refuse input that would need any repair.
    aliases : dict, optional
        New names for annotators. Two that get one name become one person.
    exclude : collection of str, optional
        Annotators to leave out.
    annotator_from : {"file", "folder"}, optional
        What names the annotator of a file that names none.
    columns : list of str, optional
        The annotators of a CoNLL or MACE file's columns.
    label_map : dict, optional
        New names for labels; None drops a label.
    tag_names : list of str, optional
        The names of tags that are given as numbers.
    scopes : dict, optional
        For some annotators, the only labels that they looked for.
    offsets : {"codepoints", "utf16", "graphemes", "codepoints-lf", "utf16-lf"}, optional
        What offsets count; ``-lf`` counts CRLF as one. Recognised unless given.
    discontinuous : {"split", "envelope", "refuse"}, default "split"
    empty : {"vote", "unseen"}, optional
        What an answer without spans means. By default a vote, with a warning if that is in doubt.
    text_field, span_field : str, optional
        The field of the text, and the control, question, layer, group or column of the spans.
    texts : path, optional
        SageMaker's manifest, or the tokens of a crowd-kit or MACE file.
    whole_documents : bool, default False
        Make each ``-DOCSTART-`` block of CoNLL one document, rather than each sentence.

    Returns
    -------
    Corpus
        Gold, having no annotator, comes back as the votes of one who is named after its file.

    Raises
    ------
    InputError
        With the file, the line and the cause.
    """
    return load(source, **settings).reported()


@without_collection()
def load(
    source: Any, *, purpose: Purpose = "votes", pools: Sequence[Any] = (), **settings: Any
) -> Imported:
    """Read like `read`, but return the summary rather than warn.

    The texts of `pools` join the corpus without votes, unless they are in it already.
    """
    job = Import(Settings(**settings), purpose)
    job.add(source)
    for pool in pools:
        job.add(pool, as_pool=True)
    return job.whole()


def read_pool(source: Any, **settings: Any) -> Corpus:
    """Read only texts, as a corpus without votes. Plain text holds one a line."""
    return load(source, purpose="pool", **settings).reported()


def read_answers(source: Any, **settings: Any) -> Corpus:
    """Read true answers, as a corpus with at most one vote on each document.

    A tool's curated or reviewed annotations are taken if there are any. Several experts may have
    answered, but where they overlap they must agree.
    """
    corpus = load(source, purpose="answers", **settings).reported()
    if CURATOR in corpus.annotators:
        return corpus.keep_votes(corpus.votes.values == corpus.annotators.index(CURATOR))
    repeats = np.diff(corpus.votes.owners, prepend=-1) == 0
    for vote in np.flatnonzero(repeats).tolist():
        if not all(np.array_equal(x[vote - 1], x[vote]) for x in (corpus.spans, corpus.gaps)):
            first, second = (corpus.annotators[i] for i in corpus.votes.values[vote - 1 : vote + 1])
            _, key = corpus.documents.key(corpus.votes.owners[vote])
            raise InputError(
                f"True answers must agree, but {first!r} and {second!r} differ on {key[:60]!r}",
                "Keep one of them, or aggregate these answers first",
                path=source if isinstance(source, str | Path) else None,
            )
    return corpus.keep_votes(~repeats)


@without_collection()
def read_consensus(path: PathLike) -> Consensus:
    """Read back, with all its fields, a consensus that was written as JSONL."""
    with files_of(path, None) as files:
        consensus = read_consensus_rows(row for file in files for row in json_rows(file))
    if not len(consensus):
        raise files[0].place.error("This file is empty", "Check the path")
    return consensus


@without_collection()
def read_result(source: Any, **settings: Any) -> Consensus | Imported:
    """Read a consensus file as a consensus, and anything else as votes."""
    chosen = Settings(**settings)
    with files_of(source, chosen.encoding) as files:
        first = next(json_rows(files[0]), None) if len(files) == 1 and is_json(files[0]) else None
        if first and is_consensus_row(first[1]) and not chosen.label_map:
            return read_consensus_rows(json_rows(files[0]))
        job = Import(chosen)
        job.add_files(files)
    return job.whole()


def read_docs(docs: Iterable["Doc"], groups: Sequence[str] | None = None) -> Corpus:
    """Read spaCy Docs, one document for each, whose span groups are the annotators' votes."""
    from seqcrowd.corpora.readers.docbin import doc_records

    job = Import(Settings())
    job.add_records(doc_records(docs, groups), {})
    return job.whole().reported()


def read_sharded(
    source: Any, folder: PathLike, *, shard_size: int = SHARD_SIZE, **settings: Any
) -> ShardedCorpus:
    """Read like `read`, in bounded memory, into a folder of shards of about `shard_size` tokens."""
    shards, summary = load_sharded(source, folder, shard_size, **settings)
    summary.warn(Weight.REPAIR, Weight.WARNING)
    return shards


def load_sharded(
    source: Any, folder: PathLike, shard_size: int, *, purpose: Purpose = "votes", **settings: Any
) -> tuple[ShardedCorpus, Summary]:
    """Read like `read_sharded`, but return the summary rather than warn."""
    if shard_size < 1:
        raise InputError(f"A shard cannot hold {shard_size} tokens", "Give a size of 1 or more")
    # Beside the shards, since the system's temporary folder may be small or held in memory.
    beside = next(parent for parent in Path(folder).absolute().parents if parent.exists())
    with tempfile.TemporaryFile(dir=beside) as scratch:
        job = Import(Settings(**settings), purpose, SpillingStore(scratch))
        job.add(source)
        parts = (part.corpus for part in job.parts(shard_size))
        return ShardedCorpus.write(parts, folder), job.summary
