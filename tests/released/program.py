"""A user's program, written against commit 3d50a8c. It runs in a folder with a copy of ``stored``.

``program.txt`` is what it printed then, and is never regenerated.
"""

import json
import warnings
from pathlib import Path

import spacy

import seqcrowd
from seqcrowd.active import Rounds
from seqcrowd.items import DawidSkene
from seqcrowd.learning import StoredPredictor

warnings.simplefilter("ignore", seqcrowd.SeqcrowdWarning)

TAGS = {"anna": "B-PER I-PER O B-ORG", "bram": "B-PER I-PER O O", "chen": "B-PER O O B-ORG"}
TOKENS = ["Mira", "Okonde", "joined", "Velt"]
rows = [
    {"id": n, "tokens": TOKENS, "annotator": name, "tags": tags.split()}
    for n in range(4)
    for name, tags in TAGS.items()
]
corpus = seqcrowd.read(rows, format="jsonl", aliases={"chen": "cleo"}, strict=True)
print(corpus, len(corpus))
for document, annotator, spans, gaps in corpus.take([0]).iter_votes():
    print(document, annotator, spans, gaps)

for method in ("mv", "ibcc", "bsc-seq"):
    consensus = seqcrowd.aggregate(corpus, method, min_confidence=0.5, n_jobs=1)
    id, text, tokens, offsets, tags, by_token, confidence, spans, meta = consensus[-1]
    start, end, label, quote, confidence, annotators, rivals, layer = spans[0]
    print(method, id, tags, start, end, label, quote, annotators, layer)

seqcrowd.write(seqcrowd.aggregate(corpus, "mv"), "consensus.jsonl", probabilities=True)
print(Path("consensus.jsonl").read_text().splitlines()[0])
seqcrowd.write(corpus, "votes.jsonl")
print(Path("votes.jsonl").read_text().splitlines()[0])
gold = corpus.keep_votes(corpus.votes.values == 1)
scores = seqcrowd.evaluate(seqcrowd.read_consensus("consensus.jsonl"), gold)
strict, relaxed, labels, entropy, calibration, errors, length, documents, missing, scorer = scores
print(strict, list(scores.to_dict()))
fields = corpus.documents, corpus.labels, corpus.annotators, corpus.votes, corpus.spans
print(seqcrowd.Corpus(*fields, corpus.gaps, corpus.skips, {}))

labels = [(task, worker, task % 2) for task in range(4) for worker in "ab"]
print(DawidSkene(smoothing=0.1).fit_predict(labels).tolist())

stored = Path("stored")
print(seqcrowd.read_consensus(stored / "consensus-v1.jsonl")[0].spans[0])
print(seqcrowd.read(stored / "consensus-v1.spacy"))
print(seqcrowd.ShardedCorpus(stored / "shards-v1")[0])
print(StoredPredictor.load(stored / "item-predictor-v1.zip").predict(["So dull."]).tolist())
for name in ("auto", "bsc-seq-layers"):
    model = seqcrowd.load_model(stored / f"span-model-v1-{name}.zip")
    print(model.labels_, model.layers_, model.predict(corpus)[0].tags)
with Rounds(stored / "rounds-v1", method="mv") as rounds:
    print(rounds.corpus, [(line.assigned, line.returned) for line in rounds.history])
nlp = spacy.blank("en")
nlp.add_pipe("seqcrowd_consensus").from_disk(stored / "spacy-consensus-v1")
print(nlp("Mira Okonde joined Tarnby Bank").ents)
report = seqcrowd.make_report(corpus, "mv").to_dict()
print(report.keys() >= json.loads((stored / "report-v1.json").read_text()).keys())
