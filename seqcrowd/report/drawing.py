"""The style, script and colours with which a page draws spans under their text.

``templates/spans.js`` describes its one entry point, ``drawPassage``.
"""

from collections.abc import Sequence
from importlib.resources import files

STYLE_FILES = ("theme.css", "spans.css")
SCRIPT_FILES = ("spans.js",)

# Okabe and Ito's hues, which stay apart under the common colour deficiencies.
_HUES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#888888")
_LIGHTNESSES = (0.42, 0.62, 0.78)


def read_assets(*names: str) -> str:
    """Return the text of some style sheets or scripts, one after another."""
    folder = files("seqcrowd.report.templates")
    return "\n".join((folder / name).read_text("utf-8") for name in names)


def label_colours(labels: Sequence[str]) -> dict[str, str]:
    """Return a CSS colour for each label, no two of them the same.

    More than eight labels are spread evenly over the hues, with neighbours of unlike lightness.
    """
    if len(labels) <= len(_HUES):
        return dict(zip(labels, _HUES, strict=False))
    return {
        label: f"oklch({_LIGHTNESSES[i % 3]} 0.2 {360 * i / len(labels):.2f})"
        for i, label in enumerate(labels)
    }
