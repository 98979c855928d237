"""The command's arguments, and what it tells the user."""

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

import arhmm_jax as ah
from arhmm_jax.command import example, outputs
from arhmm_jax.data.files.sources import files_in
from arhmm_jax.data.formulas.parsing import parsed
from arhmm_jax.errors import InputError, whole_number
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

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


def _column(holds: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"The column of {holds}.")


def _option(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=help)


@app.command()
def fit(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, Parquet or Excel files.")
    ],
    out: Out = Path("arhmm-results"),
    states: Annotated[int, typer.Option(help="The number of states.")] = 2,
    order: Annotated[
        int | None, typer.Option(help="The number of lags; 0 is the basic HMM.  [default: 1]")
    ] = None,
    max_order: Annotated[
        int | None, typer.Option(help="Choose each state's orders by BIC, up to this.")
    ] = None,
    transitions: Annotated[
        str | None, _option("FORMULA", "Covariates of the transitions: 'temp + s(slope)'.")
    ] = None,
    starts: Annotated[int | None, typer.Option(help="How many starts, if not automatic.")] = None,
    seed: Seed = 0,
    id: Annotated[str | None, _column("track names, or none")] = None,
    time: Annotated[list[str] | None, _column("times (twice for date and time), or none")] = None,
    x: Annotated[str | None, _column("x or longitude")] = None,
    y: Annotated[str | None, _column("y or latitude")] = None,
    lonlat: Annotated[
        bool | None, typer.Option("--lonlat/--planar", help="Whether the positions are degrees.")
    ] = None,
    interval: Annotated[
        str | None, _option("DURATION", "The duration of a step, such as 1s, 5min or 2h.")
    ] = None,
    resample: Annotated[
        str | None, _option("mean|nearest|linear", "How to reach it.  [default: mean]")
    ] = None,
    max_gap: Annotated[
        str | None, _option("DURATION", "Longer gaps start a segment.  [default: 10 intervals]")
    ] = None,
    max_speed: Annotated[
        float | None, _option("SPEED", "Remove jumps faster than this; in m/s for degrees.")
    ] = None,
    tz: Annotated[str | None, _option("ZONE", "The zone of local times: Europe/Berlin.")] = None,
    date_order: Annotated[str | None, _option("dmy|mdy|ymd", "For dates like 01/02/2024.")] = None,
    decimal: Annotated[str | None, _option(".|,", "For numbers like 1,234.")] = None,
    encoding: Annotated[str, _option("NAME", "The encoding of text files.")] = "utf-8",
    drop_bad: Annotated[
        bool, typer.Option("--drop-bad", help="Go on without unreadable or conflicting fixes.")
    ] = False,
) -> None:
    """Fit tracks, and write their states, the parameters and a map."""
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
    tracks = ah.read_tracks(
        files,
        id=False if id == "none" else id,
        time=False if time == ["none"] else time or None,
        x=x,
        y=y,
        lonlat=lonlat,
        interval=interval,
        resample=resample,
        max_gap=max_gap,
        max_speed=max_speed,
        tz=tz,
        date_order=date_order,
        decimal=decimal,
        encoding=encoding,
        drop_bad=drop_bad,
    )
    model = _model(states, order, transitions)
    result, _ = _analyse(model, tracks, starts, seed, out, select=max_order is not None)
    if not result.converged:
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def demo(out: Out = Path("arhmm-demo"), seed: Seed = 0) -> None:
    """Do the same on simulated tern tracks, and score the decoded states."""
    outputs.check_folder(out, [])
    print("These tracks are simulated, from estimates for terns filmed at sea (Stoye et al.).")
    tracks = example.tern_tracks(seed)
    _, decoded = _analyse(_model(2, 1), tracks, None, seed, out)
    accuracy = (decoded["state"] == tracks["true_state"]).mean()
    print(f"Decoding accuracy: {accuracy:.1%} of {len(tracks):,} simulated states recovered.")


def _model(states: int, order: int, transitions: str | None = None) -> ah.HMM:
    emissions = {"step": ah.Gamma(order=order), "angle": ah.VonMises(order=order)}
    return ah.HMM(states, emissions, transitions=transitions)


def _analyse(
    model: ah.HMM,
    tracks: pd.DataFrame,
    starts: int | None,
    seed: int,
    out: Path,
    *,
    select: bool = False,
) -> tuple[ah.Fit, pd.DataFrame]:
    states, order = model.n_states, max(model.n_lags)
    orders = f"orders up to {order}" if select else f"order {order}"
    print(f"\nFitting {counted(states, 'state')} of {orders} ...", flush=True)
    verb = ah.select_order if select else ah.fit
    result = verb(model, tracks, n_starts=starts, seed=seed)
    print(f"\n{result}\n", flush=True)
    decoded = result.decode()
    print(f"Wrote {', '.join(outputs.write(result, decoded, out))} in {out}")
    return result, decoded
