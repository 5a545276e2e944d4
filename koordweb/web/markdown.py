"""An explanation as the text of a ticket."""

import re
from datetime import datetime

from koordweb.engine.explain.explanations import Blocker, Explanation
from koordweb.kube.messages import Message
from koordweb.kube.text import visible
from koordweb.kube.units import humanize
from koordweb.wording import say

_NODES = 5
_SPECIAL = re.compile(r"([\\`*_\[\]<>|#@~&!])")


def as_markdown(explanation: Explanation, cluster: str, url: str, as_of: datetime | None) -> str:
    name = "/".join(filter(None, (explanation.namespace, explanation.name)))
    lines = [
        f"### {_text(name)} is pending in {_text(cluster)}",
        "",
        f"**{explanation.verdict.capitalize()}.** {_text(explanation.headline)}",
    ]
    for title, message in (
        ("The scheduler would write", explanation.message),
        ("It last wrote", explanation.recorded and explanation.recorded.message),
    ):
        if isinstance(message, str):
            lines += ["", f"{title}:", *_block(message)]
    if explanation.unchecked or explanation.assumptions:
        lines += [
            "",
            *(f"- Not checked: {_text(t)}" for t in explanation.unchecked),
            *(f"- Assumed: {_text(t)}" for t in explanation.assumptions),
        ]
    if explanation.remedies or explanation.suggestions:
        lines += ["", "#### What would fix it"]
    for remedy in explanation.remedies:
        opens = f"Opens {remedy.opens} of {explanation.total_nodes} nodes."
        lines += ["", f"**{_text(remedy.text)}** {opens} {_text(remedy.cost, remedy.note)}"]
        lines += _block("\n".join(remedy.commands), "sh") if remedy.commands else []
    lines += (line for text in explanation.suggestions for line in ("", _text(text)))
    if explanation.remedies_stopped_early:
        lines += ["", "The search for remedies ran out of time, so there may be more."]
    if nearest := [node for node in explanation.nodes if node.blockers][:_NODES]:
        lines += ["", "| Nearest nodes | Blockers |", "|---|---|"]
        lines += (f"| {_text(n.name)} | {_text('; '.join(map(blocker_text, n.blockers)))} |" for n in nearest)
        if more := explanation.total_nodes - len(nearest):
            lines += ["", f"And {more} more node{'s' * (more > 1)}, in <{url}?csv=nodes>."]
    return "\n".join([*lines, "", f"From <{url}>" + (f", as of {as_of:%Y-%m-%d %H:%M:%S} UTC." if as_of else ".")])


def blocker_text(blocker: Blocker) -> str:
    return say(blocker.reason) + "".join(f" (short {humanize(a.resource, a.short)})" for a in blocker.amounts)


def _text(*parts: Message | str | None) -> str:
    text = " ".join(say(part) for part in parts if part)
    return _SPECIAL.sub(r"\\\1", " ".join(visible(text).split()))


def _block(text: str, language: str = "") -> list[str]:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return [fence + language, visible(text), fence]
