"""The `koordweb` command. Only the subcommand that runs is imported, so that each starts quickly."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import click

from koordweb import __version__
from koordweb.cli.errors import CommandError, complain
from koordweb.cli.language import answer_language, language_option
from koordweb.cli.options import (
    ADDRESS,
    CLUSTERS,
    DATA,
    Command,
    Paths,
    is_from_variable,
    kubeconfig,
    moment,
    number,
    option,
    release,
    tidy_variables,
)
from koordweb.language import ENGLISH, speaking

_WITH_MODELS = ("accounts:", "services:", "tokens:")
"""These modules can be imported only once Django has started."""


def main(argv: Sequence[str] | None = None, name: str = "koordweb") -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output on Windows has a narrow encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    tidy_variables()
    try:
        return koordweb.main(argv, name, standalone_mode=False) or 0
    except click.UsageError as error:
        if isinstance(error, click.BadParameter) and error.param and is_from_variable(error.ctx, error.param):
            complain(f"{error.param.envvar}: {error.message.rstrip('.')}.")
        else:
            error.show()
    except CommandError as error:
        complain(error)
    except click.Abort:
        return 130
    return 2


def kubectl_koord() -> int:
    """The same command, under the name by which kubectl finds it as a plugin."""
    return main(name="kubectl koord")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__, message="%(prog)s %(version)s")
def koordweb() -> None:
    """A console for clusters that run Koordinator."""


@koordweb.group()
def token() -> None:
    """Manage API tokens."""


@koordweb.group()
def plan() -> None:
    """Plan moves, or nodes to add or give back, on a dump or a cluster."""


def _command(name: str, handler: str, summary: str, *parameters: click.Parameter, of: click.Group = koordweb) -> None:
    """`handler` is a `module:function` in this package, which takes the parameters by name."""

    def run(**values: Any) -> Any:
        if handler.startswith(_WITH_MODELS):
            resolve_name("koordweb.cli.django_setup:start_django")()
        # Only answers are translated. What a service stores or logs is English, whatever its locale.
        spoken = answer_language(values.pop("lang"), values["output"]) if "lang" in values else ENGLISH
        try:
            with speaking(spoken):
                return resolve_name(f"koordweb.cli.{handler}")(**values)
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    first_line = summary.partition("\n")[0]
    of.add_command(Command(name, callback=run, params=list(parameters), help=summary, short_help=first_line))


_PATH = click.Path(readable=False)
"""It checks nothing, since the commands say more about a file that cannot be used. It lets shells complete."""

_DUMP_OR_CONTEXT = (
    click.Argument(["paths"], metavar="[PATH]...", nargs=-1, type=_PATH),
    option("--context", "NAME", "Read this context's cluster, in place of a dump."),
    kubeconfig(),
)

_command("serve", "services:serve", "Run the console, with its workers.", *CLUSTERS, DATA, *ADDRESS)
_command(
    "why",
    "why:run",
    "Say why a pod has no node, and what would help.\n\n"
    "OBJECT is a pod's name, or deploy/NAME, job/NAME, sts/NAME, ds/NAME, gang/NAME or reservation/NAME.",
    click.Argument(["words"], metavar="OBJECT", nargs=-1),
    option("-n --namespace", "NAME", "Default: the context's, or else default.", default=""),
    option("--context", "NAME", "Read this context's cluster. Default: the current one."),
    kubeconfig(),
    option("--from paths", "PATH...", "Read this dump instead.", type=Paths(), multiple=True),
    option("--server", "URL", "Ask this koordweb instead, with the token in $KOORDWEB_TOKEN.", "KOORDWEB_SERVER"),
    option("--token-file", "FILE", "Take the token from this file.", type=click.Path(readable=False, path_type=Path)),
    option("--cluster", "NAME", "Which of the server's clusters. Default: the context's, or the only one."),
    option("-o --output", None, "Default: text.", type=click.Choice(["text", "json", "markdown"]), default="text"),
    language_option(),
    release(),
)
_command(
    "analyze",
    "analyze:run",
    "Explain the pending pods in a dump or a cluster, with no database.\n\n"
    "A PATH is an export, or JSON or YAML from kubectl: a file, a folder, gzip, zip or tar. - is standard input.",
    *_DUMP_OR_CONTEXT,
    option("-n --namespace", "NAME", "Only this namespace's pods and findings. Default: all.", default=""),
    option("--try manifest_path", "FILE", "What if this manifest were applied? - is standard input.", type=_PATH),
    option("--each", None, "Judge each of its workloads alone, and as new.", is_flag=True),
    option("--delete", "KIND/[NAMESPACE/]NAME", "What if this object were deleted?", multiple=True),
    option("--add-nodes", "NODE=N", "What if this node had N copies?", multiple=True),
    option("--annotate", "NODE:KEY=VALUE", "What if it had this annotation? NODE:KEY- removes one.", multiple=True),
    option("--colocation", "NAME=VALUE", "What if colocation-config had this setting?", multiple=True),
    option("--pool", "SELECTOR", "Aim --colocation at the nodes with these labels.", default=""),
    option("--drain", "NODE", "What if this node were drained?", multiple=True),
    option("--drain-selector", "SELECTOR", "What if the nodes with these labels were drained?", default=""),
    option("--upgrade", "RELEASE", "What if the cluster went to this Koordinator release?", default=""),
    option("--at", "TIME", "Judge at this RFC 3339 time. Default: the dump's.", type=moment),
    option("-o --output", None, "Default: text.", type=click.Choice(["text", "json"]), default="text"),
    language_option(),
    option(
        "--fail-on",
        None,
        "Exit with status 1 if there is a finding this severe, or worse; "
        "with blocked, unless all that is tried succeeds. May be given twice.",
        type=click.Choice(["info", "warning", "error", "blocked"]),
        multiple=True,
    ),
    release(),
)
_PLANNING = (
    *_DUMP_OR_CONTEXT,
    option("--exclude-node exclude_nodes", "NODE", "Leave this node out of the plan.", multiple=True),
    option("--at", "TIME", "Judge at this RFC 3339 time. Default: the dump's.", type=moment),
    option("-o --output", None, "Default: text.", type=click.Choice(["text", "json"]), default="text"),
    language_option(),
    release(),
)
_MOVING = (
    option("--exclude-namespace exclude_namespaces", "NAME", "Move no pod of this namespace.", multiple=True),
    option("--exclude-label exclude_labels", "SELECTOR", "Move no pod with these labels.", multiple=True),
    option("--max-moves", "N", "Move at most so many pods.", type=lambda n: number(n, 0, 10**6)),
    option("--allow-local-data", None, "Also move pods with emptyDir or hostPath volumes.", is_flag=True),
    *_PLANNING,
)
_NODES = option("-l --selector", "SELECTOR", "The labels of the nodes.", required=True)
_command(
    "start",
    "plan:start",
    "Find the fewest moves that start a pod, gang, Reservation or manifest.",
    option("--pod", "NAMESPACE/NAME", "A pending pod, with its gang."),
    option("--gang", "NAMESPACE/NAME", "A waiting gang."),
    option("--reservation", "NAME", "A pending Reservation."),
    option("--try manifest_path", "FILE", "A manifest that is yet to be applied. - is standard input.", type=_PATH),
    *_MOVING,
    of=plan,
)
_command("remove", "plan:remove", "Empty as many of the selected nodes as can be.", _NODES, *_MOVING, of=plan)
_command("add", "plan:add", "Find the fewest copies of nodes that place what is pending.", _NODES, *_PLANNING, of=plan)
_command(
    "export",
    "export:run",
    "Write what koordweb needs of a cluster to one file, without its secrets.",
    kubeconfig(),
    option("--context", "NAME", "Default: the current one."),
    option("-o --output", "FILE", "Gzipped if it ends in .gz. - is standard output.", type=_PATH, required=True),
)
_command(
    "login-link",
    "accounts:login_link",
    "Print a new one-time sign-in link.",
    option("--url", "URL", "The console's address. Default: where it last served."),
    DATA,
)
_command(
    "create",
    "tokens:run_create",
    "Print a new API token. NAME says what it is for.",
    click.Argument(["name"]),
    option("--role", None, "What it may do.", type=click.Choice(["viewer", "editor", "admin"]), required=True),
    option("--cluster", "NAME", "Limit it to this cluster. Default: every cluster.", default=""),
    option("--namespace", "NAME", "Limit a viewer to this namespace. Repeat it for several.", multiple=True),
    option("--days", "N", "Let it expire after this many days. Default: never.", type=lambda n: number(n, 1, 3650)),
    DATA,
    of=token,
)
_command("list", "tokens:run_list", "List the tokens, without their secrets.", DATA, of=token)
_command("revoke", "tokens:run_revoke", "Stop a token, by its id or name.", click.Argument(["token"]), DATA, of=token)
_command("setup", "services:setup", "Migrate the database and register clusters, then exit.", *CLUSTERS, DATA)
_command("web", "services:web", "Run the web server alone.", DATA, *ADDRESS)
_command(
    "worker",
    "services:worker",
    "Run a Celery worker on REDIS_URL: sync follows clusters, and work does the rest.",
    click.Argument(["queue"], type=click.Choice(["sync", "work"])),
    DATA,
)
_command("beat", "services:beat", "Run Celery beat on REDIS_URL.", DATA)
_command("health", "health:run", "Exit with status 1 unless this container's server, worker or beat is well.", *ADDRESS)
_FILE = click.Argument(["file"], type=_PATH)
_command("backup", "backup:run_backup", "Copy the SQLite database to a new FILE; - is standard output.", _FILE, DATA)
_command("restore", "backup:run_restore", "Replace the SQLite database with FILE; - is standard input.", _FILE, DATA)
