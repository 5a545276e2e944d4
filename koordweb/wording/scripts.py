"""A recipe's steps as a shell script."""

from collections.abc import Sequence

from koordweb.engine.plans.recipe import RecipeStep
from koordweb.kube.messages import Message
from koordweb.kube.units import printable
from koordweb.wording import say


def script(steps: Sequence[RecipeStep], *remarks: Message | str) -> str | None:
    """None where kubectl has nothing to do."""
    if not any(step.commands for step in steps):
        return None
    lines = ["#!/bin/sh", *(f"# {printable(say(remark))}" for remark in remarks), "set -eu"]
    for number, step in enumerate(steps, 1):
        lines += ["", f"# {number}. {printable(say(step.title))}", *step.commands]
    return "\n".join(lines) + "\n"
