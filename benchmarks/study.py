# %% [markdown]
# # The simulation study of Stoye, Hoyer and Langrock
#
# This repeats Section 3 of *Autoregressive hidden Markov models for high-resolution animal movement
# data* (arXiv:2412.11612) with the package's default settings, and sets the results beside the
# paper's. It takes about a quarter of an hour on two cores; `STUDY_REPLICATES` sets a smaller
# number of replicates. The figures are also saved in `arhmm-study`.
#
# `python -m benchmarks.study` runs the same code as a command.

# %%
import os
import warnings
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import arhmm_jax as ah

N_REPLICATES = int(os.environ.get("STUDY_REPLICATES", 250))
ORDERS = range(4)
FIGURES = Path("arhmm-study")
FIGURES.mkdir(exist_ok=True)
warnings.simplefilter("ignore", ah.ConvergenceWarning)  # Such fits are counted below.


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    print(f"{title}\n{table.round(digits).to_string()}\n", flush=True)


# %% [markdown]
# ## The models
#
# Two states, each kept with probability 0.9. The coefficients are those of the supplement's
# Table 1, for each order and state.

# %%
STEP_PHI = [
    [[], []],
    [[0.45], [0.55]],
    [[0.3, 0.15], [0.4, 0.15]],
    [[0.25, 0.1, 0.1], [0.35, 0.1, 0.1]],
]
ANGLE_PHI = [
    [[], []],
    [[0.5], [0.6]],
    [[0.3, 0.2], [0.4, 0.2]],
    [[0.3, 0.1, 0.1], [0.4, 0.1, 0.1]],
]


def truth(step: list[int], angle: list[int], mean: float = 40, n_lags: int | None = None) -> ah.HMM:
    def phi(table: list, orders: list[int]) -> list[list[float]]:
        rows = [table[order][state] for state, order in enumerate(orders)]
        return rows if n_lags is None else [[*row, 0, 0, 0][:n_lags] for row in rows]

    emissions = {
        "step": ah.Gamma(mean=[20, mean], sd=[5, 7], phi=phi(STEP_PHI, step)),
        "angle": ah.VonMises(mean=[0, 0], kappa=[2, 12], phi=phi(ANGLE_PHI, angle)),
    }
    return ah.HMM(2, emissions, tpm=[[0.9, 0.1], [0.1, 0.9]])


def blank(order: int) -> ah.HMM:
    return ah.HMM(2, {"step": ah.Gamma(order=order), "angle": ah.VonMises(order=order)})


def simulate(model: ah.HMM) -> pd.DataFrame:
    return ah.simulate(model, n_steps=2000, n_replicates=N_REPLICATES, seed=2412)


def first(tracks: pd.DataFrame, n_rows: int) -> pd.DataFrame:
    return tracks.groupby("replicate").head(n_rows)


truths = [truth([p, p], [p, p]) for p in ORDERS]
sims = [simulate(model) for model in truths]

# %% [markdown]
# ## The 16 configurations
#
# Each order is fitted to the replicates of each, at 2,000 rows and at 100.

# %%
fits = {
    (n_rows, p, q): ah.fit_batch(blank(q), first(sims[p], n_rows), by="replicate")
    for n_rows, p, q in product([2000, 100], ORDERS, ORDERS)
}
for n_rows in (2000, 100):
    converged = pd.concat(fits[n_rows, p, q].table for p, q in product(ORDERS, ORDERS))["converged"]
    print(f"{n_rows:,} rows: {converged.sum():,} of {len(converged):,} fits converged.")

# %% [markdown]
# ## Consistency (Figure 3)
#
# The faster state's mean step, whose true value is 40, under the right model. States are sorted by
# their steps, so that is state 1 in every replicate. The paper finds that the estimates close in on
# 40 as the rows grow, and that they spread more at higher orders.

# %%
LENGTHS = [100, 500, 1000, 2000]
for n_rows, p in product([500, 1000], ORDERS):
    fits[n_rows, p, p] = ah.fit_batch(blank(p), first(sims[p], n_rows), by="replicate")
means = pd.DataFrame(
    {
        (p, n_rows): {k: f.model.emissions["step"].mean[1] for k, f in fits[n_rows, p, p].items()}
        for p, n_rows in product(ORDERS, LENGTHS)
    }
).rename_axis(columns=["order", "rows"])
show("Median estimate", means.median().unstack(), 2)
show("Interquartile range", (means.quantile(0.75) - means.quantile(0.25)).unstack(), 2)

figure, axes = plt.subplots(1, 4, figsize=(11, 3.2), sharey=True, layout="constrained")
for p, ax in enumerate(axes):
    ax.axhline(40, color="0.6")
    ax.boxplot(means[p], tick_labels=LENGTHS, flierprops={"markersize": 2})
    ax.set(title=f"order {p}", xlabel="rows", ylim=(25, 55))
axes[0].set(ylabel="mean step in state 1")
figure.savefig(FIGURES / "consistency.png", dpi=150)

# %% [markdown]
# ## Decoding accuracy (Figure 4)
#
# `ah.accuracy` matches the fitted states to the true ones before it counts. The paper reports about
# 91% for the basic HMM on autocorrelated data, rising to about 95% with autoregression of any
# order, and no loss from autoregression that is not needed.
#
# Its supplement repeats this with the mean steps moved closer together, and finds lower accuracies
# with the same differences. The two closer pairs of means here are this study's own choice.


# %%
def accuracies(batch: ah.Fits, tracks: pd.DataFrame) -> pd.Series:
    pairs = tracks.assign(decoded=batch.decode()["state"]).groupby("replicate")
    return pairs[["decoded", "state"]].apply(lambda own: ah.accuracy(own["decoded"], own["state"]))


scores = {(40, p, q): accuracies(fits[2000, p, q], sims[p]) for p, q in product(ORDERS, ORDERS)}
for mean, p in product([35, 30], ORDERS):
    closer = simulate(truth([p, p], [p, p], mean))
    for q in ORDERS:
        scores[mean, p, q] = accuracies(ah.fit_batch(blank(q), closer, by="replicate"), closer)
accuracy = pd.DataFrame(scores).rename_axis(columns=["mean", "simulated", "fitted"])

figure, axes = plt.subplots(3, 4, figsize=(11, 7.5), sharey="row", layout="constrained")
for row, mean in zip(axes, [40, 35, 30], strict=True):
    show(f"Mean accuracy with mean steps 20 and {mean}", accuracy[mean].mean().unstack())
    for p, ax in enumerate(row):
        ax.boxplot(accuracy[mean][p], tick_labels=ORDERS, flierprops={"markersize": 2})
        ax.set(title=f"simulated order {p}", xlabel="fitted order")
    row[0].set(ylabel=f"accuracy, means 20 and {mean}")
figure.savefig(FIGURES / "accuracy.png", dpi=150)

# %% [markdown]
# ## Stability (Table 1)
#
# The share of replicates in which a fit is at least as good as one started from the true
# parameters, with the coefficients cut or padded to its order. The paper gives the share that
# reached the global optimum: all at 2,000 rows, and these at 100.

# %%
paper = [
    [0.936, 0.864, 0.836, 0.908],
    [0.844, 0.848, 0.856, 0.816],
    [0.812, 0.844, 0.787, 0.820],
    [0.760, 0.784, 0.848, 0.776],
]
for n_rows in (2000, 100):
    shares = {}
    for p, q in product(ORDERS, ORDERS):
        tracks, start = first(sims[p], n_rows), truth([p, p], [p, p], n_lags=q)
        aimed, one = (
            ah.fit_batch(m, tracks, by="replicate", n_starts=1) for m in (start, blank(q))
        )
        for name, batch in {"default starts": fits[n_rows, p, q], "one start": one}.items():
            shares[name, p, q] = (batch.table["loglik"] > aimed.table["loglik"] - 1e-4).mean()
        shares["paper", p, q] = paper[p][q] if n_rows == 100 else 1.0
    table = pd.Series(shares).rename_axis([None, "simulated", "fitted"]).unstack([0, 2])
    show(f"{n_rows:,} rows", table.sort_index(axis="columns"))

# %% [markdown]
# ## The chosen orders (Figure 5)
#
# The true order is 2 and the largest is 5. The paper picks a point of the lasso path by AIC, BIC or
# decoding accuracy, and finds that the order is almost always right or too large, with BIC the best
# of the three. `select_order` goes on to refit the path's candidates, and searches from the best.

# %%
selected = ah.select_order(blank(5), sims[2], by="replicate")
chosen = {
    f"lasso, {name}": [fit.path.best(criterion).orders for fit in selected.values()]
    for name, criterion in {"AIC": "aic", "BIC": "bic", "accuracy": "accuracy"}.items()
} | {"select_order": [fit.orders for fit in selected.values()]}
CELLS = [f"{response}, state {state}" for response, state in product(["step", "angle"], [0, 1])]
orders = {name: pd.DataFrame(np.reshape(x, (-1, 4)), columns=CELLS) for name, x in chosen.items()}

summary = {
    name: {
        **(table == 2).mean(),
        "all four": (table == 2).all(axis="columns").mean(),
        "none too small": (table >= 2).all(axis="columns").mean(),
    }
    for name, table in orders.items()
}
show("Share of replicates with the right order", pd.DataFrame(summary).T)

figure, axes = plt.subplots(1, 4, figsize=(11, 3.2), sharey=True, layout="constrained")
for cell, ax in zip(CELLS, axes, strict=True):
    counts = {name: np.bincount(table[cell], minlength=6) for name, table in orders.items()}
    colours = ["#56B4E9", "#0072B2", "#E69F00", "#000000"]
    (pd.DataFrame(counts) / len(selected)).plot.bar(
        ax=ax, legend=False, rot=0, width=0.85, color=colours
    )
    ax.set(title=cell, xlabel="chosen order", ylabel="share of replicates")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
figure.savefig(FIGURES / "orders.png", dpi=150)

# %% [markdown]
# The paper stops at a true order of 2. These are `select_order`'s results for other truths, again
# up to order 5. The third coefficients of order 3 are only 0.1, close to what 2,000 rows can show.

# %%
others = [*truths, truth(step=[1, 2], angle=[2, 1]), truth(step=[0, 2], angle=[0, 1])]
results = {}
for model in others:
    batch = (
        selected
        if model is truths[2]
        else ah.select_order(blank(5), simulate(model), by="replicate")
    )
    errors = np.reshape([fit.orders for fit in batch.values()], (-1, 4)) - np.ravel(model.orders)
    results["step {}, angle {}".format(*model.orders)] = {
        "all four right": (errors == 0).all(axis=1).mean(),
        "some too small": (errors < 0).any(axis=1).mean(),
        "some too large": (errors > 0).any(axis=1).mean(),
    }
show("select_order, by the true orders of the two states", pd.DataFrame(results).T)

# %% [markdown]
# ## The same for your tracks
#
# How well can the states be recovered in data like yours? Set `FILE` to their path. Without one, a
# simulated track stands in. The model is fitted to them, and then to replicates of that fit.

# %%
FILE = os.environ.get("TRACKS")  # or a path, such as "bats.csv"
own = ah.fit(blank(1), ah.read_tracks(FILE) if FILE else ah.simulate(truths[1], n_steps=1000))
copies = simulate(own.model)
recovered = {
    f"order {order}": accuracies(ah.fit_batch(blank(order), copies, by="replicate"), copies)
    for order in (0, 1)
}
show("Accuracy in replicates of that fit", pd.DataFrame(recovered).describe().iloc[1:])
