"""The short names of the annotator models, as the paper and stored models have them."""

from seqcrowd.annotators.accuracy import Accuracy, ConfusionVector
from seqcrowd.annotators.base import AnnotatorModel
from seqcrowd.annotators.blend import Blend
from seqcrowd.annotators.confusion import ConfusionMatrix, SequentialConfusionMatrix
from seqcrowd.annotators.spam import Spam
from seqcrowd.errors import InputError

ANNOTATOR_MODELS: dict[str, type[AnnotatorModel]] = {
    "acc": Accuracy,
    "spam": Spam,
    "cv": ConfusionVector,
    "cm": ConfusionMatrix,
    "seq": SequentialConfusionMatrix,
}


STORABLE: dict[str, type[AnnotatorModel]] = {**ANNOTATOR_MODELS, "blend": Blend}


def name_of(model: AnnotatorModel) -> str:
    """Return a built-in model's name. Any other cannot be stored, since a file holds no code."""
    for name, kind in STORABLE.items():
        if type(model) is kind:
            return name
    raise InputError(
        f"A model with the annotator model {type(model).__name__} cannot be saved",
        f"Use one of {', '.join(ANNOTATOR_MODELS)}",
    )
