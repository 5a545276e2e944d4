{{- if .Values.ingress.enabled }}
{{- $url := required "An Ingress needs url, such as https://koordweb.example.com." .Values.url | urlParse }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "koordweb.metadata" . | nindent 2 }}
  {{- with .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - hosts: [{{ $url.hostname | quote }}]
      secretName: {{ . | quote }}
  {{- end }}
  rules:
    - host: {{ $url.hostname | quote }}
      http:
        paths:
          - path: {{ $url.path | trimSuffix "/" | default "/" | quote }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "koordweb.name" . }}
                port: {name: http}
{{- end }}
