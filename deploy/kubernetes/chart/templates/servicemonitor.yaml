{{- if .Values.serviceMonitor.enabled }}
{{- range $role := list "worker" "gateway" }}
{{- $part := list $ $role }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "purlin.metadata" $part | nindent 2 }}
    {{- range $name, $value := $.Values.serviceMonitor.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "purlin.labels" $part | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      authorization:
        credentials: {name: {{ quote $.Values.serviceMonitor.tokenSecret }}, key: token}
      {{- if $.Values.tlsSecret }}
      scheme: https
      tlsConfig:
        # Workers and gateways have the same certificate.
        serverName: {{ include "purlin.host" (list $ "gateway") }}
        ca:
          secret: {name: {{ quote $.Values.tlsSecret }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- end }}
