"""Each row is a method, a path, its outcomes and perhaps a function that gives the request's body and headers.

The outcomes are for four callers: anonymous, a viewer of `demo`, an editor of `demo`, and an admin of another cluster.
The names in braces are those of `Furnished`.
"""

from koordweb.edits.apply import EVERY_WARNING

SIGN_IN = "is sent to sign in"

OPEN = (200, 200, 200, 200)
SIGNED_IN = (SIGN_IN, 200, 200, 200)
REDIRECTS = (SIGN_IN, 302, 302, 302)
IN_CLUSTER = (SIGN_IN, 200, 200, 404)
FORBIDDEN = (SIGN_IN, 403, 403, 403)
NOT_FOUND = (SIGN_IN, 404, 404, 404)
API_SIGNED_IN = (401, 200, 200, 200)
API_IN_CLUSTER = (401, 200, 200, 404)
API_EDITORS = (401, 403, 200, 404)
API_STARTS = (401, 403, 202, 404)

PAGES, API, NODES = "/clusters/demo", "/api/v1/clusters/demo", "/admin/analysis/noderesult"
CHANGES, BULK = "/admin/edits/change", "/admin/edits/bulkedit"


def form(**fields):
    return lambda cluster: {"data": fields}


def example(operation, **query):
    """The request that the schema's tests begin with."""

    def options(cluster):
        given = cluster.example({"operationId": operation})
        sent = {"data": given.get("body", ""), "headers": given.get("headers"), "content_type": "application/json"}
        return sent | {"query_params": query or given.get("query")}

    return options


BULK_FORM = form(
    apply_policy="Default",
    system_qos_exclusive="on",
    selector="kubernetes.io/hostname",
    reserved_memory="1Gi",
    wave_size=5,
    pause_seconds=0,
)

ROUTES = [
    # Signing in. OpenID Connect is not configured here.
    *((method, "/sign-in/", OPEN) for method in ("GET", "POST", "PUT")),
    ("GET", "/sign-in/a-wrong-link/", REDIRECTS),
    ("POST", "/sign-out/", (SIGN_IN,) * 4),
    ("GET", "/oidc/start/", (404,) * 4),
    ("GET", "/oidc/callback/", (404,) * 4),
    ("POST", "/language/", (302, 302, 302, 302), form(language="en")),
    ("GET", "/tokens/", SIGNED_IN),
    ("POST", "/tokens/", (SIGN_IN, 400, 200, 400), form(name="ci", role="editor", cluster="demo")),
    ("POST", "/tokens/{token}/revoke/", NOT_FOUND),
    # Pages
    ("GET", "/", REDIRECTS),
    ("GET", PAGES + "/", IN_CLUSTER),
    ("GET", PAGES + "/nodes/", IN_CLUSTER),
    ("GET", PAGES + "/nodes/{nodes}/", IN_CLUSTER),
    ("GET", PAGES + "/reservations/", IN_CLUSTER),
    ("GET", PAGES + "/reservations/{reservation}/", IN_CLUSTER),
    ("GET", PAGES + "/why-not/", IN_CLUSTER),
    ("GET", PAGES + "/what-if/", IN_CLUSTER),
    ("POST", PAGES + "/what-if/", IN_CLUSTER, form(koordinator="v1.7")),
    ("GET", PAGES + "/batch/", IN_CLUSTER),
    ("GET", PAGES + "/quotas/", IN_CLUSTER),
    ("GET", PAGES + "/namespaces/", IN_CLUSTER),
    ("GET", PAGES + "/namespaces/{namespace}/", IN_CLUSTER),
    ("GET", PAGES + "/gpus/", IN_CLUSTER),
    ("GET", PAGES + "/gangs/", IN_CLUSTER),
    ("GET", PAGES + "/findings/", IN_CLUSTER),
    ("GET", PAGES + "/history/", IN_CLUSTER),
    ("GET", PAGES + "/search/?q=a", IN_CLUSTER),
    ("GET", PAGES + "/pending/", IN_CLUSTER),
    ("GET", PAGES + "/pods/{namespace}/{pods}/", IN_CLUSTER),
    # Plans. A viewer may ask for one, but not stop or delete another's.
    ("GET", PAGES + "/plans/", IN_CLUSTER),
    ("GET", PAGES + "/plans/start/", IN_CLUSTER),
    ("POST", PAGES + "/plans/add/", (SIGN_IN, 302, 302, 404), form(selector="kubernetes.io/hostname")),
    ("GET", PAGES + "/plans/{plans}/", IN_CLUSTER),
    ("POST", PAGES + "/plans/{plans}/", (SIGN_IN, 403, 302, 404), form(action="delete")),
    ("GET", API + "/plans/", API_IN_CLUSTER),
    ("POST", API + "/plans/", (401, 202, 202, 404), example("post_plans")),
    ("GET", API + "/plans/{plans}/", API_IN_CLUSTER),
    ("DELETE", API + "/plans/{plans}/", (401, 403, 204, 404)),
    ("POST", API + "/plans/{plans}/cancel/", API_EDITORS),
    ("POST", API + "/plans/{plans}/follow/", API_IN_CLUSTER),
    ("POST", API + "/plans/{plans}/again/", (401, 202, 202, 404)),
    ("GET", "/api/v1/clusters/other/plans/{plans}/", (401, 404, 404, 404)),
    # Dumps. None of these callers has a role in every cluster, or in the dump.
    ("GET", "/dumps/", SIGNED_IN),
    ("POST", "/dumps/", FORBIDDEN),
    ("GET", "/clusters/dump/dump/", NOT_FOUND),
    ("GET", "/dumps/dump/delete/", NOT_FOUND),
    ("POST", "/dumps/dump/delete/", NOT_FOUND),
    ("POST", "/dumps/demo/delete/", (SIGN_IN, 403, 403, 404)),
    ("POST", "/api/v1/clusters/", (401, 403, 403, 403)),
    ("GET", "/api/v1/clusters/dump/dump/", (401, 404, 404, 404)),
    ("DELETE", "/api/v1/clusters/dump/", (401, 404, 404, 404)),
    ("DELETE", API + "/", (401, 403, 403, 404)),
    # The API
    ("GET", "/api/v1/", API_SIGNED_IN),
    ("GET", "/api/v1/schema/", API_SIGNED_IN),
    ("GET", "/api/v1/docs/", SIGNED_IN),
    ("GET", "/api/v1/no-such-route/", (401, 404, 404, 404)),
    ("GET", "/api/v1/clusters/", API_SIGNED_IN),
    ("GET", API + "/", API_IN_CLUSTER),
    ("GET", API + "/nodes/", API_IN_CLUSTER),
    ("GET", API + "/nodes/{nodes}/", API_IN_CLUSTER),
    ("GET", API + "/reservations/", API_IN_CLUSTER),
    ("GET", API + "/reservations/{reservation}/", API_IN_CLUSTER),
    ("GET", API + "/reservations/{reservation}/pending/", API_IN_CLUSTER),
    ("GET", API + "/reservations/{reservations}/explanation/", API_IN_CLUSTER),
    ("GET", API + "/pods/", API_IN_CLUSTER),
    ("GET", API + "/pods/{namespace}/{pods}/", API_IN_CLUSTER),
    ("GET", API + "/pods/{namespace}/{pods}/explanation/", API_IN_CLUSTER),
    ("GET", API + "/pods/{namespace}/{pods}/choice/", API_IN_CLUSTER),
    ("GET", API + "/pods/{namespace}/{pods}/reservations/{reservation}/", API_IN_CLUSTER),
    ("GET", API + "/pending/", API_IN_CLUSTER),
    ("GET", API + "/pending/groups/", API_IN_CLUSTER),
    ("GET", API + "/findings/", API_IN_CLUSTER),
    ("GET", API + "/quotas/", API_IN_CLUSTER),
    ("GET", API + "/namespaces/", API_IN_CLUSTER),
    ("GET", API + "/namespaces/{namespace}/", API_IN_CLUSTER),
    ("GET", API + "/namespaces/{namespace}/workloads/", API_IN_CLUSTER),
    ("GET", API + "/pools/", API_IN_CLUSTER),
    ("GET", API + "/pods/{namespace}/{pods}/eviction/", API_IN_CLUSTER),
    ("GET", API + "/gpus/", API_IN_CLUSTER),
    ("GET", API + "/gpus/nodes/", API_IN_CLUSTER),
    ("GET", API + "/gangs/", API_IN_CLUSTER),
    ("GET", API + "/history/", API_IN_CLUSTER),
    ("GET", API + "/history/pods/", API_IN_CLUSTER),
    ("GET", API + "/history/nodes/{nodes}/", API_IN_CLUSTER),
    ("GET", API + "/totals/?by=zone", API_IN_CLUSTER),
    ("GET", API + "/search/?q=a", API_IN_CLUSTER),
    ("POST", API + "/simulate/", API_IN_CLUSTER, example("post_simulate")),
    # Edits through the API. A viewer may preview.
    ("GET", API + "/nodes/{nodes}/reservation/", API_IN_CLUSTER),
    ("PUT", API + "/nodes/{nodes}/reservation/", API_EDITORS, example("put_node_reservation")),
    ("PUT", API + "/nodes/{nodes}/reservation/", API_IN_CLUSTER, example("put_node_reservation", dry_run="true")),
    ("DELETE", API + "/nodes/{nodes}/reservation/", API_EDITORS, example("delete_node_reservation")),
    ("GET", API + "/nodes/{nodes}/system-qos/", API_IN_CLUSTER),
    ("PUT", API + "/nodes/{nodes}/system-qos/", API_EDITORS, example("put_node_system_qos")),
    ("DELETE", API + "/nodes/{nodes}/system-qos/", API_EDITORS, example("delete_node_system_qos")),
    ("GET", API + "/changes/", API_IN_CLUSTER),
    ("GET", API + "/changes/{changes}/", API_IN_CLUSTER),
    ("POST", API + "/changes/{changes}/undo/", API_EDITORS, example("post_change_undo")),
    ("GET", API + "/bulk-edits/", API_IN_CLUSTER),
    ("POST", API + "/bulk-edits/", API_STARTS, example("post_bulk_edits")),
    ("GET", API + "/bulk-edits/{bulk-edits}/", API_IN_CLUSTER),
    ("POST", API + "/bulk-edits/{running}/cancel/", API_EDITORS),
    ("POST", API + "/bulk-edits/{bulk-edits}/undo/", API_STARTS, example("post_bulk_edit_undo")),
    # The stranger's own cluster is no way to the records of this one.
    ("GET", "/api/v1/clusters/other/changes/{changes}/", (401, 404, 404, 404)),
    ("POST", "/api/v1/clusters/other/bulk-edits/{running}/cancel/", (401, 404, 404, 404)),
    # The admin's own pages
    ("GET", "/admin/", SIGNED_IN),
    ("GET", "/admin/analysis/", SIGNED_IN),
    ("GET", "/admin/auth/", NOT_FOUND),
    ("GET", "/admin/login/", (SIGN_IN,) * 4),
    ("POST", "/admin/logout/", (SIGN_IN,) * 4),
    ("GET", "/admin/password_change/", SIGNED_IN),
    ("GET", "/admin/password_change/done/", SIGNED_IN),
    ("GET", "/admin/jsi18n/", SIGNED_IN),
    ("GET", "/admin/autocomplete/?app_label=accounts&model_name=token&field_name=owner", FORBIDDEN),
    ("GET", "/admin/r/1/1/", NOT_FOUND),
    ("GET", "/admin/no-such-page/", NOT_FOUND),
    # Users and tokens, which are for admins of every cluster
    ("GET", "/admin/auth/user/", FORBIDDEN),
    ("POST", "/admin/auth/user/add/", FORBIDDEN),
    ("GET", "/admin/auth/user/{user}/", REDIRECTS),
    ("GET", "/admin/auth/user/{user}/change/", FORBIDDEN),
    ("POST", "/admin/auth/user/{user}/change/", FORBIDDEN),
    ("POST", "/admin/auth/user/{user}/password/", FORBIDDEN),
    ("GET", "/admin/auth/user/{user}/history/", FORBIDDEN),
    ("POST", "/admin/auth/user/{user}/delete/", FORBIDDEN),
    ("GET", "/admin/accounts/token/", FORBIDDEN),
    ("POST", "/admin/accounts/token/add/", FORBIDDEN),
    ("GET", "/admin/accounts/token/{token}/", REDIRECTS),
    ("GET", "/admin/accounts/token/{token}/change/", FORBIDDEN),
    ("GET", "/admin/accounts/token/{token}/history/", FORBIDDEN),
    ("POST", "/admin/accounts/token/{token}/delete/", FORBIDDEN),
    # Nodes in the admin
    ("GET", NODES + "/", SIGNED_IN),
    ("POST", NODES + "/add/", FORBIDDEN),
    ("GET", NODES + "/{node_id}/", REDIRECTS),
    ("GET", NODES + "/{node_id}/change/", IN_CLUSTER),
    ("GET", NODES + "/{node_id}/history/", (SIGN_IN, 302, 302, 404)),
    ("POST", NODES + "/{node_id}/change/", (SIGN_IN, 403, 200, 404), form(reserved_cpus="0-1")),
    ("POST", NODES + "/{node_id}/delete/", FORBIDDEN),
    # The audit log and bulk edits in the admin
    ("GET", CHANGES + "/", SIGNED_IN),
    ("POST", CHANGES + "/add/", FORBIDDEN),
    ("GET", CHANGES + "/{changes}/", REDIRECTS),
    ("GET", CHANGES + "/{changes}/change/", IN_CLUSTER),
    ("POST", CHANGES + "/{changes}/change/", (SIGN_IN, 403, 302, 404), form(reason="undo", confirm=EVERY_WARNING)),
    ("GET", CHANGES + "/{changes}/history/", (SIGN_IN, 200, 200, 302)),
    ("POST", CHANGES + "/{changes}/delete/", FORBIDDEN),
    ("GET", BULK + "/", SIGNED_IN),
    ("GET", BULK + "/add/?cluster=demo", IN_CLUSTER),
    ("POST", BULK + "/add/?cluster=demo", (SIGN_IN, 403, 200, 404), BULK_FORM),
    ("GET", BULK + "/{running}/", REDIRECTS),
    ("GET", BULK + "/{running}/change/", IN_CLUSTER),
    ("POST", BULK + "/{running}/change/", (SIGN_IN, 403, 302, 404), form(_cancel="")),
    ("GET", BULK + "/{running}/history/", (SIGN_IN, 200, 200, 302)),
    ("POST", BULK + "/{running}/delete/", FORBIDDEN),
]
