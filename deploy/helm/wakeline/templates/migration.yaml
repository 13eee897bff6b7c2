{{- $it := list . "migrate" }}
{{- $volumes := dict }}
# A job that fails is kept for its log, and nothing else in the release is changed.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "wakeline.name" . }}-migrate
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 4
  template:
    metadata:
      labels: {{- merge (include "wakeline.labels" $it | fromYaml) .Values.defaults.podLabels | toYaml | nindent 8 }}
      {{- with .Values.defaults.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "wakeline.pod" $it | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "wakeline.container" $it | indent 10 | trim }}
          args:
            - migrate
            {{- range $service, $role := .Values.database.roles }}
            - {{ printf "--%s-role=%s" (kebabcase $service) $role.name | quote }}
            {{- end }}
          env: {{- include "wakeline.databaseEnv" (append $it $volumes) | nindent 12 }}
      {{- include "wakeline.volumes" (append $it $volumes) | nindent 6 }}
