"""The first half of an import: open, detect and parse sources, and keep their records."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import msgspec

from seqcrowd import progress
from seqcrowd.corpora.importing.context import Context, Purpose
from seqcrowd.corpora.importing.detection import detect
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import FORMATS
from seqcrowd.corpora.importing.index import Index
from seqcrowd.corpora.importing.memory import as_files
from seqcrowd.corpora.importing.naming import FileLayout
from seqcrowd.corpora.importing.parsing import (
    Batch,
    Job,
    clean_batch,
    is_divisible,
    parse_piece,
    pieces,
    reader_context,
)
from seqcrowd.corpora.importing.records import Record
from seqcrowd.corpora.importing.settings import Settings
from seqcrowd.corpora.importing.sources import opened
from seqcrowd.corpora.importing.stores import Store, decoded
from seqcrowd.corpora.importing.summary import Event, Summary
from seqcrowd.corpora.importing.tokenising import import_spacy
from seqcrowd.corpora.importing.workers import Workers
from seqcrowd.errors import InputError, option

_BATCH = 1_000  # Records.
# Other processes take a second or two to start, which so much JSONL repays.
MIN_PARALLEL_BYTES = 10_000_000


class Collector:
    """Reads sources into a store of cleaned records, and an index of them."""

    def __init__(
        self, settings: Settings, purpose: Purpose, store: Store, workers: Workers
    ) -> None:
        self.summary = Summary(settings.strict)
        self._context = Context(settings, self.summary, purpose)
        self._index = Index(self.summary)
        self._store, self._workers = store, workers
        self._conll_files: set[str] = set()
        self._fields: list[str] = []  # Of the last record.

    def add(self, source: Any, *, as_pool: bool = False, without: Collection[Path] = ()) -> None:
        """Read paths or a table in memory; of a pool, only the texts.

        Files that lie at or under the paths `without` are passed over, unless they are all.
        """
        context = self._context
        if as_pool:
            settings = Settings(lang=context.settings.lang, encoding=context.settings.encoding)
            context = replace(context, settings=settings, purpose="pool")
        with files_of(source, context.settings.encoding) as files:
            self.add_files(_without(files, without, self.summary), context)

    def add_files(self, files: Sequence[File], context: Context | None = None) -> None:
        """Read files that are already open."""
        context = replace(context or self._context, files={file.path: file for file in files})
        groups = detect(files, context)
        read = list(chain.from_iterable(groups.values()))
        self._index.paths |= {file.name: file.path for file in files}
        owners = _owners(read, context.settings.annotator_from)
        self._index.owners |= owners
        job = Job(context.settings, context.purpose, owners, is_one_file=len(read) == 1)
        with progress.task("Reading") as advance:
            for name, group in groups.items():
                self.summary.formats[FORMATS[name].title] += len(group)
                if name == "conll":
                    self._conll_files.update(file.name for file in group)
                try:
                    for batch in self._batches(name, group, job, context):
                        self._index.add(batch)
                        self._fields = batch.fields
                        advance(len(batch.keys))
                except InputError as error:
                    raise _naming_format(error, name, context.settings) from None
        for file in (*read, *context.consulted.values()):
            file.report(self.summary)
        has_votes = any(x.n_answers > x.n_skips for x in self._index.tallies.values())
        if context.purpose in ("votes", "answers") and not (has_votes or job.settings.patterns):
            raise self._no_votes(files[0])
        if not len(self._index) and context.purpose == "pool":
            raise files[0].place.error("This holds no documents", "Check the path")

    def add_records(self, records: Iterable[Record]) -> None:
        """Take in records that come from no file."""
        job = Job(self._context.settings, self._context.purpose)
        self._index.add(self._clean(records, job))

    def _batches(
        self, format: str, files: Sequence[File], job: Job, context: Context
    ) -> Iterator[Batch]:
        """Parse and clean files, in order. The pieces of long JSONL files go to the workers."""
        if format == "jsonl" and any(map(is_divisible, files)):
            size = sum(Path(file.name).stat().st_size for file in files if file.is_on_disk)
            if size >= MIN_PARALLEL_BYTES:
                self._workers.start()
            runs = [(is_long, list(run)) for is_long, run in groupby(files, is_divisible)]
        else:
            runs = [(False, list(files))]
        for is_long, run in runs:
            if is_long:
                yield from self._pieces(run, job, context)
            else:
                records = iter(FORMATS[format].read(run, reader_context(context)))
                while (batch := self._clean(islice(records, _BATCH), job)).keys:
                    yield batch

    def _pieces(self, files: Sequence[File], job: Job, context: Context) -> Iterator[Batch]:
        work = partial(parse_piece, job, None if self._workers.are_running else self._store)
        for piece in self._workers.map(work, chain.from_iterable(map(pieces, files))):
            for record in piece.records:
                self._store.add(record)
            self.summary.merge(piece.summary)
            context.schemas.extend(piece.schemas)
            yield piece.batch

    def _clean(self, records: Iterable[Record], job: Job) -> Batch:
        return clean_batch(records, job, self.summary, self._store.add)

    def _add_patterns(self) -> None:
        """Let each file of patterns answer each document once."""
        settings = self._context.settings
        if not settings.patterns:
            return
        from seqcrowd.corpora.readers.patterns import PatternSource

        import_spacy()
        if taken := sorted(settings.patterns.keys() & {x.id or "" for x in self._index.tallies}):
            remedy = f"Give {option('patterns')} another name"
            raise InputError(f"There is already an annotator {taken[0]!r}", remedy)
        sources = [PatternSource(*pair, self._context) for pair in settings.patterns.items()]
        records = self._index.records()
        firsts = records.values[records.offsets[:-1]].tolist()

        def answered(number: int) -> Record:
            record = decoded(self._store.get(number))
            answers = [source.answer(record.content) for source in sources]
            for answer in answers:
                answer.is_prediction = True
            return msgspec.structs.replace(record, answers=answers, unit=None)

        job = Job(replace(settings, empty=None), self._context.purpose, is_one_file=True)
        for start in range(0, len(firsts), _BATCH):
            numbers = firsts[start : start + _BATCH]
            self._index.add(self._clean(map(answered, numbers), job), numbers)

    def _no_votes(self, file: File) -> InputError:
        left_out = " ".join(self.summary.lines()).rstrip(".")
        return file.place.error(
            "This holds no votes" + (f": {left_out}" if left_out else ""),
            "Check that it is an export with annotations"
            + (f"; its other fields are {', '.join(self._fields[:8])}" if self._fields else ""),
        )


def _without(files: list[File], paths: Collection[Path], summary: Summary) -> list[File]:
    """Return the files that are not at or under some paths, or all if none would be left."""
    if not paths:
        return files
    resolved = [path.resolve() for path in paths]
    kept = [f for f in files if not any(map(Path(f.name).resolve().is_relative_to, resolved))]
    if kept:
        for file in sorted(set(files) - set(kept), key=lambda file: file.name):
            summary.add(Event.ANSWERS, file.place)
    return kept or files


def _naming_format(error: InputError, format: str, settings: Settings) -> InputError:
    """Add to an error in parsing which format was assumed, unless the user stated it."""
    if settings.format is None and not error.cause.startswith("Strict reading"):
        assumed = f"It was read as {FORMATS[format].title}; see {option('format')}"
        error.remedy = f"{error.remedy}. {assumed}" if error.remedy else assumed
    return error


def _owners(files: Sequence[File], rule: str | None) -> dict[str, str]:
    """Guess, from the paths alone, whose the answers in each file are if it names nobody."""
    layout = FileLayout([file.path for file in files])
    if rule == "folder":
        names = layout.parents
    else:
        names = layout.stems if rule == "file" or len(files) == 1 else layout.guess()
    return {file.name: name for file, name in zip(files, names, strict=True)}


@contextmanager
def files_of(source: Any, encoding: str | None) -> Iterator[list[File]]:
    """Yield the files of a path, of several paths, or of a table in memory."""
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if isinstance(paths, Iterator | set):
        paths = sorted(paths) if isinstance(paths, set) else list(paths)
    if isinstance(paths, list | tuple) and all(isinstance(p, str | os.PathLike) for p in paths):
        if not paths:
            raise InputError("There is nothing to read", "Name at least one file")
        with opened(paths, encoding) as files:
            yield files
    else:
        yield as_files(paths)
