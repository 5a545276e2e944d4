{{/* Not empty when web, workers and beat run as separate pods. */}}
{{- define "koordweb.separate" -}}
{{- if or .Values.redis.url .Values.redis.existingSecret }}
{{- if not (or .Values.database.url .Values.database.existingSecret) }}
{{- fail "Separate pods share no volume, so Redis needs PostgreSQL too. Set database.url or database.existingSecret." }}
{{- end }}
{{- if not (or .Values.secretKey.value .Values.secretKey.existingSecret) }}
{{- fail "Separate pods must share a secret key. Set secretKey.value or secretKey.existingSecret." }}
{{- end }}
{{- "true" }}
{{- end }}
{{- end }}

{{/* The secret settings, by variable. */}}
{{- define "koordweb.secrets" -}}
{{- dict "DATABASE_URL" .Values.database "REDIS_URL" .Values.redis "KOORDWEB_SECRET_KEY" .Values.secretKey | toYaml }}
{{- end }}

{{- define "koordweb.env" -}}
{{- $name := include "koordweb.name" . }}
{{- $env := dict "KOORDWEB_DATA_DIR" "/data" "KOORDWEB_HOST" "0.0.0.0" "KOORDWEB_PORT" 8000 "KOORDWEB_PRINT_LINK" false }}
{{- $contexts := list }}
{{- $files := list }}
{{- with .Values.clusterName }}
{{- $contexts = list . }}
{{- $files = list "/kube/own/config" }}
{{- end }}
{{- if ne (empty .Values.kubeconfig.existingSecret) (empty .Values.kubeconfig.contexts) }}
{{- fail "Set both kubeconfig.existingSecret and kubeconfig.contexts, or neither." }}
{{- else if .Values.kubeconfig.existingSecret }}
{{- $contexts = concat $contexts .Values.kubeconfig.contexts }}
{{- $files = append $files "/kube/others/config" }}
{{- end }}
{{- $_ := set $env "KUBECONFIG" (join ":" $files) }}
{{- $_ = set $env "KOORDWEB_CONTEXTS" (join "," $contexts) }}
{{- $_ = set $env "KOORDWEB_DEMO" .Values.demo }}
{{- $_ = set $env "KOORDWEB_ALLOW_WRITES" .Values.allowWrites }}
{{- with .Values.url }}
{{- $_ = set $env "KOORDWEB_URL" . }}
{{- end }}
{{- $host := printf "%s.%s" $name .Release.Namespace }}
{{- $_ = set $env "KOORDWEB_ALLOWED_HOSTS" (printf "%s,%s,%s.svc,%s.svc.cluster.local" $name $host $host $host) }}
{{- if .Values.ingress.enabled }}
{{- $_ = set $env "KOORDWEB_PROXIES" 1 }}
{{- end }}
{{- range $variable, $value := .Values.env }}
{{- $_ = set $env $variable $value }}
{{- end }}
{{- range $variable, $value := $env }}
- name: {{ $variable | quote }}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- range $variable, $given := include "koordweb.secrets" . | fromYaml }}
{{- if $given.existingSecret }}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ $given.existingSecret | quote }}, key: {{ $given.key | quote }}}
{{- else if or $given.url $given.value }}
- name: {{ $variable }}
  valueFrom:
    secretKeyRef: {name: {{ $name }}, key: {{ $variable }}}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. `env` comes last, so that a container can add to it. */}}
{{- define "koordweb.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toYaml | trimAll "\"") | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
volumeMounts:
  - {name: data, mountPath: /data}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.clusterName }}
  - {name: own-kubeconfig, mountPath: /kube/own, readOnly: true}
  {{- end }}
  {{- if .Values.kubeconfig.existingSecret }}
  - {name: other-kubeconfig, mountPath: /kube/others, readOnly: true}
  {{- end }}
{{- with .Values.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
env:
  {{- include "koordweb.env" . | trim | nindent 2 }}
{{- end }}
