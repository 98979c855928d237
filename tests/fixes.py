"""Small tables of fixes, and shorthands for the tests that read them."""

import numpy as np
import pandas as pd
import pytest

import arhmm_jax as ah


def walk(times, seed=0, **columns):
    """A random walk in UTM metres, with a fix at each of the times."""
    x, y = np.random.default_rng(seed).normal(0, 50, (2, len(times))).cumsum(axis=1).round(2)
    return pd.DataFrame({"time": times, "x": 500_000 + x, "y": 5_200_000 + y, **columns})


def line(times, **columns):
    """A straight run at 10 units of length per unit of time: each step shows how long it took."""
    times = np.asarray(times)
    return pd.DataFrame({"time": times, "x": 1000 + 6.0 * times, "y": 8.0 * times, **columns})


def facts(tracks):
    return tracks.attrs["preparation"]


def assert_refused(call, *parts):
    with pytest.raises(ah.InputError) as caught:
        call()
    assert [part for part in parts if part not in str(caught.value)] == [], str(caught.value)
