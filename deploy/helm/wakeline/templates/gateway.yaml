{{- $it := list . "gateway" }}
{{- $config := include "wakeline.nginx" . }}
{{- $name := printf "%s-gateway" (include "wakeline.name" .) }}
{{- $volumes := dict "gateway" (dict "configMap" (dict "name" $name)) "nginx" (dict "emptyDir" dict) }}
{{- if .Values.tls.enabled }}
{{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" .Values.tls.secretName)) }}
{{- end }}
{{- if .Values.gateway.clientCertificates }}
{{- $items := list (dict "key" "ca.crt" "path" "ca.crt") }}
{{- $_ := set $volumes "clients" (dict "secret" (dict "secretName" .Values.gateway.clientCaSecretName "items" $items)) }}
{{- end }}
{{- with .Values.gateway.publicTls.secretName }}
{{- $_ := set $volumes "public" (dict "secret" (dict "secretName" .)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
data:
  nginx.conf: | {{- $config | nindent 4 }}
---
{{ include "wakeline.deployment" (append $it (dict "checksum/config" (sha256sum $config))) }}
      containers:
        - {{ include "wakeline.container" $it | indent 10 | trim }}
          {{- include "wakeline.listener" . | nindent 10 }}
          command: [nginx, -e, stderr, -c, /etc/wakeline/gateway/nginx.conf]
          livenessProbe:
            httpGet: {port: ops, path: /livez}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: ops, path: /livez}
            periodSeconds: 5
            timeoutSeconds: 3
      {{- include "wakeline.volumes" (append $it $volumes) | nindent 6 }}
