"""kubectl command lines, quoted for a POSIX shell.

An object is always written `kind/name`, and an option `--name=value`, so that no name can pass for an option.
Characters that a terminal would obey or hide, such as escapes and bidirectional controls, are always spelled out.
"""

import json
import shlex
from typing import Any

from koordweb.kube.changes import Change
from koordweb.kube.gojson import compact
from koordweb.kube.kinds import KINDS


def command(*words: str) -> str:
    return " ".join(("kubectl", *map(quote, words)))


def quote(word: str) -> str:
    """One shell word. `printf` spells out what cannot be shown, since dash does not know `$'…'`."""
    if word.isprintable():
        return shlex.quote(word)
    body = word.rstrip("\n")  # Command substitution drops the line breaks at its end.
    spelled = "".join(
        char
        if char.isprintable() and char not in "\\%'!"
        else "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogatepass"))
        for char in body
    )
    return f"\"$(printf -- '{spelled}')\"" + (shlex.quote(word[len(body) :]) if body != word else "")


def patch(kind: str, namespace: str, name: str, body: Any) -> str:
    """A list is a JSON Patch, and anything else a strategic merge patch."""
    form = "json" if isinstance(body, list) else "strategic"
    text = "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in compact(body))
    return command("patch", *_address(kind, namespace, name), f"--type={form}", f"--patch={text}")


def json_patch(change: Change) -> str:
    return patch(change.kind, change.namespace, change.name, change.patch)


def delete(kind: str, namespace: str, name: str) -> str:
    return command("delete", *_address(kind, namespace, name))


def _address(kind: str, namespace: str, name: str) -> list[str]:
    # Other projects have Reservations, PodGroups and ElasticQuotas too.
    is_custom = kind in KINDS and "." in KINDS[kind].group
    resource = f"{KINDS[kind].plural}.{KINDS[kind].group}" if is_custom else kind.lower()
    return [f"{resource}/{name}", *([f"--namespace={namespace}"] if namespace else [])]
