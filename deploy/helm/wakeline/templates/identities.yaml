{{- define "wakeline.identityVolumes" -}}
{{- $isInCluster := false }}
{{- range .Values.identity.issuers }}
{{- $isInCluster = or $isInCluster .inCluster }}
{{- end }}
identities:
  configMap: {name: {{ include "wakeline.name" . }}-identities}
{{- if $isInCluster }}
# Every account may read the cluster's public keys.
cluster:
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap: {name: kube-root-ca.crt}
{{- end }}
{{- end }}

{{- if .Values.identity.issuers }}
{{- $ofCluster := dict
  "keysUrl" "https://kubernetes.default.svc/openid/v1/jwks"
  "caFile" "/etc/wakeline/cluster/ca.crt"
  "tokenFile" "/etc/wakeline/cluster/token" }}
{{- $issuers := list }}
{{- range .Values.identity.issuers }}
{{- $issuers = append $issuers (merge (omit . "inCluster") (.inCluster | default false | ternary $ofCluster dict)) }}
{{- end }}
# The services read it again when it changes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "wakeline.name" . }}-identities
  labels: {{- include "wakeline.labels" (list . "job-events") | nindent 4 }}
data:
  identities.yaml: | {{- dict "issuers" $issuers | toYaml | nindent 4 }}
{{- end }}
