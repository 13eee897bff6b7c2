{{- if .Values.watcher.enabled }}
{{- $it := list . "watcher" }}
{{- $name := printf "%s-watcher" (include "wakeline.name" .) }}
{{- $tokens := list }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
{{- range $namespace, $token := .Values.watcher.namespaces }}
{{- $items := list (dict "key" ($token.key | default "token") "path" $namespace) }}
{{- /* Optional, so that a Secret which is missing holds up only its own namespace. */}}
{{- $tokens = append $tokens (dict "secret" (dict "name" $token.secretName "items" $items "optional" true)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
rules:
  # It patches its finalizer and its annotation, and a deadline to stop a Job.
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- $volumes := dict "tokens" (dict "projected" (dict "sources" $tokens)) }}
---
{{ include "wakeline.deployment" (append $it dict) }}
      containers:
        - {{ include "wakeline.container" $it | indent 10 | trim }}
          args:
            - watch-kubernetes
            - {{ printf "--start-patience=%s" .Values.watcher.startPatience | quote }}
            {{- range $namespace, $_ := .Values.watcher.namespaces }}
            - --namespace={{ $namespace }}=/etc/wakeline/tokens/{{ $namespace }}
            {{- end }}
          env:
            - {name: WAKELINE_LOG, value: {{ quote .Values.logFilter }}}
            - {name: WAKELINE_LOG_FORMAT, value: json}
            - {name: WAKELINE_URL, value: "{{ include "wakeline.url" . }}"}
            {{- if and .Values.tls.enabled .Values.gateway.clientCertificates }}
            {{- include "wakeline.tlsEnv" (list . $volumes) | nindent 12 }}
            {{- else if .Values.tls.enabled }}
            {{- $items := list (dict "key" "ca.crt" "path" "ca.crt") }}
            {{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" .Values.tls.secretName "items" $items)) }}
            - {name: WAKELINE_TLS_CA, value: /etc/wakeline/tls/ca.crt}
            {{- end }}
      {{- include "wakeline.volumes" (append $it $volumes) | nindent 6 }}
{{- end }}
