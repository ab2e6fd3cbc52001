"""The formats that can be written, and how one is chosen. The command line imports this early."""

import os
from pathlib import Path
from typing import NamedTuple

from seqcrowd.errors import InputError, check_choice


class Format(NamedTuple):
    """An output format.

    Attributes
    ----------
    module : str
        The module of this package that writes it.
    consensus, votes : str or None
        The names of its functions for either. A format for tasks has ``write_tasks``.
    holds : tuple of str
        What it keeps of a corpus beside whole votes: ``gaps``, ``skips``, ``unvoted`` documents.
    folder_for : tuple of str
        What it writes as a folder: ``consensus``, ``votes``.
    soft : bool
        Whether it has room for each token's probabilities.
    binary : bool
    """

    module: str
    consensus: str | None = "write_consensus"
    votes: str | None = "write_votes"
    holds: tuple[str, ...] = ()
    folder_for: tuple[str, ...] = ()
    soft: bool = False
    binary: bool = False


_ALL = ("gaps", "skips", "unvoted")
_BOTH = ("consensus", "votes")

FORMATS = {
    "jsonl": Format("jsonl", holds=_ALL, soft=True),
    "conll": Format("conll", holds=("gaps", "unvoted")),
    "conll-files": Format("conll", None, "write_vote_files", ("gaps",), ("votes",)),
    "spacy": Format("docbin", holds=_ALL, soft=True, binary=True),
    "spacy-files": Format("docbin", "write_shards", None, (), ("consensus",), True),
    "parquet": Format("huggingface", "write_parquet", "write_parquet", ("gaps",), (), True, True),
    "huggingface": Format("huggingface", "write_folder", "write_folder", ("gaps",), _BOTH, True),
    "brat": Format("brat", folder_for=_BOTH),
    "label-studio": Format("label_studio", "write_tasks", holds=("unvoted",)),
    "prodigy": Format("prodigy", "write_tasks", holds=("skips",)),
    "doccano": Format("doccano", "write_tasks", folder_for=("votes",)),
}
TASK_FORMATS = ("jsonl", "label-studio", "prodigy", "doccano")

_EXTENSIONS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".conll", ".iob", ".bio", ".txt", ".tsv"), "conll"),
    ".spacy": "spacy",
    ".parquet": "parquet",
}


def choose_format(path: str | os.PathLike[str], format: str | None, content: str) -> str:
    """Return `format`, or else the one that `path` implies, if it can hold `content` there.

    `content` is ``consensus``, ``votes`` or ``tasks``.
    """
    choices = [
        name
        for name, spec in FORMATS.items()
        if (name in TASK_FORMATS if content == "tasks" else getattr(spec, content))
    ]
    to_stdout = os.fspath(path) == "-"
    if format is None:
        file = Path(path)
        is_stream = to_stdout or file.is_char_device() or file.is_fifo()
        extension = Path(file.name.lower().removesuffix(".gz")).suffix
        format = _EXTENSIONS.get(extension, "jsonl" if is_stream else None)
        if format not in choices:
            raise InputError(
                f"This name implies no format for {content}",
                f"End it in .jsonl, or name a format (--to): {', '.join(choices)}",
                path=path,
            )
    check_choice(f"format for {content}", format, choices)
    if to_stdout and content in FORMATS[format].folder_for:
        raise InputError(f"The {format} format is a folder", "Name one to write (-o)")
    return format
