"""`load`: a saved fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from arhmm_jax.estimation.uncertainty import Uncertainty
from arhmm_jax.model.family import Family
from arhmm_jax.results import model_file
from arhmm_jax.results.disk import Where
from arhmm_jax.results.fit import Fit
from arhmm_jax.results.model_file import Saved


@dataclass(frozen=True, eq=False, repr=False)
class SavedFit(Fit):
    _saved: Saved

    @property
    def origin(self) -> dict[str, Any]:
        return self._saved.origin

    @property
    def _uncertainty(self) -> Uncertainty:
        return self._saved.uncertainty


def load(path: Where, *, families: Iterable[type[Family]] = ()) -> Fit:
    """Read what `Fit.save` wrote. No code is run from the file.

    The result has no tracks, so give some to the methods that take them.

    Args:
        families: The classes of any families of your own that the model has.
    """
    saved = model_file.read(path, list(families))
    return SavedFit(**vars(saved.estimate), _responses=None, _saved=saved)
