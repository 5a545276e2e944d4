"""The lists of namespaces to which a role or a token is limited. The settings import this, so it uses no models."""

import re

from koordweb.language import gettext as _

NAME = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\Z"
MOST = 200


def namespaces_in(text: str) -> list[str]:
    """Names that are separated by commas or spaces. Raises `ValueError`, whose text is fit to show."""
    names = sorted(set(text.replace(",", " ").split()))
    if text.strip() and not names:
        raise ValueError(_("Give a namespace's name, or leave this out for every namespace."))
    if odd := [name for name in names if not re.match(NAME, name)]:
        raise ValueError(
            _("{odd!r} is no namespace's name. Write whole names in lower case, without patterns.").format(
                odd=odd[0][:80]
            )
        )
    if len(names) > MOST:
        raise ValueError(
            _("A role can be limited to {most} namespaces at most. Give it the whole cluster.").format(most=MOST)
        )
    return names
