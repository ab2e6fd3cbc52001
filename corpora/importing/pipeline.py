"""From sources to corpora: open, detect, parse and clean, match, name the voters, assemble.

Parsing and assembling are maps over pieces whose bounds depend on the input alone, so the result
and the messages are the same for any number of workers.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import chain, groupby, islice, pairwise
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from seqcrowd import progress
from seqcrowd.corpora.importing import checks
from seqcrowd.corpora.importing.assembling import Pending, Plan, Strays, assemble
from seqcrowd.corpora.importing.context import Context, Purpose
from seqcrowd.corpora.importing.detection import detect
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import FORMATS
from seqcrowd.corpora.importing.index import Index, Voters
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
from seqcrowd.corpora.importing.stores import Store, decoded, encoded
from seqcrowd.corpora.importing.summary import Event, Summary, Weight
from seqcrowd.corpora.importing.tokenising import import_spacy
from seqcrowd.corpora.importing.workers import Workers, without_collection
from seqcrowd.data.arrays import Bools
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.details import Schema
from seqcrowd.errors import InputError, option

__all__ = ["Expectation", "Import", "Imported", "files_of", "without_collection"]

Expectation = Literal["votes", "votes or gold", "anything"]

PART_WORDS = 100_000
_BATCH = 1_000  # Records.
# Other processes take a second or two to start, which so much input repays.
MIN_PARALLEL_BYTES = 10_000_000
MIN_PARALLEL_WORDS = 1_000_000


@dataclass(frozen=True, eq=False)
class Imported:
    """A corpus, with the account of its import."""

    corpus: Corpus
    summary: Summary
    _strays: Strays

    def reported(self) -> Corpus:
        """Return the corpus, and warn of all that was changed on its way in."""
        self.summary.warn(Weight.REPAIR, Weight.WARNING)
        return self.corpus

    @cached_property
    def strays(self) -> Bools:
        """Which of the corpus's spans opened with a stray I- tag, and were repaired."""
        votes = self.corpus.iter_votes()
        found = [(v.document, v.annotator, s) in self._strays for v in votes for s in v.spans]
        return np.array(found, bool)


class Import:
    """One import: `add` sources, then take the result `whole` or in `parts`.

    With `keeps_cuts`, every span keeps its characters, even one that looks sloppily selected.
    What it `expects` decides which corpora draw a warning, such as one with a single annotator.
    """

    def __init__(
        self,
        settings: Settings,
        purpose: Purpose = "votes",
        store: Store | None = None,
        workers: Workers | None = None,
        *,
        keeps_cuts: bool = False,
        expects: Expectation = "votes or gold",
    ) -> None:
        self.summary = Summary(settings.strict)
        self._context = Context(settings, self.summary, purpose)
        self._schema = settings.schema
        self._index = Index(self.summary)
        self._store = store or Store()
        self._workers = workers or Workers(1)
        self._keeps_cuts, self._expects = keeps_cuts, expects
        self._conll_files: set[str] = set()
        self._fields: list[str] = []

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
                        self._keep(batch)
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
        self._keep(clean_batch(records, job, self.summary))

    def whole(self) -> Imported:
        """Return all documents as one corpus."""
        parts = list(self.parts(PART_WORDS))
        if len(parts) == 1:
            return parts[0]
        strays, first = Strays(), 0
        for part in parts:
            strays.update((first + row, name, span) for row, name, span in part._strays)
            first += len(part.corpus)
        return Imported(Corpus.concatenate([part.corpus for part in parts]), self.summary, strays)

    def parts(self, size: int) -> Iterator[Imported]:
        """Yield the documents, in order, as corpora that close on reaching `size` words."""
        settings, index = self._context.settings, self._index
        index.match(settings)
        self._add_patterns()
        voters = index.voters(settings, self._context.purpose)
        checks.check_names(voters, settings, self._context.purpose, self.summary)
        is_checked = self._context.purpose == "votes" and self._expects != "anything"
        if is_checked:
            checks.check_corpus(index, voters, self.summary, may_be_gold=self._expects != "votes")
        n_words = [key.n_words for key in index.matcher.keys]
        if sum(n_words) >= MIN_PARALLEL_WORDS:
            self._workers.start()
        work = partial(assemble, self._plan(voters))
        schema = reduce(Schema.__or__, [*self._context.schemas, self._schema])
        abstainers = tuple(sorted(settings.patterns.keys() & voters.annotators.keys()))
        with progress.task("Tokenising and aligning", len(n_words)) as advance:
            for part in self._workers.map(work, self._pending(_bounds(n_words, size), voters)):
                self.summary.merge(part.summary)
                corpus = replace(part.corpus, schema=schema, abstainers=abstainers)
                advance(len(corpus))
                yield Imported(corpus.with_scopes(settings.scopes), self.summary, part.strays)
        if is_checked:
            self.summary.doubts += checks.needless_settings(settings, self.summary.used)
            self.summary.remarks += checks.unknown_names(settings, self.summary.used)

    def _batches(
        self, format: str, files: Sequence[File], job: Job, context: Context
    ) -> Iterator[Batch]:
        """Parse and clean files, in order. The pieces of long JSONL files go to the workers."""
        if format == "jsonl" and any(map(is_divisible, files)):
            if (
                sum(Path(f.name).stat().st_size for f in files if f.is_on_disk)
                >= MIN_PARALLEL_BYTES
            ):
                self._workers.start()
            runs = [(is_long, list(run)) for is_long, run in groupby(files, is_divisible)]
        else:
            runs = [(False, list(files))]
        for is_long, run in runs:
            if is_long:
                work = partial(parse_piece, job, self._workers.are_running)
                divided = chain.from_iterable(map(pieces, run))
                for batch, summary, schemas in self._workers.map(work, divided):
                    self.summary.merge(summary)
                    context.schemas.extend(schemas)
                    yield batch
            else:
                records = iter(FORMATS[format].read(run, reader_context(context)))
                while (batch := clean_batch(islice(records, _BATCH), job, self.summary)).keys:
                    yield batch

    def _keep(self, batch: Batch, copies_of: list[int] | None = None) -> None:
        self._index.add(batch, copies_of)
        self._store.extend(batch.records)
        self._fields = batch.fields

    def _add_patterns(self) -> None:
        """Let each file of patterns answer each document once."""
        settings = self._context.settings
        if not settings.patterns:
            return
        from seqcrowd.corpora.readers.patterns import PatternSource

        import_spacy()
        for name in settings.patterns.keys() & {signature.id for signature in self._index.tallies}:
            remedy = f"Give {option('patterns')} another name"
            raise InputError(f"There is already an annotator {name!r}", remedy)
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
            self._keep(clean_batch(map(answered, numbers), job, self.summary), numbers)

    def _plan(self, voters: Voters) -> Plan:
        iob1_files = {
            path
            for path, style in self._index.styles.items()
            if not style.has_free_b and (style.has_touching_b or path in self._conll_files)
        }
        labels, annotators = tuple(voters.labels), tuple(sorted(voters.annotators))
        settings = self._context.settings
        return Plan(settings, labels, annotators, voters.experts, iob1_files, self._keeps_cuts)

    def _pending(self, bounds: list[int], voters: Voters) -> Iterator[Pending]:
        """Take the records of each run of documents out of the store."""
        records, by_record = self._index.records(), self._index.voters_by_record(voters)
        for start, stop in pairwise(bounds):
            numbers = records.between(start, stop)
            taken = [list(map(self._store.take, row)) for row in numbers.tolist()]
            if self._workers.are_running:
                taken = [list(map(encoded, row)) for row in taken]
            who = by_record.take(numbers.values).values.tolist()
            yield Pending(self._index.matcher.ids[start:stop], taken, who)

    def _no_votes(self, file: File) -> InputError:
        left_out = " ".join(self.summary.lines()).rstrip(".")
        return file.place.error(
            "This holds no votes" + (f": {left_out}" if left_out else ""),
            "Check that it is an export with annotations"
            + (f"; its other fields are {', '.join(self._fields[:8])}" if self._fields else ""),
        )


def _bounds(sizes: Sequence[int], size: int) -> list[int]:
    """Return where each run of documents starts, then where the last ends. There is always one."""
    bounds, total = [0], 0
    for i, n_words in enumerate(sizes):
        if total >= size:
            bounds.append(i)
            total = 0
        total += n_words
    return [*bounds, len(sizes)]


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
