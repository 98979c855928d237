"""The model written out from its definition with SciPy, sharing no code with the package."""

import itertools

import numpy as np
from scipy import linalg, special, stats


def log_densities(model, segment):
    """One segment's log-densities, by row and state."""
    result = np.zeros((len(segment), model.n_states))
    for name, family in model.emissions.items():
        x = segment[name].to_numpy()
        for t, j in np.ndindex(result.shape):
            order = family.order[j]
            needed = order if model.conditioning == "per_state" else max(family.order)
            if t < needed or np.isnan(x[t - needed : t + 1]).any():
                continue
            phi = family.phi[j, :order] if order else np.zeros(0)
            lags = x[t - order : t][::-1]
            if hasattr(family, "kappa"):
                z = phi @ np.exp(1j * lags) + (1 - phi.sum()) * np.exp(1j * family.mean[j])
                result[t, j] += stats.vonmises.logpdf(x[t], family.kappa[j], np.angle(z))
                continue
            zero_mass = 0 if family.zero_mass is None else family.zero_mass[j]
            mean = phi @ lags + (1 - phi.sum()) * family.mean[j]
            shape = (family.mean[j] / family.sd[j]) ** 2
            if x[t] == 0:
                result[t, j] += _log(zero_mass)
            else:
                density = stats.gamma.logpdf(x[t], shape, scale=mean / shape)
                result[t, j] += np.log1p(-zero_mass) + density
    return result


def _log(x):
    with np.errstate(divide="ignore"):
        return np.log(x)


def _initials(model):
    """The initial distributions among which each segment takes the best."""
    if not isinstance(model.initial, str):
        return [model.initial]
    if model.initial == "per_track":
        return np.eye(model.n_states)
    vector = np.abs(linalg.null_space(model.tpm.T - np.eye(model.n_states), rcond=1e-12)[:, 0])
    return [np.where(vector > 1e-14, vector, 0) / vector.sum()]


def path_weight(model, tracks, path):
    """The log of the joint density of the data and one sequence of states."""
    total = 0.0
    for rows in tracks.groupby("id").indices.values():
        states = np.asarray(path)[rows]
        total += log_densities(model, tracks.iloc[rows])[np.arange(len(rows)), states].sum()
        total += _log(model.tpm)[states[:-1], states[1:]].sum()
        total += max(_log(initial)[states[0]] for initial in _initials(model))
    return total


def enumerate_paths(model, tracks):
    """The log-likelihood, the best path and the state probabilities, from all paths."""
    total, best, probabilities = 0.0, [], []
    for _, segment in tracks.groupby("id", sort=False):
        paths = np.array(list(itertools.product(range(model.n_states), repeat=len(segment))))
        weights = log_densities(model, segment)[np.arange(len(segment)), paths].sum(axis=1)
        weights += _log(model.tpm)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        options = [weights + _log(initial)[paths[:, 0]] for initial in _initials(model)]
        weights = max(options, key=special.logsumexp)
        total += special.logsumexp(weights)
        best.append(paths[weights.argmax()])
        in_state = paths[..., None] == np.arange(model.n_states)
        probabilities.append(np.einsum("p,pts->ts", special.softmax(weights), in_state))
    return total, np.concatenate(best), np.concatenate(probabilities)


def forward_backward(model, segment):
    """The same for one long segment, by the textbook recursions in log space."""
    densities, log_tpm = log_densities(model, segment), _log(model.tpm)
    alpha = [_log(_initials(model)[0]) + densities[0]]
    beta, delta = [np.zeros(model.n_states)], alpha.copy()
    for ahead, behind in zip(densities[1:], densities[:0:-1], strict=True):
        alpha.append(special.logsumexp(alpha[-1][:, None] + log_tpm, axis=0) + ahead)
        delta.append((delta[-1][:, None] + log_tpm).max(axis=0) + ahead)
        beta.append(special.logsumexp(log_tpm + behind + beta[-1], axis=1))
    path = [delta[-1].argmax()]
    for scores in delta[-2::-1]:
        path.append((scores + log_tpm[:, path[-1]]).argmax())
    smoothed = special.softmax(np.array(alpha) + np.array(beta[::-1]), axis=1)
    return special.logsumexp(alpha[-1]), np.array(path[::-1]), smoothed
