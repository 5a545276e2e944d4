from django.contrib import admin
from django.contrib.auth.models import Group, User

from koordweb.accounts.models import Token
from koordweb.analysis.models import NodeResult
from koordweb.edits.models import BulkEdit, Change
from koordweb.web.admin.accounts import AccountAdmin, TokenAdmin
from koordweb.web.admin.bulk_edits import BulkEditAdmin
from koordweb.web.admin.changes import ChangeAdmin
from koordweb.web.admin.nodes import NodeAdmin

admin.site.unregister([Group, User])
admin.site.register(User, AccountAdmin)
admin.site.register(Token, TokenAdmin)
admin.site.register(NodeResult, NodeAdmin)
admin.site.register(Change, ChangeAdmin)
admin.site.register(BulkEdit, BulkEditAdmin)
