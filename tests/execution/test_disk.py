import gc

import pytest

import seqcrowd
from seqcrowd.sequence.methods import make_model
from tests.building import assert_same, project_of

CORPUS, GOLD = project_of(300)


@pytest.mark.parametrize(
    ("method", "layers"), [("auto", None), ("bsc-seq", None), ("mv", None), ("bsc-cm", "labels")]
)
def test_shards_on_disk_give_the_result_in_memory_and_leave_nothing(method, layers, tmp_path):
    seqcrowd.write(CORPUS, tmp_path / "votes.jsonl")
    shards = seqcrowd.read_sharded(tmp_path / "votes.jsonl", tmp_path / "shards", shard_size=500)
    assert len(shards) > 4
    known = GOLD.take([3, 150, 299])
    model = make_model(method, layers=layers).fit(shards, known=known)
    parts = list(model.predict_shards(shards, known=known))
    whole = seqcrowd.aggregate(CORPUS, method, layers=layers, known=known)
    assert_same(seqcrowd.Consensus.concatenate(parts, CORPUS.documents), whole, 1e-6)
    gc.collect()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shards", "votes.jsonl"]
