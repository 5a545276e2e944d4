{{/* Short enough for the longest suffix. */}}
{{- define "koordweb.name" -}}
{{- ternary .Release.Name (printf "%s-koordweb" .Release.Name) (contains "koordweb" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, which a release of the same name elsewhere must not share. */}}
{{- define "koordweb.clusterWideName" -}}
{{ include "koordweb.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "koordweb.serviceAccount" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) }}
{{- fail "serviceAccount.create is false, so set serviceAccount.name." }}
{{- end }}
{{- .Values.serviceAccount.name | default (include "koordweb.name" .) -}}
{{- end }}

{{- define "koordweb.selector" -}}
app.kubernetes.io/name: koordweb
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "koordweb.labels" -}}
{{ include "koordweb.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "koordweb.metadata" -}}
name: {{ include "koordweb.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "koordweb.labels" . | nindent 2 }}
{{- end }}
