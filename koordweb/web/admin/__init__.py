from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.utils.translation import gettext_lazy

from koordweb.accounts.models import Grant, Token
from koordweb.analysis.models import NodeResult
from koordweb.edits.models import BulkEdit, Change
from koordweb.language import gettext_noop
from koordweb.web.admin.accounts import AccountAdmin, TokenAdmin
from koordweb.web.admin.bulk_edits import BulkEditAdmin
from koordweb.web.admin.changes import ChangeAdmin
from koordweb.web.admin.nodes import NodeAdmin

# The admin heads its pages, columns and filters with these names. Given in the models, each would need a migration.
_NAMES = (
    *(gettext_noop("Accounts"), gettext_noop("Clusters"), gettext_noop("Edits")),
    *(gettext_noop("node"), gettext_noop("nodes"), gettext_noop("token")),
    *(gettext_noop("tokens"), gettext_noop("bulk edit"), gettext_noop("bulk edits")),
    *(gettext_noop("audit log entry"), gettext_noop("audit log entries"), gettext_noop("name")),
    *(gettext_noop("role"), gettext_noop("cluster"), gettext_noop("namespaces")),
    *(gettext_noop("owner"), gettext_noop("created at"), gettext_noop("expires at")),
    *(gettext_noop("started"), gettext_noop("who"), gettext_noop("why")),
    *(gettext_noop("state"), gettext_noop("selector"), gettext_noop("outcome")),
    gettext_noop("origin"),
)
for model in (Grant, Token, NodeResult, Change, BulkEdit):
    options = model._meta
    for named in (options, options.app_config, *options.fields):
        if isinstance(name := named.verbose_name, str) and name in _NAMES:
            named.verbose_name = gettext_lazy(name)
    options.verbose_name_plural = gettext_lazy(str(options.verbose_name_plural))

admin.site.unregister([Group, User])
admin.site.register(User, AccountAdmin)
admin.site.register(Token, TokenAdmin)
admin.site.register(NodeResult, NodeAdmin)
admin.site.register(Change, ChangeAdmin)
admin.site.register(BulkEdit, BulkEditAdmin)
