"""What a reader yields: the answers as the file states them, unchecked and unrepaired."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from seqcrowd.data.documents import DocumentId
from seqcrowd.errors import InputError

# Stands for whoever settled the disputes in a tool: not a vote, but the best of true answers.
CURATOR = "CURATION_USER"


class Place(Struct, array_like=True, frozen=True, gc=False):
    """Where in the input something stands: at a line or, in a JSON array or a table, an item."""

    path: str
    line: int | None = None
    item: int | None = None

    def __str__(self) -> str:
        return self._file if self.line is None else f"{self._file}, line {self.line}"

    @property
    def _file(self) -> str:
        return self.path if self.item is None else f"{self.path}, record {self.item}"

    def error(self, cause: str, remedy: str | None = None) -> InputError:
        """Return an error at this place."""
        return InputError(cause, remedy, path=self._file, line=self.line)

    def locate(self, error: InputError) -> InputError:
        """Return an error at this place, unless it already has one."""
        return error if error.path else self.error(error.cause, error.remedy)


class Mark(Struct, array_like=True, gc=False):
    """A span in characters, in the file's own unit.

    `quote` is its text, if the file repeats it. A discontinuous span has `fragments`, and
    `line` is for files that give each span a line of its own.
    """

    start: int
    end: int
    label: str
    quote: str | None = None
    fragments: Sequence[tuple[int, int]] = ()
    line: int | None = None


class Answer(Struct, array_like=True, gc=False):
    """One person's submission on one document: `marks` on its text, or `tags` on its tokens.

    Attributes
    ----------
    annotator : str or None
        None if the file names nobody; the file's own name then stands in.
    tags : list or None
        ``?`` or None leaves a token open.
    covers : list of (start, end) or None
        The stretches that were read, if not all. They count tokens if there are `tags`.
    time : float or None
        When it was submitted, in seconds.
    spans, strays, on_tokens
        Filled in by cleaning, in place of `marks` and `tags`: the spans in code points or in
        tokens, and which of them opened with a tag that should continue a span.
    """

    annotator: str | None
    place: Place
    marks: Sequence[Mark] = ()
    tags: Sequence[str | None] | None = None
    covers: Sequence[tuple[int, int]] | None = None
    skipped: bool = False
    time: float | None = None
    spans: Sequence[tuple[int, int, str]] = ()
    strays: Sequence[int] = ()
    on_tokens: bool = False


class Record(Struct, array_like=True, gc=False):
    """One copy of a document, with any number of answers. It has `text`, `tokens` or both.

    Attributes
    ----------
    id_kind : {"own", "tool", "position"}
        An *own* id identifies the document everywhere. A *tool* id may mean another document in
        another project. A *position* only keeps equal texts of one file apart.
    starts : list of int or None
        Where the tokens start in `text`, if known.
    unit : {"codepoints", "utf16", "exact", None}
        What the format's offsets usually count. "exact" is code points, with no guessing, and None
        is code points that the reader has worked out.
    origin : str or None
        Names the set of records within which ids are consistent, if that is not the file.
    """

    place: Place
    answers: list[Answer]
    text: str | None = None
    tokens: Sequence[str] | None = None
    starts: Sequence[int] | None = None
    id: DocumentId | None = None
    id_kind: Literal["own", "tool", "position"] = "own"
    meta: dict[str, Any] = {}
    unit: str | None = "codepoints"
    origin: str | None = None

    @property
    def content(self) -> str:
        """The text or, without one, the tokens joined by one space."""
        return " ".join(self.tokens or ()) if self.text is None else self.text


def seconds(stamp: object) -> float | None:
    """Read a time given in seconds or in ISO 8601; anything else counts as no time."""
    if isinstance(stamp, int | float) and abs(stamp) < 1e18:
        return float(stamp)
    try:
        moment = stamp if isinstance(stamp, datetime) else datetime.fromisoformat(str(stamp))
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
