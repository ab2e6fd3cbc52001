"""Sources whose silence is no evidence against a span."""

from collections.abc import Collection

from seqcrowd.errors import InputError, option
from seqcrowd.sequence.prepared import CorpusStats

Abstains = str | Collection[str] | None


def declared_abstainers(abstains: Abstains, stats: CorpusStats) -> tuple[str, ...]:
    """Return the sources that the setting `abstains` names, with those that the input declares."""
    names = {abstains} if isinstance(abstains, str) else set(abstains or ())
    if names == {"none"}:
        return ()
    if names == {"all"}:
        return tuple(sorted(stats.annotators))
    if unknown := sorted(names - stats.annotators):
        raise InputError(
            f"{option('abstains', unknown[0])} names no annotator",
            f"Give all, none, or names such as {min(stats.annotators)!r}",
        )
    return tuple(sorted(names | stats.abstainers))
