"""Taking an upload in, and taking a dump's cluster away. The slow part of each is left to a job."""

import re
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import IO

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.utils import timezone

from koordweb.accounts.access import Access
from koordweb.accounts.models import Role
from koordweb.inventory.dumps import parts
from koordweb.inventory.dumps.names import NAME_PATTERN, name_after, name_rule
from koordweb.inventory.models import Cluster, DumpImport
from koordweb.jobs.scheduling import request
from koordweb.kube.units import printable
from koordweb.language import gettext, gettext_noop

IMPORT = "koordweb.import"
LONGEST_SILENCE = timedelta(minutes=2)
"""After this, the web process that was storing an upload is taken to have died."""
WHO_MAY_UPLOAD = gettext_noop("Uploading a dump needs the editor or admin role in every cluster.")

State = DumpImport.State


class Refused(Exception):
    """The text is fit to show. `field` is what to change."""

    def __init__(self, field: str, text: str) -> None:
        super().__init__(text)
        self.field = field


class NameTaken(Refused):
    pass


def may_upload(access: Access) -> bool:
    """A role in every cluster, so that the uploader can see the new one."""
    return access.allows(Role.EDITOR)


def require_uploader(access: Access) -> None:
    if not may_upload(access):
        raise PermissionDenied(gettext(WHO_MAY_UPLOAD))


def receive(access: Access, name: str, files: Sequence[tuple[str, IO[bytes]]]) -> Cluster:
    """An empty `name` is taken from the first file's. The files together are one cluster."""
    require_uploader(access)
    if not files:
        raise Refused("file", gettext("No file was sent. Send a dump."))
    names = [printable(file_name)[:255] for file_name, _ in files]
    upload = _reserve(name.strip() or name_after(names[0]), names, access.actor)
    receiving, total = DumpImport.objects.filter(pk=upload.pk, state=State.RECEIVING), 0
    try:
        for position, (_, file) in enumerate(files):
            for number, content in enumerate(iter(partial(file.read, parts.PART_BYTES), b"")):
                total += len(content)
                if not receiving.update(total=total, touched_at=timezone.now()):
                    raise Refused("file", gettext("The cluster was deleted while its dump was arriving."))
                parts.write_part(upload, position, number, content)
        if not total:
            raise Refused("file", gettext("{names} is empty. Export the cluster again.").format(names=names[0]))
    except Exception:
        retire(upload.cluster)
        raise
    with transaction.atomic():
        receiving.update(state=State.WAITING)
        request(IMPORT, upload.pk)
    return Cluster.objects.get(pk=upload.pk)


def _reserve(name: str, files: list[str], actor: str) -> DumpImport:
    if not re.fullmatch(NAME_PATTERN, name):
        rule = name_rule()
        raise Refused(
            "name", gettext("{name!r} cannot be a cluster's name. {rule}").format(name=printable(name[:120]), rule=rule)
        )
    try:
        with transaction.atomic():
            for failed in Cluster.objects.filter(name=name, dump__state=State.FAILED):
                retire(failed)
            cluster = Cluster.objects.create(name=name, origin=Cluster.Origin.DUMP)
            request(IMPORT, cluster.pk, at=timezone.now() + LONGEST_SILENCE)
            return DumpImport.objects.create(
                cluster=cluster, is_upload=True, actor=actor, files=files, key=parts.new_key()
            )
    except IntegrityError as error:
        hidden = Cluster.objects.filter(name=name, active=False).exists()
        if hidden:
            text = gettext(
                "A cluster that an earlier start named, and whose data is kept, is called {name}. Choose another name."
            ).format(name=name)
        else:
            text = gettext("Another cluster is called {name}. Choose another name.").format(name=name)
        raise NameTaken("name", text) from error


def may_delete(access: Access, cluster: Cluster) -> bool:
    return cluster.origin == Cluster.Origin.DUMP and access.allows(Role.ADMIN, cluster.name)


def require_deleter(access: Access, cluster: Cluster) -> None:
    if not access.allows(Role.ADMIN, cluster.name):
        raise PermissionDenied(gettext("Deleting {cluster} needs the admin role.").format(cluster=cluster))
    if cluster.origin != Cluster.Origin.DUMP:
        raise PermissionDenied(
            gettext("{cluster} is not a dump. To stop following it, start koordweb without it.").format(cluster=cluster)
        )


def delete(access: Access, cluster: Cluster) -> None:
    require_deleter(access, cluster)
    retire(cluster)


@transaction.atomic
def retire(cluster: Cluster) -> None:
    """It is gone from every page at once, and its name is free. No other name has an empty segment."""
    Cluster.objects.filter(pk=cluster.pk).update(active=False, name=f"deleted//{cluster.pk}")
    DumpImport.objects.filter(pk=cluster.pk).update(state=State.DELETED, key=b"")
    request(IMPORT, cluster.pk)
