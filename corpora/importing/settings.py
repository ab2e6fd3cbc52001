"""The choices that a user has in reading."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from seqcrowd.errors import check_choice
from seqcrowd.storage.atomic import PathLike

_CHOICES = {
    "offsets": ("codepoints", "utf16", "graphemes", "codepoints-lf", "utf16-lf"),
    "discontinuous": ("split", "envelope", "refuse"),
    "empty": ("vote", "unseen"),
    "annotator_from": ("file", "folder"),
    "annotator_per": ("file", "folder"),
    "repeats": ("latest", "keep", "merge"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keyword arguments of `seqcrowd.read`, which describes them."""

    format: str | None = None
    lang: str | None = None
    encoding: str | None = None
    strict: bool = False
    aliases: Mapping[str, str] = field(default_factory=dict)
    exclude: Collection[str] = ()
    annotator_from: str | None = None
    columns: Sequence[str] | None = None
    label_map: Mapping[str, str | None] = field(default_factory=dict)
    tag_names: Sequence[str] | None = None
    scopes: Mapping[str, Collection[str]] = field(default_factory=dict)
    offsets: str | None = None
    discontinuous: str = "split"
    empty: str | None = None
    text_field: str | None = None
    span_field: str | None = None
    texts: PathLike | None = None
    whole_documents: bool = False
    annotator_per: str | None = None
    repeats: str | None = None
    expert: Collection[str] = ()
    predictions: bool = False
    patterns: Mapping[str, PathLike] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None:
                check_choice(f"{name} setting", value, choices)
        for name in ("exclude", "expert"):
            names = getattr(self, name) or ()
            names = [names] if isinstance(names, str | int) else names
            object.__setattr__(self, name, tuple(map(str, names)))
