"""The rules of the readers that do not yet hold their own `recognise` and `companions`."""

import importlib
import importlib.util
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.rows import Row
from seqcrowd.corpora.importing.sample import Sample, cells_of, first_item, items_have
from seqcrowd.corpora.importing.tagging import is_tag


@cache
def function(module: str, name: str) -> Callable[[Any], Any]:
    """Return a reader's own function, or the one here."""
    spec = importlib.util.find_spec(f"seqcrowd.corpora.readers.{module}")
    if spec and f"def {name}(" in Path(str(spec.origin)).read_text():
        return getattr(importlib.import_module(spec.name), name)  # type: ignore[no-any-return]
    nothing = Match.NONE if name == "recognise" else ()
    return globals().get(f"{name}_{module}", lambda _: nothing)  # type: ignore[no-any-return]


def recognise_prodigy(sample: Sample) -> Match:
    """Recognise Prodigy by its hashes, or else by its answers or tokens."""
    if sample.any_row(lambda row: row.keys() & {"_task_hash", "_input_hash", "_annotator_id"}):
        return Match.CERTAIN
    if sample.any_row(lambda row: row.get("answer") in ("accept", "reject", "ignore")):
        return Match.LIKELY
    if sample.any_row(lambda row: items_have(row, "tokens", "start") and "ents" not in row):
        return Match.LIKELY
    return Match.NONE


def recognise_label_studio(sample: Sample) -> Match:
    """Recognise Label Studio by its annotations' own fields, or else by the shape of a task."""
    if sample.any_row(lambda row: items_have(row, "annotations", "completed_by")):
        return Match.CERTAIN
    if sample.any_row(lambda row: "annotation_id" in row and "lead_time" in row):
        return Match.CERTAIN
    if sample.any_row(lambda row: isinstance(row.get("data"), dict) or "annotation_id" in row):
        return Match.LIKELY
    if sample.any_row(lambda row: any(items_have(row, key, "labels") for key in row)):
        return Match.POSSIBLE
    return Match.NONE


def recognise_doccano(sample: Sample) -> Match:
    """Recognise doccano by its own fields, or else by a list of labels beside a text."""
    own = {"Comments", "comment_count", "annotation_approver"}
    if sample.any_row(lambda row: _has_doccano_spans(row) and row.keys() & own):
        return Match.CERTAIN
    return Match.POSSIBLE if sample.any_row(_has_doccano_spans) else Match.NONE


def _has_doccano_spans(row: Row) -> bool:
    lists = any(isinstance(row.get(key), list) for key in ("label", "labels", "entities"))
    is_old = "annotation_approver" in row or items_have(row, "annotations", "start_offset")
    return isinstance(row.get("text", row.get("data")), str) and (lists or is_old)


def recognise_argilla(sample: Sample) -> Match:
    """Recognise Argilla's records, nested or flat, by their responses."""
    is_nested = sample.any_row(lambda row: "fields" in row and "responses" in row)
    is_flat = sample.any_row(lambda row: any(key.endswith(".responses") for key in row))
    return Match.CERTAIN if is_nested or is_flat else Match.NONE


def recognise_sagemaker(sample: Sample) -> Match:
    """Recognise a worker response by its workers' ids."""
    found = sample.any_row(lambda row: items_have(row, "answers", "workerId"))
    return Match.CERTAIN if found else Match.NONE


def companions_sagemaker(files: Sequence[File]) -> list[File]:
    """Return the manifests, and all else in a job's folder but the workers' responses."""
    jobs = {
        file.path.parents[4]
        for file in files
        if "worker-response" in file.path.parts[-4:-3] and len(file.path.parents) > 4
    }
    manifests = [file for file in files if file.suffix == ".manifest"]
    return manifests + _others_within(jobs, files, r"/worker-response/.*\.json$")


def _others_within(roots: set[PurePosixPath], files: Sequence[File], pattern: str) -> list[File]:
    if not roots:
        return []
    within = [f for f in files if not f.named and not roots.isdisjoint(f.path.parents)]
    return [file for file in within if not re.search(pattern, str(file.path))]


def recognise_mturk(sample: Sample) -> Match:
    """Recognise a batch's results by their columns."""
    found = sample.any_row(lambda row: {"workerid", "hitid"} <= set(map(str.lower, row)))
    return Match.LIKELY if found else Match.NONE


def recognise_crowdkit(sample: Sample) -> Match:
    """Recognise crowd-kit's table by its columns."""
    found = sample.any_row(
        lambda row: {"task", "label"} <= set(map(str.lower, row)) and "text" not in row
    )
    return Match.LIKELY if found else Match.NONE


def companions_crowdkit(files: Sequence[File]) -> list[File]:
    """Return the tables of tokens."""
    return [file for file in files if file.path.name == "tokens.csv"]


def recognise_mace(sample: Sample) -> Match:
    """Recognise a table whose cells are all tags."""
    cells = {cell for line in sample.lines[:-1] for cell in cells_of(line)} - {""}
    found = cells - {"?", "O"} and all(is_tag(cell) and " " not in cell for cell in cells)
    return Match.LIKELY if found else Match.NONE


def recognise_conll(sample: Sample) -> Match:
    """Recognise lines that end in tags."""
    tagged = sum(any(map(is_tag, line.split()[1:][-2:])) for line in sample.lines)
    if 2 * tagged > len(sample.lines):
        return Match.POSSIBLE
    has_suffix = sample.file.suffix in (".conll", ".iob", ".bio")
    found = sample.lines and (has_suffix or (sample.file.named and tagged))
    return Match.WEAK if found else Match.NONE


def recognise_text(sample: Sample) -> Match:
    """Take any lines of text for a pool."""
    return Match.WEAK if sample.lines and sample.context.purpose == "pool" else Match.NONE


def recognise_huggingface(sample: Sample) -> Match:
    """Recognise tokens beside a column of tags, or spans stored as a dict of lists."""
    return Match.LIKELY if sample.any_row(_is_huggingface) else Match.NONE


def _is_huggingface(row: Row) -> bool:
    if isinstance(row.get("spans"), dict) and "start" in row["spans"]:
        return True
    if "tags" in row:
        return "tokens" in row and type(first_item(row, "tags")) is int
    firsts = (first_item(row, key) for key in row if key != "tokens")
    is_tagged = any(is_tag(first) or type(first) is int for first in firsts)
    return "tokens" in row and ("ner_tags" in row or ("spans" not in row and is_tagged))


def companions_huggingface(files: Sequence[File]) -> list[File]:
    """Return the descriptions and caches of saved datasets."""
    pattern = r"(dataset_dict|dataset_info|state|label_names)\.json|cache-.*\.arrow"
    return [file for file in files if re.fullmatch(pattern, file.path.name)]


def recognise_docbin(sample: Sample) -> Match:
    """Recognise a DocBin by its extension, or by zlib's header."""
    found = sample.file.suffix == ".spacy" or sample.head.startswith(b"\x78\x9c")
    return Match.CERTAIN if found else Match.NONE


def recognise_brat(sample: Sample) -> Match:
    """Recognise an ``.ann`` file, or the text beside one."""
    file = sample.file
    is_text = file.suffix == ".txt" and sample.context.near(file, f"{file.path.stem}.ann")
    return Match.CERTAIN if file.suffix == ".ann" or is_text else Match.NONE


def companions_brat(files: Sequence[File]) -> list[File]:
    """Return the configuration, and the texts of the ``.ann`` files."""
    texts = {file.path.with_suffix(".txt") for file in files if file.suffix == ".ann"}
    return [file for file in files if file.suffix == ".conf" or file.path in texts]


def recognise_webanno(sample: Sample) -> Match:
    """Recognise WebAnno TSV by its first line."""
    found = sample.lines and sample.lines[0].startswith("#FORMAT=WebAnno")
    return Match.CERTAIN if found else Match.NONE


def companions_webanno(files: Sequence[File]) -> list[File]:
    """Return a project's description, and all else in its folder but the annotations."""
    descriptions = [f for f in files if re.fullmatch(r"exportedproject.*\.json", f.path.name)]
    projects = {file.path.parent for file in descriptions}
    return descriptions + _others_within(projects, files, r"/(annotation|curation)/.*\.tsv$")
