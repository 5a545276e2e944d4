{{- with .Values.clusterName }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "koordweb.metadata" $ | nindent 2 }}
data:
  config: |
    apiVersion: v1
    kind: Config
    current-context: {{ . | quote }}
    contexts:
      - name: {{ . | quote }}
        context: {cluster: koordweb-own, user: koordweb-own}
    clusters:
      - name: koordweb-own
        cluster:
          server: https://kubernetes.default.svc
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: koordweb-own
        user:
          tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
{{- end }}
