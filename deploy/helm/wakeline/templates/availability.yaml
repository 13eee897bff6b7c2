{{- range compact (list "job-events" "dispatcher" "session-health" "console" "gateway" (ternary "watcher" "" .Values.watcher.enabled)) }}
{{- $it := list $ . }}
{{- $own := include "wakeline.valuesOf" $it | fromYaml }}
{{- $name := printf "%s-%s" (include "wakeline.name" $) . }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # While Postgres is down no replica is ready, and that must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wakeline.selector" $it | nindent 6 }}
{{- if $own.autoscaling.enabled }}
{{- if gt (int $own.autoscaling.minReplicas) (int $own.autoscaling.maxReplicas) }}
{{- fail (printf "%s has an autoscaling.minReplicas above its maxReplicas" .) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- include "wakeline.labels" $it | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuUtilization }}}
  behavior:
    # Each replica that goes makes its streams reconnect.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
{{- end }}
{{- end }}
