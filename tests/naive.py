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
    return [stationary(model.tpm)]


def stationary(tpm):
    vector = np.abs(linalg.null_space(tpm.T - np.eye(len(tpm)), rcond=1e-12)[:, 0])
    return np.where(vector > 1e-14, vector, 0) / vector.sum()


def forward(densities, tpms):
    """One segment's log-likelihood, from its log-densities and the matrix into each row."""
    tpms = np.broadcast_to(tpms, (len(densities), *np.shape(tpms)[-2:]))
    shifts = densities.max(axis=1)
    weights = np.exp(densities - shifts[:, None])
    factors = np.concatenate([[np.diag(stationary(tpms[0]))], tpms[1:]]) * weights[:, None]
    total = shifts.sum()
    while len(factors) > 1:
        sizes = factors.sum(axis=(1, 2))
        total, factors = total + np.log(sizes).sum(), factors / sizes[:, None, None]
        odd = factors[len(factors) // 2 * 2 :]
        factors = np.concatenate([factors[:-1:2] @ factors[1::2], odd])
    return total + np.log(factors.sum())


def all_paths(densities, tpms, initials=None):
    """One segment's log-likelihood, best path and state probabilities, by enumeration."""
    n_rows, n_states = densities.shape
    tpms, rows = np.broadcast_to(tpms, (n_rows, n_states, n_states)), np.arange(n_rows)
    paths = np.array(list(itertools.product(range(n_states), repeat=n_rows)))
    weights = densities[rows, paths].sum(axis=1)
    weights += _log(tpms)[rows[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    initials = [stationary(tpms[0])] if initials is None else initials
    weights = max((weights + _log(own)[paths[:, 0]] for own in initials), key=special.logsumexp)
    in_state = paths[..., None] == np.arange(n_states)
    probabilities = np.einsum("p,pts->ts", special.softmax(weights), in_state)
    return special.logsumexp(weights), paths[weights.argmax()], probabilities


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
    segments = (log_densities(model, own) for _, own in tracks.groupby("id", sort=False))
    found = [all_paths(densities, model.tpm, _initials(model)) for densities in segments]
    totals, best, probabilities = zip(*found, strict=True)
    return sum(totals), np.concatenate(best), np.concatenate(probabilities)


def forward_backward(model, segment):
    """The same for one long segment, by the textbook recursions in log space."""
    return recursions(log_densities(model, segment), model.tpm, _initials(model)[0])


def recursions(densities, tpm, initial):
    alpha, log_tpm = [_log(initial) + densities[0]], _log(tpm)
    beta, delta = [np.zeros(len(tpm))], alpha.copy()
    for ahead, behind in zip(densities[1:], densities[:0:-1], strict=True):
        alpha.append(special.logsumexp(alpha[-1][:, None] + log_tpm, axis=0) + ahead)
        delta.append((delta[-1][:, None] + log_tpm).max(axis=0) + ahead)
        beta.append(special.logsumexp(log_tpm + behind + beta[-1], axis=1))
    path = [delta[-1].argmax()]
    for scores in delta[-2::-1]:
        path.append((scores + log_tpm[:, path[-1]]).argmax())
    smoothed = special.softmax(np.array(alpha) + np.array(beta[::-1]), axis=1)
    return special.logsumexp(alpha[-1]), np.array(path[::-1]), smoothed
