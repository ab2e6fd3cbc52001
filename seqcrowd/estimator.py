"""scikit-learn's estimator conventions, without the second that importing it costs."""

import dataclasses
from typing import Any, Self

from seqcrowd.errors import InputError, NotFittedError, check_choice


@dataclasses.dataclass(kw_only=True, eq=False)
class Estimator:
    """A model whose dataclass fields are its settings and whose learnt state ends in ``_``."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change settings; they take effect at the next fit."""
        for name, value in params.items():
            check_choice("setting", name, self.get_params())
            setattr(self, name, value)
        return self

    def _check_at_least(self, minimum: float, *names: str, exclusive: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if not minimum <= value < float("inf") or (exclusive and value == minimum):
                bound = "above" if exclusive else "at least"
                raise InputError(f"{name} is {value!r}", f"Give a number {bound} {minimum}")

    def _check_fitted(self) -> None:
        if not any(name.endswith("_") for name in vars(self)):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
