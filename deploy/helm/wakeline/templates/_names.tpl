{{/* Short enough for the longest suffix, -session-health-peers. The alerts look for "wakeline" in it. */}}
{{- define "wakeline.name" -}}
{{- $name := .Release.Name | trunc 42 | trimSuffix "-" -}}
{{- contains "wakeline" $name | ternary $name (printf "%s-wakeline" (trunc 33 $name)) -}}
{{- end }}

{{/* The gateway's name in DNS. */}}
{{- define "wakeline.host" -}}
{{ include "wakeline.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "wakeline.url" -}}
{{ ternary "https" "http" .Values.tls.enabled }}://{{ include "wakeline.host" . }}:{{ .Values.gateway.service.port }}
{{- end }}

{{/* Another Service's name in DNS. Takes (list $ SUFFIX). */}}
{{- define "wakeline.hostOf" -}}
{{ include "wakeline.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "wakeline.selector" -}}
app.kubernetes.io/name: wakeline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "wakeline.labels" -}}
{{ include "wakeline.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* A component's key in the values. */}}
{{- define "wakeline.key" -}}
{{ . | replace "-" "_" | camelcase | untitle }}
{{- end }}

{{/* A component's values over the defaults, as YAML. Takes (list $ COMPONENT). */}}
{{- define "wakeline.valuesOf" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (include "wakeline.key" (last .)) | default dict -}}
{{- $all := mergeOverwrite (deepCopy $values.defaults) (deepCopy $own) -}}
{{- if eq (last .) "watcher" -}}
{{- /* Every replica watches every Job, so more would share no work. */ -}}
{{- $_ := set $all "autoscaling" (dict "enabled" false) -}}
{{- $_ := set $all "serviceAccountName" (printf "%s-watcher" (include "wakeline.name" (first .))) -}}
{{- else if and $values.serviceAccount.create (not $all.serviceAccountName) -}}
{{- $suffix := eq (last .) "migrate" | ternary "-migrate" "" -}}
{{- $_ := set $all "serviceAccountName" (print (include "wakeline.name" (first .)) $suffix) -}}
{{- end -}}
{{ toYaml $all }}
{{- end }}
