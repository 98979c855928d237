"""The command's arguments, and what it tells the user."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

import arhmm_jax as ah
from arhmm_jax.command import example, outputs
from arhmm_jax.command.options import Files, Model, Out, Report, Seed, option, reads_tracks
from arhmm_jax.data.files.sources import files_in
from arhmm_jax.data.formulas.designs import Uses
from arhmm_jax.data.formulas.parsing import parsed
from arhmm_jax.errors import InputError, whole_number
from arhmm_jax.model.families.lengths import Length
from arhmm_jax.model.family import MAX_ORDER
from arhmm_jax.model.hmm import MAX_STATES
from arhmm_jax.wording import counted

NOT_CONVERGED = 3

app = typer.Typer(
    help="Find behavioural states in animal tracks with autoregressive hidden Markov models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
@reads_tracks
def fit(
    reading: dict[str, Any],
    files: Files,
    out: Out = Path("arhmm-results"),
    states: Annotated[int, typer.Option(help="The number of states.")] = 2,
    order: Annotated[
        int | None, typer.Option(help="The number of lags; 0 is the basic HMM.  [default: 1]")
    ] = None,
    max_order: Annotated[
        int | None, typer.Option(help="Choose each state's orders by BIC, up to this.")
    ] = None,
    transitions: Annotated[
        str | None, option("FORMULA", "Covariates of the transitions: 'temp + s(slope)'.")
    ] = None,
    starts: Annotated[int | None, typer.Option(help="How many starts, if not automatic.")] = None,
    seed: Seed = 0,
    report: Report = True,
) -> None:
    """Fit tracks, and write their states, the estimates, the model and a report."""
    whole_number("--states", states, 1, MAX_STATES)
    if max_order is None:
        order = whole_number("--order", 1 if order is None else order, 0, MAX_ORDER)
    elif order is None:
        order = whole_number("--max-order", max_order, 1, MAX_ORDER)
    else:
        raise InputError("--order fixes the order and --max-order chooses it. Give one of them.")
    if starts is not None:
        whole_number("--starts", starts, 1)
    if transitions is not None:
        parsed(transitions)
    outputs.check_folder(out, files := files_in(files))
    tracks, model = ah.read_tracks(files, **reading), _model(states, order, transitions)
    title = f"Behavioural states in {files[0].name}" + f" and {len(files) - 1:,} more" * (
        len(files) > 1
    )
    result, _ = _analyse(
        model, tracks, starts, seed, out, title if report else None, select=max_order is not None
    )
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


@app.command()
@reads_tracks
def decode(
    reading: dict[str, Any], model: Model, files: Files, out: Out = Path("arhmm-decoded")
) -> None:
    """Find the states of other tracks under a saved model, prepared as the fitted ones were."""
    outputs.check_folder(out, files := files_in(files), outputs.OF_DECODING)
    saved = _load(model)
    tracks = ah.read_tracks(files, **saved.origin["options"] | reading)
    usable, notes = _without_unknown_zeros(saved.model, tracks)
    decoded = saved.decode(usable)
    shares = np.bincount(decoded["state"], minlength=saved.model.n_states) / len(decoded)
    print("", *notes, *decoded.attrs.get("notes", []), sep="\n")
    print(f"Rows by state: {', '.join(f'{share:.1%}' for share in shares)}.")
    print(f"Wrote {', '.join(outputs.write_decoded(saved, tracks, usable, decoded, out))} in {out}")


@app.command()
@reads_tracks
def simulate(
    reading: dict[str, Any],
    model: Model,
    out: Out = Path("arhmm-simulated"),
    steps: Annotated[
        int | None, typer.Option(help="The rows in each track.  [default: 1000]")
    ] = None,
    replicates: Annotated[int, typer.Option(help="The number of independent copies.")] = 1,
    like: Annotated[
        Path | None,
        option("FILE", "Tracks whose rows and covariates to simulate, in place of --steps."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Simulate tracks from a saved model."""
    files = files_in([like]) if like else []
    outputs.check_folder(out, files, [outputs.SIMULATED])
    saved, given = _load(model), None
    uses = Uses.of(*saved.model.regressions)
    if like and steps is not None:
        raise InputError("--like decides the rows. Leave out --steps.")
    if like:
        given = ah.read_tracks(files, **saved.origin["options"] | reading)
    elif uses.plain + uses.categories:
        raise InputError(
            f"The model needs {', '.join(uses.names)}. Give tracks that have them with --like."
        )
    else:
        steps = whole_number("--steps", 1000 if steps is None else steps, 1)
    whole_number("--replicates", replicates, 1)
    tracks = ah.simulate(saved.model, steps, covariates=given, n_replicates=replicates, seed=seed)
    print(*tracks.attrs.get("notes", []), f"Simulated {counted(len(tracks), 'row')}.", sep="\n")
    print(f"Wrote {', '.join(outputs.write_simulated(tracks, out))} in {out}")


@app.command()
def demo(out: Out = Path("arhmm-demo"), seed: Seed = 0, report: Report = True) -> None:
    """Fit simulated tern tracks, and score the decoded states."""
    outputs.check_folder(out, [])
    print("These tracks are simulated, from estimates for terns filmed at sea (Stoye et al.).")
    tracks, title = example.tern_tracks(seed), "Behavioural states in simulated tern tracks"
    _, decoded = _analyse(_model(2, 1), tracks, None, seed, out, title if report else None)
    accuracy = (decoded["state"] == tracks["true_state"]).mean()
    print(f"Decoding accuracy: {accuracy:.1%} of {len(tracks):,} simulated states recovered.")


def _load(path: Path) -> ah.Fit:
    return ah.load(path / outputs.MODEL if path.is_dir() else path)


def _without_unknown_zeros(model: ah.HMM, tracks: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A model that has seen no step of zero cannot tell in which state one would be."""
    family = model.emissions.get("step")
    if not isinstance(family, Length) or family.has_zero_mass or "step" not in tracks.columns:
        return tracks, []
    is_zero = tracks["step"] == 0
    note = f"Taken as missing: {counted(is_zero.sum(), 'step')} of zero. The model has none."
    return tracks.assign(step=tracks["step"].mask(is_zero)), [note] * bool(is_zero.any())


def _model(states: int, order: int, transitions: str | None = None) -> ah.HMM:
    emissions = {"step": ah.Gamma(order=order), "angle": ah.VonMises(order=order)}
    return ah.HMM(states, emissions, transitions=transitions)


def _analyse(
    model: ah.HMM,
    tracks: pd.DataFrame,
    starts: int | None,
    seed: int,
    out: Path,
    title: str | None,
    *,
    select: bool = False,
) -> tuple[ah.Fit, pd.DataFrame]:
    states, order = model.n_states, max(model.n_lags)
    orders = f"orders up to {order}" if select else f"order {order}"
    print(f"\nFitting {counted(states, 'state')} of {orders} ...", flush=True)
    verb = ah.select_order if select else ah.fit
    result = verb(model, tracks, n_starts=starts, seed=seed)
    print(f"\n{result}\n", flush=True)
    with ThreadPoolExecutor(1) as background:  # It compiles while the plots' library loads.
        decoding = background.submit(result.decode)
        import_module("matplotlib.figure")
    decoded = decoding.result()
    print(f"Wrote {', '.join(outputs.write_fit(result, decoded, out, title))} in {out}")
    return result, decoded
