image:
  # No image is published. Build the Dockerfile, and push it to a registry of yours.
  repository: koordweb
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The address that browsers use, such as https://koordweb.example.com. It may have a path.
# Without it, koordweb answers only to localhost and to the Service's names.
url: ""

# What koordweb calls the cluster that it runs in. Empty follows only `kubeconfig.contexts`, or the demo.
clusterName: local
# Other clusters, from a Secret that holds a kubeconfig with its credentials inline.
kubeconfig:
  existingSecret: ""
  key: config
  contexts: []
# Also show the demo cluster.
demo: false
# Let editors change node annotations. It grants `patch` on nodes, which RBAC cannot narrow to annotations.
allowWrites: false

rbac:
  create: true
  # Where koord-scheduler and koord-manager keep their ConfigMaps. Each namespace must exist.
  configNamespaces: [koordinator-system]
serviceAccount:
  create: true
  # Default: the release's full name.
  name: ""
  annotations: {}

# Each of these three is given directly, or as a key of a Secret that exists.
# With a database and Redis, web, workers and beat run as separate pods, with no volume.
database: {url: "", existingSecret: "", key: DATABASE_URL}
redis: {url: "", existingSecret: "", key: REDIS_URL}
# Signs sessions. Needed with Redis; one pod makes its own, and keeps it on the volume.
secretKey: {value: "", existingSecret: "", key: KOORDWEB_SECRET_KEY}

# More settings, by variable: {KOORDWEB_OIDC_CLIENT_ID: koordweb}. These win over what the chart sets.
env: {}
# Secrets or ConfigMaps whose keys are variables: [{secretRef: {name: koordweb-oidc}}].
envFrom: []

# The one pod's volume. It outlasts `helm uninstall`.
persistence:
  existingClaim: ""
  size: 10Gi
  # SQLite needs a block volume, not NFS. Default: the cluster's default class.
  storageClass: ""

# With a database and Redis. There is always one beat.
replicas: {web: 1, sync: 1, work: 1}

# Stops koordweb, for a restore. The one pod stays, idle, with its volume.
maintenance: false

service:
  type: ClusterIP
  port: 80
  annotations: {}

# For the host and path of `url`.
ingress:
  enabled: false
  className: ""
  tlsSecret: ""
  annotations: {}

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # A Secret whose key `token` holds a token from `koordweb token create`.
  tokenSecret: ""
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# For each pod.
resources:
  requests: {cpu: 100m, memory: 512Mi}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
