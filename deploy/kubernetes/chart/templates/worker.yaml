{{- $worker := list $ "worker" -}}
# A StatefulSet only for its stable names, which the certificate and the agents use.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "purlin.metadata" $worker | nindent 2 }}
spec:
  serviceName: {{ include "purlin.name" $worker }}
  replicas: {{ .Values.worker.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "purlin.labels" $worker | nindent 6 }}
  template: {{- include "purlin.serverPod" $worker | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "purlin.metadata" $worker | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "purlin.labels" $worker | nindent 4 }}
  ports: {{- include "purlin.ports" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "purlin.metadata" $worker | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "purlin.labels" $worker | nindent 6 }}
