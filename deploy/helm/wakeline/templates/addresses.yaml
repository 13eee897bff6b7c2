# The one address for clients.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wakeline.name" . }}
  labels: {{- include "wakeline.labels" (list . "gateway") | nindent 4 }}
  {{- with .Values.gateway.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.gateway.service.type }}
  {{- with .Values.gateway.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector: {{- include "wakeline.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.gateway.service.port }}, targetPort: api}
{{- range list "job-events" "dispatcher" "session-health" "console" }}
---
# For the gateway, which looks a name up only once.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wakeline.name" $ }}-{{ . }}
  labels: {{- include "wakeline.labels" (list $ .) | nindent 4 }}
spec:
  selector: {{- include "wakeline.selector" (list $ .) | nindent 4 }}
  ports:
    - {name: api, port: 7430, targetPort: api}
{{- end }}
{{- range list "job-events" "session-health" }}
---
# For the services that watch every replica of this one.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "wakeline.name" $ }}-{{ . }}-peers
  labels: {{- include "wakeline.labels" (list $ .) | nindent 4 }}
spec:
  clusterIP: None
  # So that a replica is watched from its first call to its last.
  publishNotReadyAddresses: true
  selector: {{- include "wakeline.selector" (list $ .) | nindent 4 }}
  ports:
    - {name: api, port: 7430, targetPort: api}
{{- end }}
