{{- range $component := list "job-events" "dispatcher" "session-health" "console" }}
{{- $it := list $ $component }}
{{- $volumes := dict }}
---
{{ include "wakeline.deployment" (append $it dict) }}
      containers:
        - {{ include "wakeline.container" $it | indent 10 | trim }}
          {{- include "wakeline.listener" $ | nindent 10 }}
          args:
            - serve
            - {{ $component }}
            - --listen=0.0.0.0:7430
            - --ops-listen=0.0.0.0:9464
            {{- if ne $component "console" }}
            - --drain={{ $.Values.drainSeconds }}s
            - --database-connections={{ $.Values.database.connections }}
            {{- /* As flags, because a misspelt variable would be ignored. */}}
            {{- range $flag, $value := $.Values.settings }}
            - {{ printf "--%s=%v" $flag $value | quote }}
            {{- end }}
            {{- end }}
          env:
            - {name: WAKELINE_LOG, value: {{ quote $.Values.logFilter }}}
            - {name: WAKELINE_LOG_FORMAT, value: json}

            {{- if eq $component "console" }}
            - {name: WAKELINE_URL, value: "{{ include "wakeline.url" $ }}"}
            {{- else }}
            {{- include "wakeline.databaseEnv" (append $it $volumes) | nindent 12 }}
            {{- if $.Values.identity.issuers }}
            - {name: WAKELINE_IDENTITIES, value: /etc/wakeline/identities/identities.yaml}
            {{- $_ := merge $volumes (include "wakeline.identityVolumes" $ | fromYaml) }}
            {{- end }}
            - {name: WAKELINE_TOKEN_FILE, value: /etc/wakeline/token/token}
            {{- $items := list (dict "key" $.Values.token.key "path" "token") }}
            {{- $_ := set $volumes "token" (dict "secret" (dict "secretName" $.Values.token.secretName "items" $items)) }}
            {{- end }}

            {{- if eq $component "dispatcher" }}
            - {name: WAKELINE_JOB_EVENTS, value: "{{ include "wakeline.hostOf" (list $ "job-events-peers") }}:7430"}
            {{- end }}
            {{- if has $component (list "dispatcher" "job-events") }}
            - {name: WAKELINE_SESSION_HEALTH, value: "{{ include "wakeline.hostOf" (list $ "session-health-peers") }}:7430"}
            {{- end }}

            {{- if $.Values.tls.enabled }}
            {{- include "wakeline.tlsEnv" (list $ $volumes) | nindent 12 }}
            {{- if $.Values.tls.mutual }}
            - {name: WAKELINE_TLS_CLIENT_CA, value: /etc/wakeline/tls/ca.crt}
            {{- end }}
            {{- else }}
            - {name: WAKELINE_PLAINTEXT, value: "true"}
            {{- end }}

            {{- with $.Values.otlp.endpoint }}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ $.Values.otlp.protocol }}}
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: service.instance.id=$(POD_NAME),k8s.pod.name=$(POD_NAME),k8s.namespace.name={{ $.Release.Namespace }}
            {{- end }}
            {{- range $.Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          # The kubelet's gRPC probes cannot use TLS, so they go to the plain port.
          startupProbe:
            grpc: {port: 9464, service: liveness}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            grpc: {port: 9464, service: liveness}
            timeoutSeconds: 5
          readinessProbe:
            grpc: {port: 9464}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
      {{- include "wakeline.volumes" (append $it $volumes) | nindent 6 }}
{{- end }}
