"""Environment variables that stand for options. An option on the command line wins."""

import argparse
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from koordweb.switches import truth

OPTIONS = {
    "--host": "KOORDWEB_HOST",
    "--port": "KOORDWEB_PORT",
    "--kubeconfig": "KOORDWEB_KUBECONFIG",
    "--context": "KOORDWEB_CONTEXTS",
    "--demo": "KOORDWEB_DEMO",
    "--from": "KOORDWEB_FROM",
    "--allow-writes": "KOORDWEB_ALLOW_WRITES",
    "--koordinator": "KOORDWEB_KOORDINATOR",
}
HEARTBEAT_FILE = "KOORDWEB_HEARTBEAT_FILE"
_COMMANDS = ("serve", "setup", "web", "health")


def parse_arguments(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> argparse.Namespace:
    arguments = parser.parse_args(argv)
    for option, variable, text in _set_for(parser, arguments):
        # Commands share their options, so the default is put back.
        usual, option.default = option.default, []
        left_out = getattr(parser.parse_args(argv), option.dest) is option.default
        option.default = usual
        try:
            if left_out:
                setattr(arguments, option.dest, _value(option, text))
        except (argparse.ArgumentTypeError, ValueError) as error:
            parser.exit(2, f"koordweb: {variable}: {error}.\n")
    return arguments


def _set_for(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace
) -> Iterator[tuple[argparse.Action, str, str]]:
    commands = next(action for action in parser._actions if isinstance(action, argparse._SubParsersAction)).choices
    for name, command in commands.items():
        if name in _COMMANDS and command.get_default("handler") == arguments.handler:
            for option in command._actions:
                variable = OPTIONS.get(next(iter(option.option_strings), ""), "")
                text = os.environ.get(variable, "").strip()
                # Kubernetes sets KOORDWEB_PORT=tcp://… beside any Service named koordweb.
                if text and not text.startswith("tcp://"):
                    yield option, variable, text


def _value(option: argparse.Action, text: str) -> Any:
    convert = option.type if callable(option.type) else str
    if isinstance(option.default, list):
        values = [convert(part.strip()) for part in text.split(",") if part.strip()]
        return [[value] for value in values] if option.nargs == "+" else values
    if option.nargs == 0:
        return truth(text)
    if option.nargs == "?":
        with suppress(ValueError):
            return option.const if truth(text) else option.default
    return convert(text)
