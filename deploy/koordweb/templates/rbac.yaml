{{- if and .Values.rbac.create .Values.clusterName }}
{{- $name := include "koordweb.clusterWideName" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "koordweb.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, services, replicationcontrollers]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations, devices, clusternetworktopologies]
    verbs: [list, watch]
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotas, podgroups]
    verbs: [list, watch]
  - apiGroups: [config.koordinator.sh]
    resources: [clustercolocationprofiles]
    verbs: [list, watch]
  # Koordinator's components are found by their label, in any namespace, and RBAC cannot select by label.
  - apiGroups: [apps]
    resources: [deployments, daemonsets, replicasets, statefulsets]
    verbs: [list, watch]
  {{- if .Values.allowWrites }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "koordweb.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "koordweb.serviceAccount" . }}, namespace: {{ .Release.Namespace | quote }}}
{{- range $namespace := append .Values.rbac.configNamespaces "kube-system" | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "koordweb.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    {{- if not (has $namespace $.Values.rbac.configNamespaces) }}
    # Where Alibaba's managed edition keeps its colocation settings.
    resourceNames: [ack-slo-config]
    {{- end }}
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels:
    {{- include "koordweb.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "koordweb.serviceAccount" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
