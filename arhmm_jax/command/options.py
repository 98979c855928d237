"""The options that several subcommands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="CSV, TSV, Parquet or Excel files.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json, or its folder.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Report = Annotated[bool, typer.Option(help="Whether to check the model and write report.html.")]


def _column(holds: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=f"The column of {holds}.")


def option(metavar: str, help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=help)


def _reading(
    id: Annotated[str | None, _column("track names, or none")] = None,
    time: Annotated[list[str] | None, _column("times (twice for date and time), or none")] = None,
    x: Annotated[str | None, _column("x or longitude")] = None,
    y: Annotated[str | None, _column("y or latitude")] = None,
    lonlat: Annotated[
        bool | None, typer.Option("--lonlat/--planar", help="Whether the positions are degrees.")
    ] = None,
    interval: Annotated[
        str | None, option("DURATION", "The duration of a step, such as 1s, 5min or 2h.")
    ] = None,
    resample: Annotated[
        str | None, option("mean|nearest|linear", "How to reach it.  [default: mean]")
    ] = None,
    max_gap: Annotated[
        str | None, option("DURATION", "Longer gaps start a segment.  [default: 10 intervals]")
    ] = None,
    max_speed: Annotated[
        float | None, option("SPEED", "Remove jumps faster than this; in m/s for degrees.")
    ] = None,
    tz: Annotated[str | None, option("ZONE", "The zone of local times: Europe/Berlin.")] = None,
    date_order: Annotated[str | None, option("dmy|mdy|ymd", "For dates like 01/02/2024.")] = None,
    decimal: Annotated[str | None, option(".|,", "For numbers like 1,234.")] = None,
    encoding: Annotated[str, option("NAME", "The encoding of text files.")] = "utf-8",
    drop_bad: Annotated[
        bool, typer.Option("--drop-bad", help="Go on without unreadable or conflicting fixes.")
    ] = False,
) -> dict[str, Any]:
    """The arguments of `read_tracks` that were given."""
    given = locals() | {
        "id": False if id == "none" else id,
        "time": False if time == ["none"] else time or None,
    }
    return {name: value for name, value in given.items() if value is not None}


def reads_tracks(command: Callable[..., None]) -> Callable[..., None]:
    """Give a subcommand the options of `read_tracks`, which reach it as the dict `reading`."""
    shared, own = inspect.signature(_reading).parameters, inspect.signature(command).parameters

    @wraps(command)
    def wrapped(**arguments: Any) -> None:
        reading = _reading(**{name: arguments.pop(name) for name in shared})
        command(reading=reading, **arguments)

    parameters = [p for p in (*own.values(), *shared.values()) if p.name != "reading"]
    vars(wrapped)["__signature__"] = inspect.Signature(parameters)
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapped
