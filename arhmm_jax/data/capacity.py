"""The few lengths to which arrays are padded, so that similar data share a compiled program."""

from collections.abc import Hashable

_in_use: dict[Hashable, list[int]] = {}


def rounded_up(size: int) -> int:
    """The next size with three significant bits: four to each doubling."""
    return size + -size % 2 ** max(size.bit_length() - 3, 0)


def capacity(program: Hashable, needed: int, roomy: int) -> int:
    """A length that `program` already has and that holds `needed`, or else `roomy`.

    Rounding alone would put some neighbouring lengths on either side of a step.
    """
    in_use = _in_use.setdefault(program, [])
    chosen = next((length for length in in_use if needed <= length <= 1.5 * roomy + 1), None)
    if chosen is None:
        in_use.append(chosen := roomy)
    return chosen
