"""Named tuples with further fields that are reached by name only."""

from typing import Any, Self


class KeywordFields:
    """A mixin that lets a named tuple gain fields and still unpack as before.

    As in `os.stat_result`, the further fields have no position. The subclass declares them with
    their defaults, and an instance holds only those that it was given.
    """

    def __new__(cls, *values: Any, **fields: Any) -> Self:
        """Make the tuple, and store the further fields that differ from their defaults."""
        if not fields:
            return super().__new__(cls, *values)
        further = {name: fields.pop(name) for name in cls.__annotations__ if name in fields}
        record = super().__new__(cls, *values, **fields)
        for name, value in further.items():
            is_empty = isinstance(value, list) and not value
            if not is_empty and value != getattr(cls, name):
                setattr(record, name, value)
        return record

    def _replace(self, **changes: Any) -> Self:
        record: Any = self
        return type(self)(**{**record._asdict(), **vars(self), **changes})

    __replace__ = _replace

    def _compared(self) -> dict[str, Any]:
        """Return the further fields that count for equality."""
        return vars(self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, KeywordFields) and self._compared() != other._compared():
            return False
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        further = "".join(f", {name}={value!r}" for name, value in vars(self).items())
        return f"{super().__repr__()[:-1]}{further})"
