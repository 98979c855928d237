"""The numbering of states."""

import jax
import numpy as np
from jaxtyping import Int

from arhmm_jax.model.arrays import as_leaf
from arhmm_jax.model.hmm import HMM

Permutation = Int[np.ndarray, " states"]


def is_symmetric_under(model: HMM, permutation: Permutation) -> bool:
    """Whether renumbering leaves what `model` fixes per state, orders and initial values, alone."""
    fixed = [np.asarray(family.order) for family in model.families]
    if model.initial_rule == "given":
        fixed.append(model.initial)
    return all((values[permutation] == values).all() for values in fixed)


def with_estimates(model: HMM, estimates: HMM, permutation: Permutation) -> HMM:
    """`model` with the values of `estimates`, whose state `permutation[j]` becomes state j."""
    moved = jax.tree.map(lambda leaf: np.asarray(leaf)[permutation], estimates)
    values = moved.values | {"tpm": moved.values["tpm"][:, permutation]}
    families = tuple(
        family.replace(values=estimated.values)
        for family, estimated in zip(model.families, moved.families, strict=True)
    )
    fitted: HMM = model.replace(families=families, values=values)
    return jax.tree.map(lambda leaf: as_leaf("estimate", leaf), fitted)
