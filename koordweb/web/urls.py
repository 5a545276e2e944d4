from django.contrib.auth import views as auth
from django.contrib.auth.decorators import login_not_required
from django.urls import path

from koordweb.inventory.routing import under_cluster
from koordweb.web.submissions import only_reads
from koordweb.web.views import (
    dumps,
    gpus,
    history,
    lists,
    namespaces,
    nodes,
    overview,
    pending,
    plans,
    reservations,
    sign_in,
    whatif,
)

_in_cluster = [
    path("", overview.Overview.as_view(), name="overview"),
    path("nodes/", nodes.NodeList.as_view(), name="nodes"),
    path("nodes/<name:name>/", nodes.NodePage.as_view(), name="node"),
    path("reservations/", reservations.ReservationList.as_view(), name="reservations"),
    path("reservations/<name:name>/", reservations.ReservationPage.as_view(), name="reservation"),
    path("why-not/", reservations.WhyNot.as_view(), name="why-not"),
    path("what-if/", only_reads(whatif.WhatIf.as_view()), name="what-if"),
    path("batch/", nodes.BatchList.as_view(), name="batch"),
    path("gpus/", gpus.GpuList.as_view(), name="gpus"),
    path("namespaces/", namespaces.NamespaceList.as_view(), name="namespaces"),
    path("namespaces/<name:namespace>/", namespaces.NamespacePage.as_view(), name="namespace"),
    path("quotas/", lists.QuotaList.as_view(), name="quotas"),
    path("gangs/", lists.GangList.as_view(), name="gangs"),
    path("findings/", lists.FindingList.as_view(), name="findings"),
    path("history/", history.History.as_view(), name="history"),
    path("dump/", dumps.AboutDump.as_view(), name="dump"),
    path("search/", lists.Search.as_view(), name="search"),
    path("pending/", pending.PendingList.as_view(), name="pending"),
    path("pods/<name:namespace>/<name:name>/", pending.PodPage.as_view(), name="pod"),
    *plans.in_cluster,
]

urlpatterns = [
    path("", overview.home, name="home"),
    path("sign-in/<name:secret>/", sign_in.by_link, name="sign-in-link"),
    path("sign-out/", login_not_required(auth.LogoutView.as_view()), name="sign-out"),
    path("dumps/", dumps.Dumps.as_view(), name="dumps"),
    path("dumps/<name:cluster>/delete/", dumps.DeleteDump.as_view(), name="delete-dump"),
    *under_cluster(_in_cluster),
]
