"""Describing the routes that edit: their previews, preconditions and further errors."""

from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse

from koordweb.api.errors import MEANINGS
from koordweb.api.schema.components import typed
from koordweb.api.schema.operations import StructSchema

_OPTIONS = {
    "dry_run": "Answer with the preview, and write nothing. A viewer may.",
    "confirm": "Accept the preview's warnings.",
    "reason": "Why, for the audit log.",
}
_FURTHER_ERRORS = {
    412: "`If-Match` is stale. Nothing was written.",
    428: "`If-Match` is missing.",
    502: "The cluster's API server failed. With the code `outcome_unknown`, the write may have been made.",
}


class EditSchema(StructSchema):
    def get_override_parameters(self) -> list[Any]:
        view: Any = self.view
        parameters = super().get_override_parameters()
        if self.method != "GET" and view.preview_type:
            parameters += [
                OpenApiParameter(field.name, typed(field.type), description=_OPTIONS[field.name])
                for field in msgspec.structs.fields(view.options_type)
            ]
            if view.precondition:
                parameters.append(OpenApiParameter("If-Match", str, "header", description=view.precondition))
        if not self._is_list_view():
            parameters += [
                OpenApiParameter(name, str, "header", description=meaning, response=list({200, view.success}))
                for name, meaning in view.answer_headers.items()
            ]
        return parameters

    def get_response_serializers(self) -> Any:
        view: Any = self.view
        if self._is_list_view():
            return {200: OpenApiResponse(typed(getattr(view, "item_type", view.response_type)), "A page.")}
        answers = super().get_response_serializers()
        if self.method == "GET":
            return answers | self._problems(502)
        if view.success != 200:
            answers = {
                200: OpenApiResponse(typed(view.preview_type), "The preview, for a dry run."),
                view.success: OpenApiResponse(typed(view.response_type), "It has been started."),
            }
        elif view.preview_type:
            answers = {200: OpenApiResponse(typed(view.response_type | view.preview_type), "The result, or a preview.")}
        return answers | self._problems(400, 403, 409, 502, *view.precondition_errors)

    def _problems(self, *statuses: int) -> dict[int, OpenApiResponse]:
        view: Any = self.view
        meanings = MEANINGS | _FURTHER_ERRORS
        return {status: OpenApiResponse(typed(view.problem_type), meanings[status]) for status in statuses}
