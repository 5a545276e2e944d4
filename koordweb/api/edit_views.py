"""What the routes that edit have in common: their query parameters, and how an edit's errors are answered."""

import re
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from rest_framework.exceptions import APIException, ParseError
from rest_framework.response import Response

from koordweb import wording
from koordweb.accounts.access import Access, access_of
from koordweb.api.schema.edits import EditSchema
from koordweb.api.views import ClusterView
from koordweb.edits import errors
from koordweb.edits.apply import EVERY_WARNING, require_editor
from koordweb.edits.reports import Hazard
from koordweb.kube.errors import in_plain_words

T = TypeVar("T")

_ANSWERS: dict[type[errors.EditError], tuple[int, str]] = {
    errors.Refused: (400, "invalid"),
    errors.Unconfirmed: (400, "unconfirmed"),
    errors.NotAllowed: (403, "permission_denied"),
    errors.StaleEdit: (409, "conflict"),
    errors.WrongState: (409, "wrong_state"),
    errors.NotWritten: (502, "cluster_error"),
    errors.Unsettled: (502, "outcome_unknown"),
}


class WriteOptions(msgspec.Struct, forbid_unknown_fields=True):
    """The query parameters of a write. A misspelt `dry_run` must not write, so unknown ones are refused."""

    dry_run: bool = False
    confirm: bool = False
    reason: Annotated[str, msgspec.Meta(max_length=500)] = ""

    @property
    def confirmed(self) -> tuple[str, ...]:
        return EVERY_WARNING if self.confirm else ()


class EditProblem(msgspec.Struct, omit_defaults=True):
    """The usual error, with whichever of these apply."""

    code: str
    detail: str
    fields: dict[str, list[str]] = {}
    warnings: list[Hazard] = []
    current: dict[str, str | None] = {}
    yours: dict[str, str | None] = {}
    change: int | None = None


class PreconditionRequired(APIException):
    status_code = 428
    default_code = "precondition_required"
    default_detail = "Send If-Match with the ETag from a GET of this address, so that no unseen change is overwritten."


class PreconditionFailed(APIException):
    status_code = 412
    default_code = "precondition_failed"


class EditView(ClusterView):
    schema = EditSchema()
    options_type, problem_type = WriteOptions, EditProblem
    body: ClassVar[Any] = None
    response_type: ClassVar[Any] = None
    preview_type: ClassVar[Any] = None
    """What `?dry_run=true` returns instead. Routes that have one take `WriteOptions`."""
    success: ClassVar[int] = 200
    precondition: ClassVar[str] = ""
    """What `If-Match` means here, if anything."""
    precondition_errors: ClassVar[tuple[int, ...]] = ()
    answer_headers: ClassVar[dict[str, str]] = {}
    stale_answer: ClassVar[tuple[int, str]] = _ANSWERS[errors.StaleEdit]

    @property
    def editor(self) -> Access:
        return access_of(self.request.user)

    def write_options(self) -> WriteOptions:
        """Anything but a dry run is refused here to someone who may not write, before its body is read."""
        query = {name: value for name, value in self.request.query_params.items() if name != "lang"}
        results, options = self.results, converted(query, WriteOptions, "query", strict=False)
        if not options.dry_run:
            require_editor(results.cluster, self.editor)
        return options

    def json_object(self) -> dict[str, Any]:
        """An empty body is refused: taken for `{}`, it would remove an annotation."""
        body = self.request.data if self.request.stream else None
        if not isinstance(body, dict):
            raise ParseError("The body must be a JSON object.")
        return body

    def if_match(self) -> frozenset[str] | None:
        """`*` names no version. A weak tag counts, since proxies that compress weaken ETags."""
        tags = frozenset(re.findall(r'[^\s",]+', self.request.headers.get("If-Match", "").replace("W/", "")))
        return tags - {"*"} or None

    def handle_exception(self, error: Exception) -> Response:
        if not isinstance(error, errors.EditError):
            return super().handle_exception(error)
        status, code = self.stale_answer if isinstance(error, errors.StaleEdit) else _ANSWERS[type(error)]
        problem = EditProblem(code, str(error), change=error.change)
        if isinstance(error, errors.Refused):
            problem.fields = {field: [text] for field, text in error.problems.items()}
        elif isinstance(error, errors.Unconfirmed):
            problem.warnings = list(error.hazards)
            problem.detail += " To go ahead all the same, repeat the request with ?confirm=true."
        elif isinstance(error, errors.StaleEdit):
            problem.current, problem.yours = dict(error.current), dict(error.yours)
        return answer(problem, status)


def converted(written: Any, struct: type[T], place: str, strict: bool = True) -> T:
    try:
        return msgspec.convert(written, struct, strict=strict)
    except msgspec.ValidationError as error:
        raise errors.Refused({place: f"{in_plain_words(error)}."}) from error


def answer(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(wording.to_builtins(body), status, headers=headers)
