"""Uploading a dump, and what its import left out."""

from collections.abc import Mapping
from typing import IO, Any

from django.http import QueryDict
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from koordweb.accounts.access import access_of
from koordweb.inventory.dumps import uploads
from koordweb.inventory.dumps.names import name_rule
from koordweb.inventory.models import Cluster

_FILE = {"type": "string", "format": "binary"}
UPLOAD_BODY = {
    "multipart/form-data": {
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": f"Default: after the first file. {name_rule()}"},
            "file": _FILE | {"description": "The dump. Several files make one cluster."},
        },
        "required": ["file"],
    },
    "application/octet-stream": _FILE,
}


class WholeBody(BaseParser):
    """The body is the dump, whatever it is called: curl's `--data-binary` calls it a form."""

    media_type = "*/*"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        return {"body": stream}


class NameTaken(APIException):
    status_code = 409
    default_code = "name_taken"


def receive_upload(request: Request) -> Cluster:
    access = access_of(request.user)
    uploads.require_uploader(access)
    name, sent = request.query_params.get("name", ""), request.data
    if isinstance(sent, QueryDict):
        files = [(file.name, file) for _, group in request.FILES.lists() for file in group]
        name = request.POST.get("name") or name
    else:
        files = [(name or "the upload", sent["body"])] if sent else []
        if files and not name:
            raise ValidationError({"name": ["A dump that is sent as the whole body needs `?name=`."]})
    try:
        return uploads.receive(access, name, files)
    except uploads.NameTaken as error:
        raise NameTaken(str(error)) from error
    except uploads.Refused as error:
        raise ValidationError({error.field: [str(error)]}) from error
