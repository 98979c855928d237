"""The numbering of states."""

import jax
import numpy as np
from jaxtyping import Int

from arhmm_jax.model.hmm import HMM
from arhmm_jax.model.modules import replaced

Permutation = Int[np.ndarray, " states"]


def is_symmetric_under(model: HMM, permutation: Permutation) -> bool:
    """Whether renumbering leaves what `model` fixes per state, orders and initial values, alone."""
    fixed = [np.asarray(family.order) for family in model.families]
    if model.initial_rule == "given":
        fixed.append(model.initial)
    return all((values[permutation] == values).all() for values in fixed)


def with_estimates(model: HMM, estimates: HMM, permutation: Permutation) -> HMM:
    """`model` with the values of `estimates`, whose state `permutation[j]` becomes state j."""
    if (permutation != np.arange(model.n_states)).any():
        moved = jax.tree.map(lambda leaf: np.asarray(leaf)[permutation], estimates)
        moved = replaced(moved, values=moved.values | {"tpm": moved.tpm[:, permutation]})
        with jax.enable_x64(True):
            estimates = jax.device_put(moved)
    families = tuple(
        replaced(family, values=estimated.values)
        for family, estimated in zip(model.families, estimates.families, strict=True)
    )
    return replaced(model, families=families, values=estimates.values)
