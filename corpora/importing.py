"""The one path from records to a corpus, which all formats share."""

from typing import Any

from seqcrowd.corpora.assembling import Assembler
from seqcrowd.corpora.cleaning import Cleaner
from seqcrowd.corpora.matching import Catalogue
from seqcrowd.corpora.readers import jsonl
from seqcrowd.corpora.readers.base import Context
from seqcrowd.corpora.records import Record
from seqcrowd.corpora.settings import Settings
from seqcrowd.corpora.sources import opened
from seqcrowd.corpora.summary import Summary
from seqcrowd.data.corpus import Corpus


def load(source: Any, settings: Settings) -> tuple[Corpus, Summary]:
    summary = Summary(settings.strict)
    cleaner, catalogue = Cleaner(settings, summary), Catalogue(summary)
    records, entries = [], []
    with opened(source if isinstance(source, list | tuple) else [source]) as files:
        for file in files:
            for record in jsonl.read(file, Context(settings, summary)):
                cleaner.clean(record, file.path.stem, False)
                records.append(record)
                entries.append(catalogue.add(record))
    documents = catalogue.resolve()
    groups: list[list[Record]] = [[] for _ in catalogue.ids]
    for record, entry in zip(records, entries, strict=True):
        groups[documents[entry]].append(record)
    assembler = Assembler(cleaner)
    for name, group in zip(catalogue.ids, groups, strict=True):
        assembler.add(name, group)
    return assembler.corpus(), summary
