"""Groups of annotators who err alike: k-means on their confusion matrices, as in the BSC paper."""

from typing import NamedTuple

import numpy as np

from seqcrowd import progress
from seqcrowd.data.arrays import Floats, positions
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.tags import count_tags, tag_names
from seqcrowd.sequence.base import SpanModel
from seqcrowd.sequence.layers import Layered
from seqcrowd.sequence.variational import VariationalModel

_MOST_LABELS = 6
_MOST_FITTED = 1000  # annotators, the busiest, who place the centres
_CELLS_AT_ONCE = 2**23
_MOST_CELLS = 2**29


class Cluster(NamedTuple):
    """Annotators, and the mean of their confusions: ``matrices[previous][true][given]``.

    `previous` names the annotator's own previous tag. It is ``[None]`` for a model in which that
    plays no part.
    """

    number: int
    annotators: list[str]
    previous: list[str | None]
    tags: list[str]
    matrices: list[list[list[float]]]


def has_confusions(model: SpanModel) -> bool:
    """Return whether a fitted model has learnt how each annotator errs, as voting has not."""
    return isinstance(_first_layer(model), VariationalModel)


def _first_layer(model: SpanModel) -> SpanModel:
    return model.models_[0] if isinstance(model, Layered) else model


def find_clusters(
    corpus: Corpus, model: SpanModel, n_clusters: int = 5, random_state: int = 0
) -> list[Cluster]:
    """Return at most `n_clusters` clusters, largest first; none if the model has no confusions.

    Of more than six labels, the six most often marked take part. Of several layers, the first does.
    Nor are there clusters if the annotators' confusion tables together are too large to go through.
    """
    model = _first_layer(model)
    if not isinstance(model, VariationalModel):
        return []
    voters, n_votes = np.unique(corpus.votes.values, return_counts=True)
    names = np.array(corpus.annotators, object)[voters]
    uses = np.bincount(corpus.spans.values[:, 2], minlength=len(corpus.labels))
    by_use = [corpus.labels[i] for i in np.argsort(-uses, kind="stable")]
    covered = model.confusion_labels_
    labels = sorted([label for label in by_use if label in covered][:_MOST_LABELS])
    n_cells = len(names) * count_tags(covered) ** 3
    if not labels or not 0 < n_cells <= _MOST_CELLS:
        return []
    from sklearn.cluster import KMeans

    tags = tag_names(labels)
    confusions = _confusions(model, names.tolist(), tags)
    points = confusions.reshape(len(names), -1)
    fitted = points[np.sort(np.argsort(-n_votes, kind="stable")[:_MOST_FITTED])]
    n_clusters = min(n_clusters, len(np.unique(fitted.round(6), axis=0)))
    cluster = KMeans(n_clusters, n_init=10, random_state=random_state).fit(fitted).predict(points)
    members = sorted(
        (np.flatnonzero(cluster == i) for i in np.unique(cluster)), key=lambda x: (-len(x), x[0])
    )
    previous: list[str | None] = [*tags] if confusions.shape[1] > 1 else [None]
    return [
        Cluster(i, names[rows].tolist(), previous, tags, confusions[rows].mean(axis=0).tolist())
        for i, rows in enumerate(members, 1)
    ]


def _confusions(model: VariationalModel, names: list[str], tags: list[str]) -> Floats:
    """Return the annotators' confusion matrices, restricted to some tags.

    The full tables are never held for everyone at once.
    """
    covered = model.confusion_labels_
    kept = positions(tags, tag_names(covered))
    step = max(_CELLS_AT_ONCE // count_tags(covered) ** 3, 1)
    parts = []
    with progress.task("Grouping annotators", len(names)) as advance:
        for start in range(0, len(names), step):
            whole = model.confusion(names[start : start + step])
            previous = kept if whole.shape[1] > 1 else [0]
            parts.append(whole[:, previous][:, :, kept][..., kept])
            advance(len(whole))
    return np.concatenate(parts)
