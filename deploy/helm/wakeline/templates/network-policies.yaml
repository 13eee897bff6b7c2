{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $calls := dict
  "gateway" (list "job-events" "dispatcher" "session-health" "console")
  "console" (list "gateway")
  "dispatcher" (list "job-events" "session-health")
  "job-events" (list "session-health")
  "session-health" list
  "migrate" list }}
{{- if .Values.watcher.enabled }}
{{- $_ := set $calls "watcher" (list "gateway") }}
{{- end }}
{{- range $component, $callees := $calls }}
{{- $it := list $ $component }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "wakeline.name" $ }}-{{ $component }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
  {{- if eq $component "migrate" }}
  # Before the job, which could otherwise reach nothing in a namespace that denies by default.
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
spec:
  podSelector:
    matchLabels: {{- include "wakeline.selector" $it | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if not (has $component (list "migrate" "watcher")) }}
  ingress:
    - ports: [{port: 7430}]
      {{- if or (ne $component "gateway") $policy.clients }}
      from:
        {{- range $caller, $called := $calls }}
        {{- if has $component $called }}
        - podSelector:
            matchLabels: {{- include "wakeline.selector" (list $ $caller) | nindent 14 }}
        {{- end }}
        {{- end }}
        {{- if eq $component "gateway" }}
        {{- toYaml $policy.clients | nindent 8 }}
        {{- end }}
      {{- end }}
    {{- with $policy.scrapers }}
    - ports: [{port: 9464}]
      from: {{ toJson . }}
    {{- end }}
  {{- end }}
  egress:
    # To any address, since a node's own DNS cache is not a pod.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $callees }}
    - ports: [{port: 7430}]
      to:
        - podSelector:
            matchLabels: {{- include "wakeline.selector" (list $ .) | nindent 14 }}
    {{- end }}
    {{- if not (has $component (list "gateway" "console" "watcher")) }}
    {{- range $policy.database }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if eq $component "watcher" }}
    {{- range $policy.apiServer }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if and $.Values.identity.issuers (has $component (get $calls "gateway")) (ne $component "console") }}
    {{- range $policy.issuers }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
    {{- if and $.Values.otlp.endpoint (not (has $component (list "gateway" "migrate" "watcher"))) }}
    {{- range $policy.collector }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
