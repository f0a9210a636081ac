{{- $gateway := list $ "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "purlin.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels: {{- include "purlin.labels" $gateway | nindent 6 }}
  template: {{- include "purlin.serverPod" $gateway | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "purlin.metadata" $gateway | nindent 2 }}
spec:
  type: {{ .Values.gateway.serviceType }}
  selector: {{- include "purlin.labels" $gateway | nindent 4 }}
  ports: {{- include "purlin.ports" . | nindent 4 }}
