"""An explanation as the text of a ticket."""

import re
from datetime import datetime

from koordweb.engine.explain.explanations import Blocker, Explanation, NodeVerdict
from koordweb.kube.messages import Message
from koordweb.kube.text import visible
from koordweb.kube.units import humanize
from koordweb.language import gettext as _
from koordweb.language import ngettext
from koordweb.wording import digest, say

_GROUPS = 3
_SPECIAL = re.compile(r"([\\`*_\[\]<>|#@~&!])")


def as_markdown(explanation: Explanation, cluster: str, url: str | None, as_of: datetime | None) -> str:
    """`url` is that of its page, if it has one."""
    name = "/".join(filter(None, (explanation.namespace, explanation.name)))
    lines = [
        "### " + _("{name} is pending in {cluster}").format(name=escaped(name), cluster=escaped(cluster)),
        "",
        _("**{verdict}.** {headline}").format(
            verdict=_(explanation.verdict).capitalize(), headline=escaped(explanation.headline)
        ),
    ]
    lines += ["", escaped(*explanation.choice.summary)] if explanation.choice else []
    groups = digest.node_groups(explanation)
    for blocker in explanation.rejections[1:]:
        lines += ["", _("This would stop it next: {blocker}").format(blocker=escaped(blocker_text(blocker)))]
    if not groups and (sentence := digest.about_nodes(explanation)):
        lines += ["", sentence]
    if explanation.unchecked or explanation.assumptions:
        lines += [
            "",
            *("- " + _("Not checked: {text}").format(text=escaped(text)) for text in explanation.unchecked),
            *("- " + _("Assumed: {text}").format(text=escaped(text)) for text in explanation.assumptions),
        ]
    if (plan := digest.plan_command(explanation, digest.SOME_DUMP)) or explanation.remedies or explanation.suggestions:
        lines += ["", "#### " + _("What would fix it")]
    lines += ["", escaped(Message("why.plan")), *_block(plan, "sh")] if plan else []
    for remedy in explanation.remedies:
        opens = _("It then fits on {opens:,} of {total_nodes:,} nodes.").format(
            opens=remedy.opens, total_nodes=explanation.total_nodes
        )
        lines += ["", f"**{escaped(remedy.text)}** {opens} {escaped(remedy.cost, remedy.note)}"]
        lines += _block("\n".join(remedy.commands), "sh") if remedy.commands else []
    lines += (line for text in explanation.suggestions for line in ("", escaped(text)))
    if explanation.remedies_stopped_early:
        lines += ["", _("The search for remedies ran out of time, so there may be more.")]
    if explanation.quota and digest.is_held_by_quota(explanation):
        lines += ["", _("| Quota | Resource | Used | Runtime | Min | Max |"), "|---|---|---|---|---|---|"]
        lines += (
            _row(level.name, name, *(humanize(name, n) for n in (line.used, line.runtime, line.min, line.max)))
            for level in explanation.quota.levels
            for name, line in level.resources.items()
        )
    if shown := groups[:_GROUPS]:
        lines += ["", _("| Nodes | The nearest | What is in its way |"), "|---|---|---|"]
        lines += (_row(f"{group.count:,}", group.nearest.name, in_the_way(group.nearest)) for group in shown)
        if more := explanation.total_nodes - sum(group.count for group in shown):
            if url:
                text = ngettext("And {count:,} more node, in <{url}>.", "And {count:,} more nodes, in <{url}>.", more)
            else:
                text = ngettext("And {count:,} more node.", "And {count:,} more nodes.", more)
            lines += ["", text.format(count=more, url=f"{url}?csv=nodes")]
    if message := digest.unrecorded_message(explanation):
        lines += [
            "",
            _("The scheduler would write now:") if explanation.message else _("The scheduler's reason:"),
            *_block(message),
        ]
    if explanation.recorded:
        lines += ["", _("The scheduler last wrote:"), *_block(explanation.recorded.message)]
    origin = f"<{url}>" if url else "`koordweb why`"
    return "\n".join(
        [
            *lines,
            "",
            _("From {origin}, as of {as_of:%Y-%m-%d %H:%M:%S} UTC.").format(origin=origin, as_of=as_of)
            if as_of
            else _("From {origin}.").format(origin=origin),
        ]
    )


def blocker_text(blocker: Blocker) -> str:
    return say(blocker.reason) + "".join(
        _(" (short {short})").format(short=humanize(a.resource, a.short)) for a in blocker.amounts
    )


def in_the_way(node: NodeVerdict) -> str:
    return _("; ").join(map(blocker_text, digest.distinct_blockers(node))) or (
        _("Nothing") if node.fits else _("Unknown")
    )


def _row(*cells: str) -> str:
    return f"| {' | '.join(map(escaped, cells))} |"


def escaped(*parts: Message | str | None) -> str:
    text = " ".join(say(part) for part in parts if part)
    return _SPECIAL.sub(r"\\\1", " ".join(visible(text).split()))


def _block(text: str, language: str = "") -> list[str]:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return [fence + language, visible(text), fence]
