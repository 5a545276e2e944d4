from django.urls import path, re_path

from koordweb.api import console, edits, namespaces, plans, views
from koordweb.api.schema import views as schema
from koordweb.inventory.routing import under_cluster

app_name = "api"

_in_cluster = [
    path("", views.ClusterDetail.as_view(), name="cluster"),
    path("dump/", views.DumpDetail.as_view(), name="dump"),
    path("nodes/", views.NodeList.as_view(), name="nodes"),
    path("nodes/<name:name>/", views.NodeDetail.as_view(), name="node"),
    path("reservations/", views.ReservationList.as_view(), name="reservations"),
    path("reservations/<name:name>/", views.ReservationDetail.as_view(), name="reservation"),
    path("reservations/<name:name>/explanation/", views.ExplanationDetail.as_view(), name="reservation-explanation"),
    path("pods/", views.PodList.as_view(), name="pods"),
    path("pods/<name:namespace>/<name:name>/", views.PodDetail.as_view(), name="pod"),
    path("pods/<name:namespace>/<name:name>/explanation/", views.ExplanationDetail.as_view(), name="pod-explanation"),
    path("pods/<name:namespace>/<name:name>/choice/", views.ChoiceDetail.as_view(), name="pod-choice"),
    path(
        "pods/<name:namespace>/<name:name>/reservations/<name:reservation>/", views.MatchDetail.as_view(), name="match"
    ),
    path("simulate/", views.Simulate.as_view(), name="simulate"),
    path("pending/", views.PendingList.as_view(), name="pending"),
    path("findings/", console.FindingList.as_view(), name="findings"),
    path("gpus/", console.GpuDetail.as_view(), name="gpus"),
    path("gpus/nodes/", console.CardList.as_view(), name="gpu-nodes"),
    path("quotas/", console.QuotaList.as_view(), name="quotas"),
    path("gangs/", console.GangList.as_view(), name="gangs"),
    path("history/", console.SampleList.as_view(), name="history"),
    path("history/pods/", console.PastWaitList.as_view(), name="past-waits"),
    path("history/nodes/<name:name>/", console.BatchChangeList.as_view(), name="batch-changes"),
    path("pending/groups/", console.PendingGroupList.as_view(), name="pending-groups"),
    path("totals/", console.GroupList.as_view(), name="totals"),
    path("search/", console.HitList.as_view(), name="search"),
    path("reservations/<name:name>/pending/", console.OwnerList.as_view(), name="pending-owners"),
    *edits.in_cluster,
    *namespaces.in_cluster,
    *plans.in_cluster,
]

urlpatterns = [
    path("", views.Root.as_view(), name="root"),
    path("schema/", schema.Schema.as_view(), name="schema"),
    path("docs/", schema.browse, name="docs"),
    path("clusters/", views.ClusterList.as_view(), name="clusters"),
    *under_cluster(_in_cluster),
    re_path(r"^.+/$", views.NoSuchRoute.as_view(), name="no-such-route"),
]
