"""Finding a kubeconfig and its contexts, without the cost of importing the Kubernetes client."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import yaml

from koordweb.kube.errors import in_plain_words
from koordweb.sources.base import SourceError


class _Details(msgspec.Struct):
    namespace: str | None = None


class _Context(msgspec.Struct):
    name: str
    context: _Details | None = None


class _File(msgspec.Struct, rename="kebab"):
    contexts: list[_Context] | None = None
    current_context: str | None = None


@dataclass(frozen=True)
class Kubeconfig:
    location: str
    """One or more absolute paths, joined as in $KUBECONFIG."""
    contexts: list[str]
    current: str
    namespaces: dict[str, str]
    """By context, for those that name one."""

    def chosen(self, asked: Sequence[str]) -> list[str]:
        """The contexts that were asked for, or else the current one."""
        offered = f"Its contexts are: {', '.join(self.contexts) or 'none'}."
        if not asked and not self.current:
            raise SourceError(f"{self.location} has no current context. Choose one with --context. {offered}")
        contexts = list(dict.fromkeys(asked or [self.current]))
        for context in contexts:
            if context not in self.contexts:
                raise SourceError(f"{self.location} has no context {context}. {offered}")
        return contexts


def find_kubeconfig(given: Path | None) -> Kubeconfig | None:
    """None when no file was named and the usual places hold no context."""
    usual = (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    paths = [given] if given else [path for name in usual if name and (path := Path(name).expanduser()).is_file()]
    files = [_read(path) for path in paths]
    contexts = [context.name for file in files for context in file.contexts or ()]
    if not contexts and not given:
        return None
    current = next((file.current_context for file in files if file.current_context), "")
    # Of two contexts with one name, kubectl takes the first.
    details = {own.name: own.context for file in reversed(files) for own in file.contexts or ()}
    namespaces = {name: own.namespace for name, own in details.items() if own and own.namespace}
    return Kubeconfig(os.pathsep.join(str(path.absolute()) for path in paths), contexts, current, namespaces)


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(yaml.safe_load(path.read_bytes()) or {}, _File)
    except OSError as error:
        raise SourceError(f"The kubeconfig {path} cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise SourceError(f"{path} is not a kubeconfig: {without_content(error)}.") from error


def without_content(error: Exception) -> str:
    """A YAML error quotes the line at fault, which may hold a credential."""
    if isinstance(error, yaml.MarkedYAMLError):
        return f"invalid YAML at line {error.problem_mark.line + 1 if error.problem_mark else '?'}"
    return in_plain_words(error)
