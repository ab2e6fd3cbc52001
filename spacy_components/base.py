"""What the two components share: scoring, and state that is one file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

from spacy.pipeline import Pipe
from spacy.training import Example

from seqcrowd.spacy_components.extensions import register_extensions
from seqcrowd.spacy_components.placement import Placement
from seqcrowd.storage.atomic import PathLike, atomic_file

Scorer = Callable[..., dict[str, Any]]


class SpanComponent(Pipe):
    """A component that sets consensus spans. Its settings live in the pipeline's config."""

    _FILE: ClassVar[str]

    def __init__(self, name: str, placement: Placement, scorer: Scorer | None) -> None:
        self.name = name
        self.placement = placement
        self.scorer = scorer
        register_extensions()

    def _dump(self) -> bytes:
        """Return the state in a versioned format of ours; nothing if there is none yet."""
        raise NotImplementedError

    def _load(self, data: bytes) -> None:
        """Undo `_dump`."""
        raise NotImplementedError

    def score(self, examples: Iterable[Example], **settings: Any) -> dict[str, Any]:
        """Score predicted Docs against their references."""
        if self.scorer is None:
            return {}
        where = self.placement
        ours = {"spans_key": where.spans_key, "annotate_ents": where.annotate_ents}
        return self.scorer(examples, **(settings | ours))

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Serialise the component."""
        return self._dump()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Restore the component."""
        self._load(data)
        return self

    def to_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> None:
        """Save the component in a folder."""
        with atomic_file(Path(path, self._FILE)) as file:
            file.write(self._dump())

    def from_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> Self:
        """Restore the component from a folder."""
        return self.from_bytes(Path(path, self._FILE).read_bytes())
