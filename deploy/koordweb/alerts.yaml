# Joining on koordweb_cluster_info gives each alert its link, and leaves out the demo and clusters from files.
# `max` and `topk` fold the web replicas, which all report the same.
groups:
  - name: koordweb
    rules:
      - alert: KoordwebStale
        expr: >-
          (max by (cluster) (koordweb_results_age_seconds) > 300)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: koordweb's view of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old.
          dashboard_url: "{{ $labels.url }}"

      - alert: KoordwebNeverSynced
        expr: >-
          (max by (cluster) (koordweb_cluster_ready) == 0)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: koordweb has not finished its first sync of {{ $labels.cluster }}.
          dashboard_url: "{{ $labels.url }}"

      - alert: KoordwebSyncErrors
        expr: >-
          (max by (cluster, reason) (koordweb_sync_errors) > 0)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: koordweb cannot read all of {{ $labels.cluster }} ({{ $labels.reason }}).
          dashboard_url: "{{ $labels.url }}"

      - alert: KoordinatorPodsPending
        expr: >-
          (max by (cluster, verdict, cause) (koordweb_oldest_pending_pod_age_seconds{cause!="scheduling-gated"}) > 900)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A pod in {{ $labels.cluster }} has been pending for {{ $value | humanizeDuration }}
            ({{ or $labels.cause $labels.verdict }}).
          dashboard_url: "{{ $labels.url }}pending/?verdict={{ $labels.verdict }}&cause={{ $labels.cause }}"

      - alert: KoordinatorErrorFindings
        expr: >-
          (max by (cluster, code) (koordweb_findings{severity="error"}) > 0)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Koordinator is broken in {{ $labels.cluster }} ({{ $labels.code }}).
          dashboard_url: "{{ $labels.url }}findings/?code={{ $labels.code }}"

      - alert: KoordinatorReservationsIdle
        expr: >-
          (max by (cluster) (koordweb_reserved_idle{resource="cpu"}) > 16)
          * on (cluster) group_left (url) topk by (cluster) (1, koordweb_cluster_info{origin="live"})
        for: 6h
        labels: {severity: info}
        annotations:
          summary: Reservations in {{ $labels.cluster }} hold {{ $value | humanize }} cores that no pod uses.
          dashboard_url: "{{ $labels.url }}reservations/"
