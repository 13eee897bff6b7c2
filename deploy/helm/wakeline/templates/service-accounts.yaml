{{- if .Values.serviceAccount.create }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation" }}
{{- /* The migration runs before the rest of the release exists. */}}
{{- range $suffix, $more := dict "" dict "-migrate" $hook }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "wakeline.name" $ }}{{ $suffix }}
  labels: {{- include "wakeline.labels" (list $ "account") | nindent 4 }}
  annotations: {{ merge (deepCopy $more) $.Values.serviceAccount.annotations | toJson }}
automountServiceAccountToken: false
{{- end }}
{{- end }}
