"""Arguments of the `koordweb` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from datetime import datetime
from importlib import import_module
from pathlib import Path

from koordweb import __version__
from koordweb.cli.errors import CommandError
from koordweb.cli.variables import parse_arguments

DEMO_NODES = 24
MOST_DEMO_NODES = 10_000


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows has a narrow encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parse_arguments(_parser(), argv)
    module, function = arguments.handler.split(":")
    try:
        return getattr(import_module(f"koordweb.cli.{module}"), function)(arguments) or 0
    except CommandError as error:
        print(f"koordweb: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="koordweb", description="A console for clusters that run Koordinator.")
    parser.add_argument("--version", action="version", version=f"koordweb {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, parents=parents)
        added.set_defaults(handler=handler)
        return added

    data, release, clusters, address = _data_options(), _release_options(), _cluster_options(), _address_options()
    command("serve", "serve:run", "run the console, with its workers", clusters, release, data, address)

    analyze = command("analyze", "analyze:run", "explain the pending pods in a dump, with no database", release)
    summary = "an export, or JSON or YAML from kubectl: a file, a folder, gzip, zip or tar; - is standard input"
    analyze.add_argument("dump", nargs="+", metavar="PATH", help=summary)
    analyze.add_argument("--try", dest="tried", metavar="FILE", help="also judge the workloads in this manifest")
    analyze.add_argument("--at", type=_time, metavar="TIME", help="judge at this RFC 3339 time (default: the dump's)")
    analyze.add_argument("-o", "--output", choices=("text", "json"), default="text", help="default: text")

    summary = "exit with status 1 if there is a finding this severe, or worse: info, warning or error"
    analyze.add_argument("--fail-on", choices=("info", "warning", "error"), metavar="SEVERITY", help=summary)

    export = command("export", "export:run", "write what koordweb needs of a cluster to one file, without its secrets")
    export.add_argument("--kubeconfig", type=Path, metavar="FILE", help="default: $KUBECONFIG, or ~/.kube/config")
    export.add_argument("--context", metavar="NAME", help="default: the current one")
    summary = "gzipped if it ends in .gz, such as cluster.json.gz; - is standard output"
    export.add_argument("-o", "--output", required=True, metavar="FILE", help=summary)

    link = command("login-link", "accounts:login_link", "print a new one-time sign-in link", data)
    link.add_argument("--url", help="the console's address (default: where it last served)")

    _token_actions(commands.add_parser("token", help="manage API tokens"), data)

    command("setup", "services:setup", "migrate the database and register clusters, then exit", clusters, release, data)
    command("web", "services:web", "run the web server alone", data, address)
    worker = command("worker", "services:worker", "run a Celery worker on REDIS_URL", data)
    worker.add_argument("queue", choices=("sync", "work"), help="sync follows clusters; work does everything else")
    command("beat", "services:beat", "run Celery beat on REDIS_URL", data)
    command(
        "health", "health:run", "exit with status 1 unless this container's server, worker or beat is well", address
    )
    backup = command("backup", "backup:run_backup", "copy the SQLite database, even while koordweb runs", data)
    backup.add_argument("file", metavar="FILE", help="a new file; - is standard output")
    restore = command("restore", "backup:run_restore", "replace the SQLite database with a backup", data)
    restore.add_argument("file", metavar="FILE", help="from `koordweb backup`; - is standard input")
    return parser


def _token_actions(token: argparse.ArgumentParser, data: argparse.ArgumentParser) -> None:
    actions = token.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        added = actions.add_parser(name, help=summary, description=summary, parents=[data])
        added.set_defaults(handler=f"tokens:run_{name}")
        return added

    add = action("create", "print a new API token").add_argument
    add("name", metavar="NAME", help="what the token is for")
    add("--role", required=True, choices=("viewer", "editor", "admin"), help="what it may do")
    add("--cluster", default="", metavar="NAME", help="limit it to this cluster (default: every cluster)")
    add("--days", type=_days, metavar="N", help="let it expire after this many days (default: never)")
    action("list", "list the tokens, without their secrets")
    action("revoke", "stop a token from working").add_argument("token", metavar="TOKEN", help="its id, or its name")


def _data_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    summary = "folder for the database and secret key (default: $KOORDWEB_DATA_DIR, or your user data folder)"
    options.add_argument("--data-dir", type=Path, metavar="DIR", help=summary)
    return options


def _release_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    summary = "judge as this Koordinator release, such as v1.7, whatever the image tags say"
    options.add_argument("--koordinator", type=_release, default="", metavar="RELEASE", help=summary)
    return options


def _cluster_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    add = options.add_argument
    add("--kubeconfig", type=Path, metavar="FILE", help="default: $KUBECONFIG, or ~/.kube/config")
    add("--context", action="append", default=[], metavar="NAME", help="follow this context (default: the current one)")
    add("--demo", nargs="?", type=_nodes, const=DEMO_NODES, metavar="NODES", help=f"show the demo ({DEMO_NODES} nodes)")
    summary = "show this dump as a read-only cluster; several paths make one, and repeating the option makes several"
    add("--from", dest="dumps", action="append", nargs="+", default=[], metavar="PATH", help=summary)
    add("--allow-writes", action="store_true", help="let editors change node annotations in live clusters")
    return options


def _address_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--host", default="127.0.0.1", metavar="H", help="address to listen on (default: 127.0.0.1)")
    options.add_argument("--port", type=_port, default=8000, metavar="N", help="default: 8000; 0 picks a free one")
    return options


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        time = None
    if time is None or time.tzinfo is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not an RFC 3339 time such as 2026-01-31T09:30:00Z")
    return time


def _release(text: str) -> str:
    major, _, rest = text.removeprefix("v").partition(".")
    if text and not (major.isdecimal() and rest.partition(".")[0].isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a release such as v1.7")
    return text


def _whole_number(text: str, lowest: int, highest: int) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= highest:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {lowest} to {highest}")
    return int(text)


def _nodes(text: str) -> int:
    return _whole_number(text, 1, MOST_DEMO_NODES)


def _days(text: str) -> int:
    return _whole_number(text, 1, 3650)


def _port(text: str) -> int:
    return _whole_number(text, 0, 65535)
