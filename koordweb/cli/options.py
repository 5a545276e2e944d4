"""The options that commands share, the environment variables that stand for them, and the types of their values."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from koordweb.switches import truth

DEMO_NODES = 24
HEARTBEAT_FILE = "KOORDWEB_HEARTBEAT_FILE"
_BETWEEN_PATHS = "\0"
"""No argument can hold it."""


def is_from_variable(context: click.Context | None, option: click.Parameter | None) -> bool:
    return bool(context and option and context.get_parameter_source(option.name or "") is ParameterSource.ENVIRONMENT)


def number(text: str, lowest: int, highest: int) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= highest:
        raise ValueError(f"{text!r} is not a number from {lowest} to {highest}")
    return int(text)


def moment(text: str) -> datetime:
    with suppress(ValueError):
        if (time := datetime.fromisoformat(text.upper())).tzinfo:
            return time
    raise ValueError(f"{text!r} is not an RFC 3339 time such as 2026-01-31T09:30:00Z")


def _release(text: str) -> str:
    major, _, rest = text.removeprefix("v").partition(".")
    if text and not (major.isdecimal() and rest.partition(".")[0].isdecimal()):
        raise ValueError(f"{text!r} is not a release such as v1.7")
    return text


def _demo_nodes(context: click.Context, option: click.Parameter, text: str | None) -> int:
    """0 for no demo. The variable may also say yes or no."""
    with suppress(ValueError):
        if text and is_from_variable(context, option):
            return DEMO_NODES if truth(text) else 0
    try:
        return 0 if text is None else number(text, 1, 10_000)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


class _Repeated(click.types.StringParamType):
    def split_envvar_value(self, rv: str) -> list[str]:
        return [part.strip() for part in rv.split(",") if part.strip()]


class Paths(_Repeated):
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value.startswith("--"):
            self.fail(f"a path must come before {value.partition(_BETWEEN_PATHS)[0]}", param, ctx)
        return value.split(_BETWEEN_PATHS)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> Any:
        return click.Path().shell_complete(ctx, param, incomplete)


class Command(click.Command):
    """click gives an option a fixed number of values, so the paths after each `--from` are joined into one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            if joined[-2:-1] == ["--from"] and (word == "-" or not word.startswith("-")):
                joined[-1] += _BETWEEN_PATHS + word
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def option(names: str, metavar: str | None, help: str, variable: str = "", **more: Any) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=help, envvar=variable or None, show_envvar=True, **more)


def kubeconfig(variable: str = "") -> click.Option:
    file = click.Path(readable=False, path_type=Path)
    return option("--kubeconfig", "FILE", "Default: $KUBECONFIG, or ~/.kube/config.", variable, type=file)


def release(variable: str = "") -> click.Option:
    summary = "Judge as this Koordinator release, such as v1.7, whatever the image tags say."
    return option("--koordinator", "RELEASE", summary, variable, type=_release, default="")


def _use_data_folder(context: click.Context, option: click.Parameter, folder: Path | None) -> None:
    """Django's settings read it from the environment, and so do child processes."""
    if folder:
        os.environ["KOORDWEB_DATA_DIR"] = str(folder.absolute())


DATA = option(
    "--data-dir",
    "DIR",
    "Folder for the database and secret key. Default: $KOORDWEB_DATA_DIR, or your user data folder.",
    type=click.Path(readable=False, path_type=Path),
    callback=_use_data_folder,
    expose_value=False,
)
ADDRESS = (
    option("--host", "H", "Address to listen on. Default: 127.0.0.1.", "KOORDWEB_HOST", default="127.0.0.1"),
    option(
        "--port",
        "N",
        "Default: 8000; 0 picks a free one.",
        "KOORDWEB_PORT",
        type=lambda text: number(text, 0, 65535),
        default="8000",
    ),
)
CLUSTERS = (
    kubeconfig("KOORDWEB_KUBECONFIG"),
    option(
        "--context contexts",
        "NAME",
        "Follow this context; repeat for several. Default: the current one.",
        "KOORDWEB_CONTEXTS",
        type=_Repeated(),
        multiple=True,
    ),
    option(
        "--demo",
        "[NODES]",
        f"Show the demo, of {DEMO_NODES} nodes by default.",
        "KOORDWEB_DEMO",
        is_flag=False,
        flag_value=str(DEMO_NODES),
        callback=_demo_nodes,
    ),
    option(
        "--from dumps",
        "PATH...",
        "Show this dump as a read-only cluster. Several paths make one, and repeating the option makes several.",
        "KOORDWEB_FROM",
        type=Paths(),
        multiple=True,
    ),
    option(
        "--allow-writes",
        None,
        "Let editors change node annotations in live clusters.",
        "KOORDWEB_ALLOW_WRITES",
        is_flag=True,
    ),
    release("KOORDWEB_KOORDINATOR"),
)
OPTION_VARIABLES = tuple(str(shared.envvar) for shared in (*ADDRESS, *CLUSTERS))


def tidy_variables() -> None:
    """A blank one is unset. So is the KOORDWEB_PORT=tcp://… that Kubernetes sets beside any Service named koordweb."""
    for name in OPTION_VARIABLES:
        if (text := os.environ.pop(name, "").strip()) and not text.startswith("tcp://"):
            os.environ[name] = text
