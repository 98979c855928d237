"""The plots of a fit, and the report."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import arhmm_jax as ah
from arhmm_jax.plot.style import state_colours
from arhmm_jax.reporting import page
from tests.models import blank_model, study_model


@pytest.fixture(scope="module")
def fit():
    return ah.fit(blank_model(), ah.simulate(study_model(1), 3000, n_replicates=2))


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize("response", ["step", "angle"])
def test_densities_are_marginal_over_the_lags(fit, ax, response):
    table = ah.plot.data(ah.plot.densities(fit, response, ax=ax))
    sims, widths = ah.simulate(fit.model, 3000, n_replicates=60), table["right"] - table["left"]
    for state in 0, 1:
        own = sims.loc[sims["state"] == state, response].to_numpy()
        shares = (
            (own[:, None] < table["right"].to_numpy()[::8]) & (own[:, None] > table["left"][0])
        ).sum(axis=0)
        assert_allclose(
            (table[f"state_{state}"] * widths).cumsum()[::8], shares / len(sims), atol=0.02
        )
    assert_allclose((table["observed"] * widths).sum(), 1, atol=0.004)


@pytest.mark.parametrize("plot", ["tracks", "series", "densities"])
def test_a_state_has_one_colour_everywhere(fit, ax, plot):
    assert getattr(ah.plot, plot)(fit, ax=ax) is ax
    colours = {line.get_label(): to_hex(line.get_color()).upper() for line in ax.lines}
    assert [colours["state 0"], colours["state 1"]] == state_colours(2)


def test_the_report_of_long_tracks_simulates_the_first(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "CHECKED_ROWS", 4000)
    first = fit.tracks[fit.tracks["id"] == 0]
    pd.testing.assert_frame_equal(page._checks(fit)[1], fit.check(tracks=first, n_replicates=39))
    ah.report(fit, tmp_path / "report.html")
    assert "up to 4,000 rows" in (tmp_path / "report.html").read_text("utf-8")


def test_simulated_tracks_are_shown_beside_their_own_segment(fit, ax):
    turns = fit.tracks.groupby("id").cumcount().sort_values(kind="stable").index
    mixed = fit.tracks.loc[turns].head(600)
    shown = ah.plot.data(ah.plot.simulated(fit, mixed, track=1, ax=ax)).set_index("track")
    steps = np.hypot(*shown.loc["observed"].diff().dropna().to_numpy().T)
    assert_allclose(steps, mixed.loc[mixed["id"] == 1, "step"][:-1])
    assert shown.index.value_counts().tolist() == [300] * 4


def test_series_and_probabilities_show_the_decoding(fit, ax):
    decoded = fit.decode()[3000:]
    table = ah.plot.data(ah.plot.series(fit, "angle", track=1, ax=ax))
    assert ax.get_ylabel() == "angle (radians)"
    assert_allclose(ax.lines[2].get_ydata(), fit.tracks["angle"][3000:][decoded["state"] == 1])
    assert table["state"].equals(decoded["state"])
    binned = ah.plot.data(ah.plot.probabilities(fit, ax=ax))
    assert_allclose(
        binned["prob_1"], fit.decode()["prob_1"].to_numpy().reshape(1000, -1).mean(axis=1)
    )
    with pytest.raises(ah.InputError, match="no track 7"):
        ah.plot.series(fit, track=7, ax=ax)


def test_residual_plots_show_the_residuals(fit, ax):
    z = fit.residuals()["step"].dropna()
    qq, density, acf = (
        ah.plot.data(ah.plot.residuals(fit, kind, ax=ax)).query("response == 'step'")
        for kind in ("qq", "density", "acf")
    )
    assert qq["y"].iloc[[0, -1]].tolist() == [z.min(), z.max()]
    assert qq["y"].between(qq["lower"], qq["upper"]).mean() > 0.8
    assert_allclose(density["y"], stats.norm.pdf(density["x"]), atol=0.03)
    assert_allclose(acf["y"].iloc[0], z.autocorr(), atol=2e-3)


def test_simulations_and_forecasts_are_drawn(fit, ax):
    table = ah.plot.data(ah.plot.simulated(fit, track=1, n_replicates=2, ax=ax))
    observed = table.query("track == 'observed'")
    assert table["track"].nunique() == 3
    assert_allclose(
        np.hypot(observed["x"].diff(), observed["y"].diff())[1:], fit.tracks["step"][3000:4999]
    )
    for what in "position", "step":
        drawn = ah.plot.data(ah.plot.forecast(fit, what, track=0, steps=4, ax=ax))
        pd.testing.assert_frame_equal(drawn, fit.forecast(4)[:4], rtol=1e-9)


def test_a_forecast_of_reversals_is_drawn_without_jumps(ax):
    model = ah.HMM(1, {"angle": ah.VonMises(mean=[np.pi], kappa=[20])})
    fit = ah.fit(model, ah.simulate(model, 500), n_starts=1)
    assert np.ptp(ah.plot.data(ah.plot.forecast(fit, steps=20, n_draws=100, ax=ax))["angle"]) > 6
    assert np.ptp(np.concatenate([line.get_ydata() for line in ax.lines])) < 2


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_keeps_text_as_text(fit, tmp_path):
    name = "<script>$\\x{</script>{{ 7 * 7 }}$"
    tracks = fit.tracks.rename(columns={"step": name})
    model = ah.HMM(2, {name: ah.Gamma(order=1), "angle": ah.VonMises(order=1)})
    ah.report(ah.fit(model, tracks, n_starts=1), tmp_path / "report.html", title="<i>Zoë & co")
    page = Page(tmp_path / "report.html")
    assert not {"script", "i", "link"} & page.tags
    assert name in page.text and "<i>Zoë & co" in page.text
    assert sum(link.startswith("data:image/png") for link in page.links) == 4
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert "None of the 8 checks" in page.text


def test_the_report_says_what_a_model_misses(fit, tmp_path):
    ah.report(ah.fit(blank_model(0), fit.tracks), tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "found something that the model misses" in text and "A higher order may" in text


def test_categories_are_drawn_under_their_names(fit, ax):
    tracks = fit.tracks.assign(seen=3 + 5 * fit.tracks["state"])
    own = ah.fit(ah.HMM(2, {"step": ah.Gamma(), "seen": ah.Categorical()}), tracks, n_starts=1)
    table = ah.plot.data(ah.plot.series(own, "seen", ax=ax))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["3", "8"]
    assert table["value"].tolist() == tracks["seen"].astype(str).tolist()


def test_tracks_without_a_scored_row_have_no_densities(fit, ax):
    with pytest.raises(ah.InputError, match="No row"):
        ah.plot.densities(fit, "step", fit.tracks.head(1), ax=ax)


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_steps_in_another_unit_are_refused(fit, factor):
    with pytest.raises(ah.InputError, match="same unit"):
        fit.decode(fit.tracks.assign(step=fit.tracks["step"] * factor))
    assert (fit.decode(fit.tracks.assign(step=fit.tracks["step"] / 20))["state"] == 0).mean() > 0.5
