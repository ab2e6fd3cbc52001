"""brat standoff: a ``.txt`` and an ``.ann`` file per document, in a folder per annotator."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.naming import is_artefact
from seqcrowd.corpora.importing.records import Record
from seqcrowd.corpora.importing.rows import is_json, rows_of
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.importing.sources import opened
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.readers.brat_standoff import read_answer, read_configuration
from seqcrowd.errors import option


def recognise(sample: Sample) -> Match:
    """Recognise an ``.ann`` file, or the text beside one."""
    return Match.CERTAIN if _ann_file(sample.file, sample.context).suffix == ".ann" else Match.NONE


def companions(files: Sequence[File]) -> list[File]:
    """Return the configuration, and the texts that are named like an ``.ann`` file."""
    stems = {file.path.stem for file in files if file.suffix == ".ann"}
    texts = (file for file in files if file.suffix == ".txt" and file.path.stem in stems)
    return [*texts, *(file for file in files if file.suffix == ".conf")]


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per ``.ann`` file."""
    files = [_ann_file(file, context) for file in files]
    texts = _texts(files, context)
    originals = {}
    for file, text, (annotator, document) in zip(
        files, texts, _names(files, texts, context), strict=True
    ):
        if (folder := file.path.parent) not in originals:
            near = context.near(file, "annotation.conf") or context.near(file, "../annotation.conf")
            originals[folder], schema = read_configuration(near)
            context.declare(schema)
        if file.is_blank and context.settings.empty is None:
            context.summary.add(Event.BLANK_FILE, file.place)
        answer = read_answer(file, originals[folder], context.summary)
        if context.settings.annotator_from is None:
            answer.annotator = annotator
        yield Record(file.place, [answer], text, id=document, origin=f"brat:{annotator}")


def _ann_file(file: File, context: Context) -> File:
    beside = context.near(file, f"{file.path.stem}.ann") if file.suffix == ".txt" else None
    return beside or file


def _texts(files: Sequence[File], context: Context) -> list[str]:
    """Return each file's text: from nearby, else the one that has its name or its folder's."""
    texts, elsewhere = [], None
    for file in files:
        stem, folder = file.path.stem, file.path.parent.name
        if source := context.near(file, f"{stem}.txt") or context.near(file, f"../{stem}.txt"):
            texts.append(source.text())
            continue
        if elsewhere is None:
            elsewhere = _texts_by_name(context)
        found = elsewhere.get(stem) or elsewhere.get(folder, {})
        if len(set(found.values())) > 1:
            found = {parent: text for parent, text in found.items() if parent in file.path.parts}
        if len(set(found.values())) != 1:
            raise file.place.error(
                f"There is no {stem}.txt beside this file",
                f"Put the text there, or name a folder with one such file in {option('texts')}",
            )
        texts.append(next(iter(found.values())))
    return texts


def _texts_by_name(context: Context) -> dict[str, dict[str, str]]:
    """Return the texts that the user names, or else those in the input, by name and by folder."""
    texts: dict[str, dict[str, str]] = {}
    path = context.settings.texts
    with opened([] if path is None else [Path(path)], context.settings.encoding) as named:
        for file in named or context.files.values():
            if file.suffix == ".txt":
                texts.setdefault(file.path.stem, {})[file.path.parent.name] = file.text()
            elif file in named and (is_json(file) or file.suffix in (".csv", ".tsv")):
                for _, row in rows_of(file):
                    if isinstance(row.get("text"), str) and "id" in row:
                        texts[str(row["id"]).removesuffix(".txt")] = {"": row["text"]}
    return texts


def _names(files: Sequence[File], texts: Sequence[str], context: Context) -> list[tuple[str, str]]:
    """Return each file's annotator and document.

    The annotators are the level of folders without which the files show the fewest documents.
    They are the files' own names only where each folder holds copies of one text.
    """
    paths = [(*file.path.parent.parts, file.path.stem) for file in files]
    deepest = min(map(len, paths)) - 2
    top = next((i for i in range(deepest) if len({path[i] for path in paths}) > 1), deepest)

    def documents(level: int) -> list[str]:
        return ["/".join(path[top:level] + path[level + 1 :]) for path in paths]

    def n_documents(level: int) -> int:
        return len(set(zip(documents(level), texts, strict=True)))

    level = min(range(top, deepest + 1), key=lambda level: len(set(documents(level))))
    folders = {path[:-1] for path in paths}
    if len(set(map(len, paths))) == 1 and n_documents(deepest + 1) == len(folders):
        is_stated = "file" in (context.settings.annotator_from, context.settings.annotator_per)
        if is_stated or len(folders) < n_documents(level):
            level = deepest + 1
    annotators = [re.sub(r"\.(zip|tar|tgz)$", "", path[level]) for path in paths]
    if 1 in (len(folders), len(set(annotators))) and (divided := _divided_names(files, texts)):
        return divided
    is_shared = n_documents(level) < len(files)
    if len(set(annotators)) > 1 and all(map(is_artefact, set(annotators))) and not is_shared:
        return [(path[top - 1], "/".join(path[top:])) for path in paths]  # As in anna/train/.
    return list(zip(annotators, documents(level), strict=True))


def _divided_names(files: Sequence[File], texts: Sequence[str]) -> list[tuple[str, str]] | None:
    """Divide names like ``anna_story`` or ``story_anna`` into an annotator and a document.

    A division fits if files then share documents, and each document has one text. Of several, the
    one with the fewest annotators is taken.
    """
    stems = [file.path.stem for file in files]
    cuts = [[match.start() for match in re.finditer("[-_. ]", stem)] for stem in stems]
    fitting = []
    for n in range(min(map(len, cuts))):
        pairs = list(zip(stems, cuts, strict=True))
        person_first = [(stem[: at[n]], stem[at[n] + 1 :]) for stem, at in pairs]
        person_last = [(stem[at[-n - 1] + 1 :], stem[: at[-n - 1]]) for stem, at in pairs]
        for names in (person_first, person_last):
            people, documents = zip(*names, strict=True)
            n_documents = len(set(zip(documents, texts, strict=True)))
            is_fit = len(set(documents)) == n_documents < len(files) and len(set(people)) > 1
            if is_fit and not any(map(is_artefact, set(people))):
                fitting.append(names)
    return min(fitting, key=lambda names: len({person for person, _ in names}), default=None)
