"""The lines of one ``.ann`` file: spans, relations, events, attributes and entity links."""

import re
from itertools import combinations
from typing import Any

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.records import Answer, Attribute, Mark, Place, Relation
from seqcrowd.corpora.importing.rows import parse_json
from seqcrowd.corpora.importing.summary import Note, Summary, Weight
from seqcrowd.data.details import Scalar, Schema

# Opens a comment in annotation.conf that gives the original of a name which brat cannot hold.
ORIGINAL = "# seqcrowd: "

_STRETCH = "[0-9]{1,18} [0-9]{1,18}"
_LINES = {
    "T": (rf"(\S+) ({_STRETCH}(?:;{_STRETCH})*)(?:[\t ](.*))?", "T1\tLABEL START END\ttext"),
    "R": (r"(\S+)\s+(\S+):(\S+)\s+(\S+):(\S+)(?:\t.*)?", "R1\tLABEL Arg1:T1 Arg2:T2"),
    "E": (r"\S+:(\S+)((?: +\S+:\S+)*)(?: *\t.*)?", "E1\tLABEL:T1 Role:T2"),
    "A": (r"(\S+)\s+(\S+)(?:\s+([^\t]+))?", "A1\tNAME T1 VALUE"),
    "M": (r"(\S+)\s+(\S+)(?:\s+([^\t]+))?", "M1\tNAME T1"),
    "N": (r"(\S+) (?:Annotation:)?(\S+) (?:Referent:)?(\S+)(?:\s.*)?", "N1\tReference T1 DB:ID"),
    "*": (r"(\S+)((?:\s+\S+)+)", "*\tEquiv T1 T2"),
    "#": (r".*", "#1\tAnnotatorNotes T1\ttext"),
}
_SYMMETRIC = re.compile(r"\s*([\w-]+)\s.*<REL-TYPE>:\S*\bsymmetric")
_COMMENT = Note(Weight.NOTE, "comment", "left out")
_ON_RELATION = Note(Weight.NOTE, "attribute", "of a relation left out")

_Line = tuple[int, str, tuple[Any, ...]]  # Its number, its id and its fields.


def read_configuration(file: File | None) -> tuple[dict[str, Scalar], Schema]:
    """Return the originals of the names that our writer changed, and the symmetric relations."""
    if file is None:
        return {}, Schema()
    originals, symmetric = {}, set()
    for number, line in enumerate(file.lines(), 1):
        if line.startswith(ORIGINAL):
            name, _, original = line.removeprefix(ORIGINAL).partition(" = ")
            originals[name] = parse_json(original, Place(file.name, number))
        elif relation := _SYMMETRIC.match(line):
            symmetric.add(str(originals.get(relation[1], relation[1])))
    return originals, Schema(symmetric=tuple(sorted(symmetric)))


def read_answer(file: File, originals: dict[str, Scalar], summary: Summary) -> Answer:
    """Return all that a file says. An event is its trigger, with a relation to each argument."""
    lines = _parse(file)
    marks: list[Mark] = []
    index: dict[str, int | str] = {}
    for number, name, (label, stretches, quote) in lines["T"]:
        edges = [int(edge) for edge in re.split("[ ;]", stretches)]
        fragments = list(zip(edges[::2], edges[1::2], strict=True)) if edges[2:] else ()
        index[name] = len(marks)
        label = str(originals.get(label, label))
        marks.append(Mark(min(edges[::2]), max(edges[1::2]), label, quote, fragments, number))
    for _, name, (trigger, _) in lines["E"]:
        index[name] = index.get(trigger, str(trigger))

    relations = [
        Relation(index.get(head, head), index.get(tail, tail), str(originals.get(x, x)), number)
        for number, head, tail, x in _links(lines, marks, index)
    ]
    attributes: dict[tuple[int | str, str], Attribute] = {}
    for number, _, (name, target, written) in [*lines["A"], *lines["M"], *lines["N"]]:
        if target.startswith("R"):
            summary.add(_ON_RELATION, Place(file.name, number))
            continue
        key = index.get(target, target), str(originals.get(name, name))
        value = True if written is None else originals.get(written, written)
        known = attributes.setdefault(key, Attribute(*key, value, number))
        values = known.value if isinstance(known.value, list) else [known.value]
        if value not in values:
            known.value = [*values, value]
    for number, _, _ in lines["#"]:
        summary.add(_COMMENT, Place(file.name, number))
    return Answer(
        None, file.place, marks, relations=relations, attributes=list(attributes.values())
    )


def _parse(file: File) -> dict[str, list[_Line]]:
    """Return the lines of each kind, which is the first character of their ids."""
    lines: dict[str, list[_Line]] = {kind: [] for kind in _LINES}
    for number, line in enumerate(re.split("\r\n?|\n", file.text()), 1):
        if not line.strip():
            continue
        name, *rest = line.strip().split(None, 1)
        kind = name[0] if name[0] in _LINES else "T"
        pattern, example = _LINES[kind]
        if kind != name[0] or not (match := re.fullmatch(pattern, "".join(rest))):
            raise Place(file.name, number).error(
                "This is not a line of brat's standoff format", f"Write it like {example!r}"
            )
        lines[kind].append((number, name, match.groups()))
    return lines


def _links(
    lines: dict[str, list[_Line]], marks: list[Mark], index: dict[str, int | str]
) -> list[tuple[int, str, str, str]]:
    """Return the line, head, tail and label of each relation, with the ends as brat's ids."""
    links = []
    for number, _, (label, first_role, first, _, second) in lines["R"]:
        head, tail = (second, first) if first_role == "Arg2" else (first, second)
        links.append((number, head, tail, label))
    for number, name, (_, arguments) in lines["E"]:
        for argument in arguments.split():
            role, _, target = argument.rpartition(":")
            # brat numbers a repeated role from 2: Theme, Theme2.
            roles = re.findall(r"(\S+):", arguments)
            plain = role.rstrip("0123456789")
            links.append((number, name, target, plain if plain in roles else role))

    def start(name: str) -> int:
        return marks[i].start if isinstance(i := index.get(name), int) else 0

    for number, _, (label, members) in lines["*"]:
        pairs = combinations(sorted(members.split(), key=start), 2)
        links += [(number, head, tail, label) for head, tail in pairs]
    return links
