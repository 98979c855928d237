"""Phrases that messages and printed results share."""

import unicodedata
from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def as_label(value: object) -> str:
    """A category as text, the same whether a file or a frame held it: 7, 7.0 and " 7" are "7"."""
    text = str(int(value) if isinstance(value, float) and value % 1 == 0 else value)
    return unicodedata.normalize("NFC", text).strip()


def listed(names: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + (", ..." if len(names) > most else "")
