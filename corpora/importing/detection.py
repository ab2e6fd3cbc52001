"""Tell which format each file of the input is in, by its content and its neighbours."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import PurePosixPath

from seqcrowd.corpora.importing.context import Context
from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import FORMATS, SYNONYMS
from seqcrowd.corpora.importing.rows import Row, is_arrow, is_json, rows_of
from seqcrowd.corpora.importing.summary import Event
from seqcrowd.corpora.importing.tagging import is_tag
from seqcrowd.errors import InputError, check_choice

_ROWS_SEEN = 200
_COMPANIONS = re.compile(
    r"(dataset_dict|dataset_info|state|label_names|exportedproject.*)\.json"
    r"|tokens\.csv|cache-.*\.arrow|.*\.(conf|manifest)"
)
_DATA_SUFFIXES = {suffix for format in FORMATS.values() for suffix in format.suffixes} | {".xlsx"}


def _first(row: Row, key: str) -> object:
    value = row.get(key)
    return value[0] if isinstance(value, list) and value else None


def _holds(row: Row, key: str, field: str) -> bool:
    return isinstance(first := _first(row, key), dict) and field in first


def _is_our_vote(row: Row) -> bool:
    has_spans = isinstance(_first(row, "spans"), list) or _holds(row, "spans", "label")
    is_vote = (
        "annotator" in row and "ner_tags" not in row and (has_spans or is_tag(_first(row, "tags")))
    )
    return is_vote or _holds(row, "annotations", "annotator")


def _is_doccano(row: Row) -> bool:
    lists = any(isinstance(row.get(key), list) for key in ("label", "labels", "entities"))
    is_old = "annotation_approver" in row or _holds(row, "annotations", "start_offset")
    has_text = isinstance(row.get("text", row.get("data")), str)
    return has_text and (lists or is_old)


def _is_huggingface(row: Row) -> bool:
    if isinstance(row.get("spans"), dict):
        return True
    if "tags" in row:
        return "tokens" in row and type(_first(row, "tags")) is int
    tagged = (
        is_tag(_first(row, key)) or type(_first(row, key)) is int for key in row if key != "tokens"
    )
    return "tokens" in row and ("ner_tags" in row or ("spans" not in row and any(tagged)))


# The first test that any of a file's first rows passes decides.
_SIGNS: Sequence[tuple[str, Callable[[Row], bool]]] = (
    ("prodigy", lambda row: "_task_hash" in row or "_input_hash" in row or "_annotator_id" in row),
    ("prodigy", lambda row: row.get("answer") in ("accept", "reject", "ignore")),
    ("prodigy", lambda row: _holds(row, "tokens", "start")),
    ("jsonl", _is_our_vote),
    ("label-studio", lambda row: isinstance(row.get("data"), dict) or "annotation_id" in row),
    ("argilla", lambda row: "fields" in row and "responses" in row),
    ("argilla", lambda row: any(key.endswith(".responses") for key in row)),
    ("sagemaker", lambda row: _holds(row, "answers", "workerId")),
    ("mturk", lambda row: "workerid" in map(str.lower, row) and "hitid" in map(str.lower, row)),
    ("crowdkit", lambda row: {"task", "label"} <= set(map(str.lower, row)) and "text" not in row),
    ("huggingface", _is_huggingface),
    ("jsonl", lambda row: "spans" in row or ("tags" in row and "tokens" in row)),
    ("label-studio", lambda row: any(_holds(row, key, "labels") for key in row)),
    ("doccano", _is_doccano),
)


def detect(files: Sequence[File], context: Context) -> dict[str, list[File]]:
    """Return the files of each format, without those that only accompany others."""
    if (forced := context.settings.format) is not None:
        forced = forced.lower().replace("_", "-")
        forced = SYNONYMS.get(forced, forced)
        check_choice("format", forced, FORMATS)
    projects = {root: name for file in files for root, name in _projects(file)}
    found: dict[str, list[File]] = {}
    for file in files:
        if not _is_companion(file, projects, context) and (name := _format(file, forced, context)):
            found.setdefault(name, []).append(file)
    if not found:
        names = ", ".join(file.name for file in files[:3]) + (", ..." if files[3:] else "")
        raise InputError(
            "Nothing here is in a known format",
            f"Name a file, or a --format: {', '.join(FORMATS)}",
            path=names,
        )
    return found


def _projects(file: File) -> list[tuple[PurePosixPath, str]]:
    """Return the folder of the tool's project that a file shows itself to be part of."""
    if file.path.name.startswith("exportedproject"):
        return [(file.path.parent, r"/(annotation|curation)/.*\.tsv$")]
    if "worker-response" in file.path.parts[-4:-3] and len(file.path.parents) > 4:
        return [(file.path.parents[4], r"/worker-response/.*\.json$")]
    return []


def _is_companion(file: File, projects: dict[PurePosixPath, str], context: Context) -> bool:
    if file.named and len(context.files) == 1:
        return False
    if _COMPANIONS.fullmatch(file.path.name):
        return True
    if file.suffix == ".txt" and file.path.with_suffix(".ann") in context.files:
        return True
    patterns = [projects[parent] for parent in file.path.parents if parent in projects]
    return not file.named and bool(patterns) and not re.search(patterns[0], str(file.path))


def _format(file: File, forced: str | None, context: Context) -> str | None:
    if file.is_blank and file.suffix != ".ann":
        if file.named:
            raise file.place.error("This file is empty", "Check the path, or export it again")
    elif forced is not None:
        if file.named or file.suffix in FORMATS[forced].suffixes:
            return forced
    elif file.named or file.suffix in _DATA_SUFFIXES:
        if name := _recognise(file, context):
            return name
        if file.named:
            raise _unknown(file)
        if file.suffix not in ("", ".txt"):
            context.summary.add(Event.UNKNOWN_FILE, file.place)
            return None
    context.summary.add(Event.OTHER_FILE, file.place)
    return None


def _recognise(file: File, context: Context) -> str | None:
    if file.suffix == ".ann" or (
        file.suffix == ".txt" and context.near(file, f"{file.path.stem}.ann")
    ):
        return "brat"
    if file.suffix == ".spacy" or file.head.startswith(b"\x78\x9c"):
        return "spacy"
    if file.table is not None or is_arrow(file) or is_json(file):
        rows = [row for _, row in islice(rows_of(file), _ROWS_SEEN)]
        is_ours = file.named or file.suffix != ".json" or any("text" in row for row in rows)
        return _by_rows(rows) or ("jsonl" if is_ours else None)
    if "\0" in (opening := file.opening):
        return None
    if opening.startswith("#FORMAT=WebAnno"):
        return "webanno"
    return _by_lines([line for line in opening.splitlines()[:200] if line.strip()], file, context)


def _by_lines(lines: list[str], file: File, context: Context) -> str | None:
    """Tell CSV with a header, MACE's CSV without one, CoNLL and plain text apart."""
    headers = [
        dict.fromkeys(cell.strip('" ') for cell in re.split("[,;\t]", line)) for line in lines[:2]
    ]
    if name := _by_rows(headers):
        return name
    cells = [cell.strip('" ') for line in lines[:-1] for cell in re.split("[,;\t]", line)]
    if set(cells) - {"", "?", "O"} and all(
        is_tag(cell) and " " not in cell for cell in cells if cell
    ):
        return "mace"
    tagged = sum(any(map(is_tag, line.split()[1:][-2:])) for line in lines)
    if context.purpose == "pool" and 2 * tagged <= len(lines):
        return "text" if file.suffix not in (".csv", ".tsv") else "jsonl"
    is_conll = 2 * tagged > len(lines) or (file.named and tagged)
    return "conll" if is_conll or file.suffix in (".conll", ".iob", ".bio") else None


def _by_rows(rows: Sequence[Row]) -> str | None:
    return next((name for name, test in _SIGNS if any(map(test, rows))), None)


def _unknown(file: File) -> InputError:
    if file.head.startswith((b"PK", b"\xd0\xcf")):
        return file.place.error("This is a spreadsheet or an office document", "Save it as CSV")
    if "\0" in file.opening:
        return file.place.error(
            "This is not UTF-8 text, nor a known binary format",
            "If it is UTF-16 without a byte order mark, use --encoding utf-16-le",
        )
    return file.place.error(
        f"This is in no known format; it begins {file.opening[:40]!r}",
        f"Remove any title above the data, or name a --format: {', '.join(FORMATS)}",
    )
