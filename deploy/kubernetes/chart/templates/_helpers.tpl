{{/* These take (list $ COMPONENT). */}}
{{- define "purlin.name" -}}
{{ (first .).Release.Name | trunc 44 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "purlin.labels" -}}
app.kubernetes.io/name: purlin
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "purlin.metadata" -}}
name: {{ include "purlin.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "purlin.labels" . | nindent 2 }}
{{- end }}

{{- define "purlin.host" -}}
{{ include "purlin.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{- define "purlin.placement" -}}
{{- $own := index (first .).Values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.imagePullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- end }}

{{- define "purlin.container" -}}
{{- $values := (first .).Values -}}
name: {{ last . }}
image: {{ required "set image to the one built from the Containerfile" $values.image | quote }}
imagePullPolicy: {{ $values.imagePullPolicy }}
resources: {{ toJson (index $values (last .)).resources }}
{{- end }}

{{- define "purlin.ports" -}}
- {name: http, port: 8050, targetPort: http}
- {name: grpc, port: 8051, targetPort: grpc}
{{- end }}

{{/* The pod of a worker or a gateway. */}}
{{- define "purlin.serverPod" -}}
{{- $values := (first .).Values -}}
{{- $role := last . -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $values.tlsSecret) -}}
{{- if not (or $values.insecure (and $values.tlsSecret $values.etcd.tlsSecret)) -}}
{{- fail "set tlsSecret and etcd.tlsSecret, or insecure=true" -}}
{{- end -}}
{{- /* `helm upgrade --reuse-values` from a chart without this value leaves it unset. */ -}}
{{- $bucket := $values.bucket | default dict -}}
{{- if eq (empty $values.sharedClaim) (empty $bucket.url) -}}
{{- fail "set either sharedClaim, to a ReadWriteMany claim, or bucket.url" -}}
{{- end -}}
{{- $etcdPassword := ternary "" ($values.etcd.passwordSecret | default "purlin-etcd") (empty $values.etcd.user) -}}
{{- $proxy := (index $values $role).proxy | default dict -}}
{{- $proxySecret := ternary "" ($proxy.secret | default "purlin-proxy") (empty $proxy.groups) -}}
metadata:
  labels: {{- include "purlin.labels" . | nindent 4 }}
spec:
  {{- include "purlin.placement" . | nindent 2 }}
  terminationGracePeriodSeconds: 120
  securityContext:
    runAsNonRoot: true
    runAsUser: 8050
    runAsGroup: 8050
    fsGroup: 8050
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "purlin.labels" . | nindent 10 }}
  containers:
    - {{- include "purlin.container" . | nindent 6 }}
      env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
      {{- if $bucket.url }}
      envFrom:
        - secretRef: {name: {{ required "set bucket.keysSecret" $bucket.keysSecret | quote }}}
      {{- end }}
      args:
        - serve
        - --role={{ $role }}
        - --grpc=0.0.0.0:8051
        - --http=0.0.0.0:8050
        - --data-dir=/data
        {{- if $bucket.url }}
        - {{ printf "--shared-dir=%s" $bucket.url | quote }}
        - {{ required "set bucket.endpoint" $bucket.endpoint | printf "--s3-endpoint=%s" | quote }}
        {{- else }}
        - --shared-dir=/shared
        {{- end }}
        {{- if $bucket.region }}
        - {{ printf "--s3-region=%s" $bucket.region | quote }}
        {{- end }}
        {{- if $bucket.caSecret }}
        - --s3-ca=/secrets/bucket/ca.crt
        {{- end }}
        - --admin-token-file=/secrets/admin/token
        - {{ join "," $values.etcd.addresses | required "set etcd.addresses" | printf "--etcd=%s" | quote }}
        {{- if eq $role "worker" }}
        - --advertise=$(POD_NAME).{{ include "purlin.host" . }}:8051
        {{- end }}
        {{- if $values.tlsSecret }}
        - --tls-cert=/secrets/tls/tls.crt
        - --tls-key=/secrets/tls/tls.key
        - --tls-ca=/secrets/tls/ca.crt
        {{- end }}
        {{- if $values.etcd.tlsSecret }}
        - --etcd-cert=/secrets/etcd/tls.crt
        - --etcd-key=/secrets/etcd/tls.key
        - --etcd-ca=/secrets/etcd/ca.crt
        {{- end }}
        {{- if $etcdPassword }}
        - {{ printf "--etcd-user=%s" $values.etcd.user | quote }}
        - --etcd-password-file=/secrets/etcd-user/password
        {{- end }}
        {{- if $proxySecret }}
        - --proxy-secret-file=/secrets/proxy/token
        {{- end }}
        {{- range $proxy.groups }}
        - {{ printf "--proxy-group=%s" . | quote }}
        {{- end }}
        {{- if $values.insecure }}
        - --insecure
        {{- end }}
        {{- range (index $values $role).flags }}
        - {{ quote . }}
        {{- end }}
      ports:
        - {name: http, containerPort: 8050}
        - {name: grpc, containerPort: 8051}
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        failureThreshold: 30
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        timeoutSeconds: 10
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: data, mountPath: /data}
        {{- if $values.sharedClaim }}
        - {name: shared, mountPath: /shared}
        {{- end }}
        {{- if $bucket.caSecret }}
        - {name: bucket, mountPath: /secrets/bucket, readOnly: true}
        {{- end }}
        - {name: tmp, mountPath: /tmp}
        - {name: admin, mountPath: /secrets/admin, readOnly: true}
        {{- if $values.tlsSecret }}
        - {name: tls, mountPath: /secrets/tls, readOnly: true}
        {{- end }}
        {{- if $values.etcd.tlsSecret }}
        - {name: etcd, mountPath: /secrets/etcd, readOnly: true}
        {{- end }}
        {{- if $etcdPassword }}
        - {name: etcd-user, mountPath: /secrets/etcd-user, readOnly: true}
        {{- end }}
        {{- if $proxySecret }}
        - {name: proxy, mountPath: /secrets/proxy, readOnly: true}
        {{- end }}
  volumes:
    - name: data
      emptyDir: {sizeLimit: {{ $values.worker.cacheSize | quote }}}
    {{- if $values.sharedClaim }}
    - name: shared
      persistentVolumeClaim:
        claimName: {{ quote $values.sharedClaim }}
    {{- end }}
    - name: tmp
      emptyDir: {}
    {{- range $name, $secret := dict "admin" $values.adminTokenSecret "tls" $values.tlsSecret "etcd" $values.etcd.tlsSecret "etcd-user" $etcdPassword "proxy" $proxySecret "bucket" $bucket.caSecret }}
    {{- if $secret }}
    - name: {{ $name }}
      secret: {secretName: {{ quote $secret }}, defaultMode: 288}
    {{- end }}
    {{- end }}
{{- end }}
