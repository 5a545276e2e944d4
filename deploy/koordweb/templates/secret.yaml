{{- $data := dict }}
{{- range $variable, $given := include "koordweb.secrets" . | fromYaml }}
{{- with and (not $given.existingSecret) (or $given.url $given.value) }}
{{- $_ := set $data $variable (b64enc .) }}
{{- end }}
{{- end }}
{{- with $data }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "koordweb.metadata" $ | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
