{{/* A Deployment, down to its pod's `containers`. Takes (list $ COMPONENT ANNOTATIONS). */}}
{{- define "wakeline.deployment" -}}
{{- $root := first . -}}
{{- $it := list $root (index . 1) -}}
{{- $own := include "wakeline.valuesOf" $it | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "wakeline.name" $root }}-{{ last $it }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "wakeline.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "wakeline.labels" $it | fromYaml) $own.podLabels | toYaml | nindent 8 }}
      {{- with merge (last .) $own.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "wakeline.pod" $it | nindent 6 }}
      # The preStop hook, the drain, and time to send the last spans.
      terminationGracePeriodSeconds: {{ add 5 $root.Values.drainSeconds 10 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "wakeline.selector" $it | nindent 14 }}
        {{- end }}
{{- end }}

{{/* What every pod has. Takes (list $ COMPONENT). */}}
{{- define "wakeline.pod" -}}
{{- $own := include "wakeline.valuesOf" . | fromYaml -}}
automountServiceAccountToken: {{ eq (last .) "watcher" }}
# Or each Service would add variables that begin with WAKELINE_, as the settings do.
enableServiceLinks: false
securityContext: {{ toJson $own.podSecurityContext }}
{{- with $own.extraContainers }}
initContainers:
  {{- range . }}
  - {{ merge (dict "restartPolicy" "Always") . | toJson }}
  {{- end }}
{{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $own $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. Takes (list $ COMPONENT). */}}
{{- define "wakeline.container" -}}
{{- $root := first . -}}
{{- $own := include "wakeline.valuesOf" . | fromYaml -}}
{{- $image := $own.image | default $root.Values.image -}}
{{- $remedy := "set image.repository to where you have pushed the image of deploy/Dockerfile" -}}
name: {{ last . }}
image: "{{ required $remedy $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson $own.resources }}
securityContext: {{ toJson $own.securityContext }}
{{- end }}

{{/* What every container that listens has. */}}
{{- define "wakeline.listener" -}}
ports:
  - {name: api, containerPort: 7430}
  - {name: ops, containerPort: 9464}
lifecycle:
  # New connections still come until every node has heard that the pod is going.
  preStop:
    sleep: {seconds: 5}
{{- end }}

{{/* The variables that lead to Postgres. It adds the volumes for them. Takes (list $ COMPONENT VOLUMES). */}}
{{- define "wakeline.databaseEnv" -}}
{{- $database := (first .).Values.database -}}
{{- $login := get $database.roles (include "wakeline.key" (index . 1)) | default $database -}}
{{- $items := list (dict "key" ($login.key | default "url") "path" "url") -}}
{{- $_ := set (last .) "login" (dict "secret" (dict "secretName" $login.secretName "items" $items)) -}}
- {name: WAKELINE_DATABASE_URL_FILE, value: /etc/wakeline/login/url}
{{- with $database.caSecretName }}
{{- $_ := set (last $) "database" (dict "secret" (dict "secretName" .)) }}
- {name: PGSSLROOTCERT, value: /etc/wakeline/database/ca.crt}
{{- end }}
{{- end }}

{{/* The variables for a pod's own certificate. It adds the volume for them. Takes (list $ VOLUMES). */}}
{{- define "wakeline.tlsEnv" -}}
{{- $_ := set (last .) "tls" (dict "secret" (dict "secretName" (first .).Values.tls.secretName)) -}}
- {name: WAKELINE_TLS_CERT, value: /etc/wakeline/tls/tls.crt}
- {name: WAKELINE_TLS_KEY, value: /etc/wakeline/tls/tls.key}
- {name: WAKELINE_TLS_CA, value: /etc/wakeline/tls/ca.crt}
{{- end }}

{{/* The end of a pod's one container, and its volumes. Takes (list $ COMPONENT VOLUMES), with a dict of those by their names. */}}
{{- define "wakeline.volumes" -}}
{{- $own := include "wakeline.valuesOf" (initial .) | fromYaml -}}
{{- $mounts := $own.extraVolumeMounts -}}
{{- $volumes := $own.extraVolumes -}}
{{- range $name, $source := last . -}}
{{- $mount := dict "name" $name "mountPath" (print "/etc/wakeline/" $name) "readOnly" true -}}
{{- if hasKey $source "emptyDir" -}}
{{- $mount = dict "name" $name "mountPath" (print "/var/run/" $name) -}}
{{- end -}}
{{- $mounts = append $mounts $mount -}}
{{- $volumes = append $volumes (merge (dict "name" $name) $source) -}}
{{- end }}
    volumeMounts: {{ toJson $mounts }}
volumes: {{ toJson $volumes }}
{{- end }}
