"""The formats that can be read. The command line imports this early."""

from typing import NamedTuple

_ROWS = (".json", ".jsonl", ".ndjson", ".parquet", ".arrow")


class Format(NamedTuple):
    """An input format: its module in `seqcrowd.corpora.readers`, and its files' extensions."""

    module: str
    title: str
    suffixes: tuple[str, ...]


FORMATS = {
    "jsonl": Format("jsonl", "JSONL", _ROWS),
    "conll": Format("conll", "CoNLL", (".conll", ".iob", ".bio", ".txt", ".tsv", "")),
    "label-studio": Format("label_studio", "Label Studio", (*_ROWS, ".csv", ".tsv")),
    "prodigy": Format("prodigy", "Prodigy", _ROWS),
    "doccano": Format("doccano", "doccano", _ROWS),
    "brat": Format("brat", "brat", (".ann",)),
    "webanno": Format("webanno", "WebAnno TSV", (".tsv",)),
    "argilla": Format("argilla", "Argilla", _ROWS),
    "mturk": Format("mturk", "MTurk", (".csv", ".tsv")),
    "sagemaker": Format("sagemaker", "SageMaker", (".json",)),
    "spacy": Format("docbin", "spaCy DocBin", (".spacy",)),
    "huggingface": Format("huggingface", "Hugging Face", _ROWS),
    "crowdkit": Format("crowdkit", "crowd-kit", (".csv", ".tsv", *_ROWS)),
    "mace": Format("mace", "MACE", (".csv",)),
    "text": Format("text", "plain text", (".txt",)),
}

# Other names that are accepted, among them those under which the same formats are written.
SYNONYMS = {
    "conll-files": "conll",
    "docbin": "spacy",
    "inception": "webanno",
    "json": "jsonl",
    "parquet": "huggingface",
    "spacy-files": "spacy",
}
