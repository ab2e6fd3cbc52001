import tomllib
from pathlib import Path

import seqcrowd

ROOT = Path(__file__).parents[1]

# Programs are written against these, so a name may be added but never removed.
PUBLIC = """
    Auto BSC Consensus Corpus Evaluation InputError NotFittedError Report SeqcrowdError
    SeqcrowdWarning ShardedCorpus active aggregate annotators distribute evaluate items learning
    load_model make_model make_report plot_groups read read_consensus read_sharded review
    spacy_components to_dataset write
"""


def test_the_public_names():
    assert set(seqcrowd.__all__) >= set(PUBLIC.split())
    assert all(getattr(seqcrowd, name).__doc__ for name in seqcrowd.__all__)


def test_every_package_is_listed_for_the_wheel():
    found = {
        ".".join(("seqcrowd", *path.parent.relative_to(ROOT).parts[top == "seqcrowd" :]))
        for top in ("seqcrowd", "cli", "corpora", "spacy_components")
        for path in (ROOT / top).rglob("*.py")
    }
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert found == set(settings["tool"]["setuptools"]["packages"])
