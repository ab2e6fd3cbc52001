"""From sources to corpora: open, detect, parse, clean, match, assemble."""

import gc
import importlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seqcrowd import progress
from seqcrowd.corpora.importing.assembling import Assembler
from seqcrowd.corpora.importing.cleaning import Cleaner
from seqcrowd.corpora.importing.context import Context, Purpose
from seqcrowd.corpora.importing.detection import detect
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import FORMATS
from seqcrowd.corpora.importing.matching import Catalogue
from seqcrowd.corpora.importing.memory import as_files
from seqcrowd.corpora.importing.records import Record
from seqcrowd.corpora.importing.settings import Settings
from seqcrowd.corpora.importing.sources import opened
from seqcrowd.corpora.importing.stores import Store
from seqcrowd.corpora.importing.summary import Summary, Weight
from seqcrowd.data.alignment import Labelled
from seqcrowd.data.arrays import Bools
from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import InputError

_PART_OF_A_CORPUS = re.compile(r"(train|dev|valid|test|doc|part|batch|round)[\w.-]*|\d+", re.I)


@dataclass(frozen=True, eq=False)
class Imported:
    """A corpus, with the account of its import."""

    corpus: Corpus
    summary: Summary
    _strays: set[tuple[int, str, Labelled | None]]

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
    """One import: `add` sources, then take the result `whole` or in `parts`."""

    def __init__(
        self, settings: Settings, purpose: Purpose = "votes", store: Store | None = None
    ) -> None:
        self.summary = Summary(settings.strict)
        self._context = Context(settings, self.summary, purpose)
        self._cleaner = Cleaner(self._context)
        self._catalogue = Catalogue(self.summary)
        self._store = store or Store()
        self._last: Record | None = None

    def add(self, source: Any, *, as_pool: bool = False) -> None:
        """Read paths or a table in memory; of a pool, only the texts."""
        context = self._context
        if as_pool:
            settings = Settings(lang=context.settings.lang, encoding=context.settings.encoding)
            context = replace(context, settings=settings, purpose="pool")
        with files_of(source, context.settings.encoding) as files:
            self.add_files(files, context)

    def add_files(self, files: Sequence[File], context: Context | None = None) -> None:
        """Read files that are already open."""
        context = replace(context or self._context, files={file.path: file for file in files})
        for name, group in detect(files, context).items():
            reader = importlib.import_module(f"seqcrowd.corpora.readers.{FORMATS[name].module}")
            self.summary.formats[FORMATS[name].title] += len(group)
            owners = _owners(group, context.settings.annotator_from)
            self.add_records(reader.read(group, context), owners, context.purpose, name == "conll")
        if context.purpose in ("votes", "answers") and not self._cleaner.n_votes:
            raise self._no_votes(files[0])
        if self._last is None and context.purpose == "pool":
            raise files[0].place.error("This holds no documents", "Check the path")

    def add_records(
        self,
        records: Iterable[Record],
        owners: dict[str, str],
        purpose: Purpose = "votes",
        may_be_iob1: bool = False,
    ) -> None:
        """Take in what a reader yields. `owners` names the annotator behind each file."""
        with progress.task("Reading") as advance:
            for record in records:
                if purpose == "pool":
                    record.answers = []
                self._cleaner.clean(record, owners.get(record.place.path, ""), may_be_iob1)
                self._store.add(self._catalogue.add(record), record)
                self._last = record
                advance(1)

    def whole(self) -> Imported:
        """Return all documents as one corpus."""
        (imported,) = self.parts(None)
        return imported

    def parts(self, size: int | None) -> Iterator[Imported]:
        """Yield the documents, in order, as corpora that close on reaching `size` tokens."""
        self._cleaner.finish()
        documents = self._catalogue.resolve()
        ids = self._catalogue.ids
        pending = zip(ids, self._store.groups(documents), strict=True)
        left = len(ids)
        with progress.task("Tokenising and aligning", left) as advance:
            while True:
                assembler = Assembler(self._cleaner)
                for name, records in pending:
                    assembler.add(name, records)
                    advance(1)
                    if size is not None and assembler.n_tokens >= size:
                        break
                part = Imported(assembler.corpus(), self.summary, assembler.strays)
                left -= len(assembler)
                del assembler
                yield part
                if not left:
                    return

    def _no_votes(self, file: File) -> InputError:
        left_out = " ".join(self.summary.lines()).rstrip(".")
        fields = list(self._last.meta)[:8] if self._last else []
        return file.place.error(
            "This holds no votes" + (f": {left_out}" if left_out else ""),
            "Check that it is an export with annotations"
            + (f"; its other fields are {', '.join(fields)}" if fields else ""),
        )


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


def _owners(files: Sequence[File], rule: str | None) -> dict[str, str]:
    """Name each file's annotator after it, or its folder if the file's name is no person's."""
    if rule is None:
        stems = Counter(file.path.stem for file in files)
        impersonal = len(stems) == 1 or all(map(_PART_OF_A_CORPUS.fullmatch, stems))
        personal = not any(_PART_OF_A_CORPUS.fullmatch(file.path.parent.name) for file in files)
        rule = "folder" if len(stems) < len(files) and impersonal and personal else "file"
    return {f.name: f.path.stem if rule == "file" else f.path.parent.name for f in files}


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the cycle collector, which would scan every record many times and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
