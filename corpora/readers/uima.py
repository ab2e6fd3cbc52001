"""UIMA CAS, as INCEpTION exports it in XMI or JSON. Its projects are read by `webanno`."""

from collections.abc import Sequence

from seqcrowd.corpora.importing.files import File
from seqcrowd.corpora.importing.formats import Match
from seqcrowd.corpora.importing.sample import Sample
from seqcrowd.corpora.readers.webanno import read

__all__ = ["companions", "read", "recognise"]


def recognise(sample: Sample) -> Match:
    """Recognise XMI by its extension or UIMA's namespace, and JSON by its reserved keys."""
    has_namespace = sample.head.lstrip().startswith(b"<") and b"uima/cas.ecore" in sample.head
    is_json = sample.any_row(lambda row: row.keys() & {"%FEATURE_STRUCTURES", "_referenced_fss"})
    return Match.CERTAIN if sample.file.suffix == ".xmi" or has_namespace or is_json else Match.NONE


def companions(files: Sequence[File]) -> list[File]:
    """Return the type systems."""
    return [file for file in files if file.path.name.lower() == "typesystem.xml"]
