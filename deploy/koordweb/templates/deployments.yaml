{{- $name := include "koordweb.name" . }}
{{- $separate := include "koordweb.separate" . }}
{{- $commands := dict "web" (list "serve") }}
{{- if $separate }}
{{- $commands = dict "web" (list "web") "sync" (list "worker" "sync") "work" (list "worker" "work") "beat" (list "beat") }}
{{- end }}
{{- range $part, $command := $commands }}
{{- $web := eq $part "web" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}{{ if not $web }}-{{ $part }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "koordweb.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $part }}
spec:
  {{- if and $separate .Values.maintenance }}
  replicas: 0
  {{- else if and $separate (ne $part "beat") }}
  replicas: {{ get .Values.replicas $part }}
  {{- else }}
  replicas: 1
  {{- end }}
  strategy:
    {{- /* One server uses a volume at a time, and workers of two releases would undo each other's results. */}}
    type: {{ if and $separate $web }}RollingUpdate{{ else }}Recreate{{ end }}
  selector:
    matchLabels:
      {{- include "koordweb.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $part }}
  template:
    metadata:
      labels:
        {{- include "koordweb.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $part }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/secrets: {{ include "koordweb.secrets" . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "koordweb.serviceAccount" . }}
      automountServiceAccountToken: {{ and (not (empty .Values.clusterName)) (ne $part "beat") }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- if $separate }}
      {{- /* In every pod, so that none starts on an old schema. They take turns, under a lock in the database. */}}
      initContainers:
        - name: setup
          command: [koordweb, setup]
          {{- include "koordweb.container" . | nindent 10 }}
      {{- end }}
      containers:
        - name: koordweb
          {{- if .Values.maintenance }}
          command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
          {{- else }}
          command: {{ prepend $command "koordweb" | toJson }}
          {{- end }}
          {{- include "koordweb.container" . | nindent 10 }}
          {{- if not $web }}
            - {name: KOORDWEB_HEARTBEAT_FILE, value: /tmp/heartbeat}
          readinessProbe:
            exec: {command: [koordweb, health]}
            timeoutSeconds: 10
          {{- /* Slow to give up, because an outage of Redis or beat fails it too. */}}
          livenessProbe:
            exec: {command: [koordweb, health]}
            timeoutSeconds: 10
            periodSeconds: 60
            failureThreshold: 10
          {{- else if not .Values.maintenance }}
          ports:
            - {name: http, containerPort: 8000}
          {{- /* Migrations come before the first answer. */}}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          {{- end }}
      volumes:
        - name: data
          {{- if $separate }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
          {{- end }}
        - name: tmp
          emptyDir: {}
        {{- if .Values.clusterName }}
        - name: own-kubeconfig
          configMap: {name: {{ $name }}}
        {{- end }}
        {{- with .Values.kubeconfig.existingSecret }}
        - name: other-kubeconfig
          secret:
            secretName: {{ . | quote }}
            items: [{key: {{ $.Values.kubeconfig.key | quote }}, path: config}]
        {{- end }}
{{- end }}
{{- end }}
