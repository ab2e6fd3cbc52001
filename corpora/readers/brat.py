"""brat standoff: a ``.txt`` and an ``.ann`` file per document, in a folder per annotator."""

import re
from collections.abc import Iterator, Sequence

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Mark, Place, Record
from seqcrowd.corpora.importing.summary import Event

_STRETCH = "[0-9]{1,18} [0-9]{1,18}"
_SPAN = re.compile(rf"T\S*\s+(\S+) ({_STRETCH}(?:;{_STRETCH})*)(?:[\t ](.*))?")
_OTHER = re.compile(r"[REAMN*#]\S*\s")


def read(files: Sequence[File], context: Context) -> Iterator[Record]:
    """Yield a record per annotation file."""
    files = [_annotation_file(file, context) for file in files]
    for file, (annotator, document) in zip(files, _names(files), strict=True):
        name = f"{file.path.stem}.txt"
        if not (source := context.near(file, name) or context.near(file, f"../{name}")):
            raise file.place.error(f"There is no {name} beside this file", "Put the text there")
        lines = re.split("\r\n?|\n", file.text())
        if not any(map(str.strip, lines)) and context.settings.empty is None:
            context.summary.add(Event.BLANK_FILE, file.place)
        is_named = context.settings.annotator_from is None
        answer = Answer(
            annotator if is_named else None, file.place, list(_marks(lines, file, context))
        )
        yield Record(file.place, [answer], source.text(), id=document, origin=f"brat:{annotator}")


def _annotation_file(file: File, context: Context) -> File:
    return (file.suffix == ".txt" and context.near(file, f"{file.path.stem}.ann")) or file


def _names(files: Sequence[File]) -> list[tuple[str, str]]:
    """Return each file's annotator and document.

    The annotators are the level of folders without which most files share their paths.
    """
    paths = [(*file.path.parent.parts, file.path.stem) for file in files]
    shallowest = min(map(len, paths)) - 2
    top = next((i for i in range(shallowest) if len({path[i] for path in paths}) > 1), shallowest)

    def documents(level: int) -> list[str]:
        return ["/".join(path[top:level] + path[level + 1 :]) for path in paths]

    level = min(range(top, shallowest + 1), key=lambda level: len(set(documents(level))))
    annotators = [re.sub(r"\.(zip|tar|tgz)$", "", path[level]) for path in paths]
    return list(zip(annotators, documents(level), strict=True))


def _marks(lines: list[str], file: File, context: Context) -> Iterator[Mark]:
    for number, line in enumerate(lines, 1):
        if match := _SPAN.fullmatch(line.strip()):
            label, stretches, quote = match.groups()
            edges = [int(edge) for edge in re.split("[ ;]", stretches)]
            fragments = list(zip(edges[::2], edges[1::2], strict=True))
            start, end = min(edges[::2]), max(edges[1::2])
            yield Mark(start, end, label, quote, fragments if fragments[1:] else (), number)
        elif _OTHER.match(line.lstrip()):
            context.summary.add(Event.NOT_A_SPAN, Place(file.name, number))
        elif line.strip():
            raise Place(file.name, number).error(
                "This is not a line of brat's standoff format",
                "A span reads: T1, a tab, LABEL START END, a tab, its text",
            )
