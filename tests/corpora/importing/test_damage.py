"""A damaged file of any format gives a sound corpus or our own error, and nothing else."""

import json
import os
import random
import shutil

import pytest

import seqcrowd
from seqcrowd import InputError
from seqcrowd.corpora.reading import load
from tests.conftest import ROOT

TRIALS = int(os.environ.get("SEQCROWD_TRIALS", 25))
SAMPLES = ROOT / "tests" / "samples"
SOURCES = [
    "expected.jsonl",
    "../stored/consensus-v1.jsonl",
    *(f"label_studio/{name}" for name in ("export.json", "export_min.json", "export.csv")),
    "prodigy/ner_manual.jsonl",
    *(
        f"doccano/{name}"
        for name in ("relations_confirmed_only", "old_annotations_key", "old_data_key")
    ),
    *(
        "argilla/flat.jsonl",
        "argilla/records.json",
        "conll/answers_bilou.txt",
        "conll/per_annotator_iob1",
    ),
    *("brat", "extras/brat", "webanno_tsv", "extras/webanno", "mturk", "sagemaker", "spacy"),
    *("huggingface/long.parquet", "huggingface", "crowdkit", "mace"),
]
BYTES = [
    b"",
    b"\n",
    b"\t",
    b" ",
    b",",
    b'"',
    b"-",
    b"9" * 25,
    b"0",
    b"[",
    b"}",
    b"\xff",
    b"\0",
    b"|",
    b"\\",
]
VALUES = [
    None,
    True,
    -1,
    0,
    7,
    10**30,
    1.5,
    "",
    " ",
    "O",
    "x",
    [],
    [[]],
    [None],
    [1],
    {},
    [{}],
    {"a": 1},
]

pytestmark = pytest.mark.filterwarnings("ignore::seqcrowd.SeqcrowdWarning")


def cut(data, rng):
    return data[: rng.randrange(len(data) + 1)]


def splice(data, rng):
    start = rng.randrange(len(data) + 1)
    return (
        data[:start]
        + rng.choice([*BYTES, rng.randbytes(1)])
        + data[start + rng.choice([0, 1, 1, 9]) :]
    )


def retype(data, rng):
    """Replace or remove one value anywhere in JSON; in other files, move a line."""
    try:
        try:
            rows, is_lines = [json.loads(data)], False
        except json.JSONDecodeError:
            rows, is_lines = list(map(json.loads, data.splitlines())), True
    except ValueError:
        rows = []
    if not (places := [place for row in rows for place in all_places(row)]):
        lines = data.splitlines(keepends=True) or [b""]
        lines.insert(rng.randrange(len(lines)), lines.pop(rng.randrange(len(lines))))
        return b"".join(lines)
    parent, key = rng.choice(places)
    parent[key] = rng.choice(VALUES)
    if rng.random() < 0.2:
        del parent[key]
    return ("\n".join(map(json.dumps, rows)) if is_lines else json.dumps(rows[0])).encode()


def all_places(value):
    if isinstance(value, list | dict):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from all_places(value[key])


def check(source):
    try:
        corpus = load(source).corpus
        if "consensus" in source.name:
            list(seqcrowd.read_consensus(source))
    except InputError as error:
        assert error.path, error
        return
    documents = corpus.documents
    for i, text in enumerate(documents.texts):
        assert documents.tokens(i) == [text[s:e] for s, e in documents.token_bounds(i).tolist()]
    for vote in corpus.iter_votes():
        assert all(0 <= s < e <= documents.lengths[vote.document] for s, e, _ in vote.spans)


@pytest.mark.parametrize("damage", [cut, splice, retype])
@pytest.mark.parametrize("name", SOURCES)
def test_a_damaged_file(name, damage, tmp_path):
    original, source = SAMPLES / name, tmp_path / (SAMPLES / name).name
    (shutil.copytree if original.is_dir() else shutil.copy)(original, source)
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    rng = random.Random(name)
    for _ in range(TRIALS):
        data = (path := rng.choice(files)).read_bytes()
        path.write_bytes(damage(data, rng))
        check(source)
        path.write_bytes(data)


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_a_damaged_archive(kind, tmp_path):
    path = tmp_path / shutil.make_archive(
        tmp_path / "export", kind, SAMPLES / "doccano/confirmed_only"
    )
    data, rng = path.read_bytes(), random.Random(kind)
    for _ in range(4 * TRIALS):
        path.write_bytes(rng.choice([cut, splice, splice])(data, rng))
        check(path)
