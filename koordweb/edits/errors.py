"""Why an edit was not made. Every text is fit to show, and only `Unsettled` leaves any doubt."""

from collections.abc import Mapping, Sequence

from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy

from koordweb.edits.reports import Hazard
from koordweb.language import gettext as _
from koordweb.wording import say


class EditError(Exception):
    """One that the audit log records has a lazy text, which is English there and the user's language on the page."""

    change: int | None = None
    """The audit entry that records the attempt, if it got that far."""


class NotAllowed(EditError):
    """The user's role, the cluster's settings or its RBAC forbid the write."""


class Refused(EditError):
    """Koordinator would ignore or misread a value, or the request makes no sense."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(f"{field}: {problem}" for field, problem in problems.items()))
        self.problems = problems


class Unconfirmed(EditError):
    def __init__(self, hazards: Sequence[Hazard]) -> None:
        more = [_("And {count} more.").format(count=len(hazards) - 10)] if len(hazards) > 10 else []
        super().__init__(" ".join([_("Nothing was written."), *(say(hazard.detail) for hazard in hazards[:10]), *more]))
        self.hazards = hazards


class StaleEdit(EditError):
    def __init__(self, node: str, current: Mapping[str, str | None], yours: Mapping[str, str | None]) -> None:
        text = gettext_lazy("Someone else has changed the annotations of {node} meanwhile. Nothing was written.")
        super().__init__(format_lazy(text, node=node))
        self.current, self.yours = current, yours


class WrongState(EditError):
    """The change or bulk edit cannot be undone or cancelled as it stands."""


class NotWritten(EditError):
    """The API server could not be reached, or turned the patch down."""


class Unsettled(EditError):
    """The patch was sent and no answer came."""
