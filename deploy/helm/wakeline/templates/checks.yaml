{{- /* Mistakes that span several values, for which the schema has no clear words. */}}
{{- $public := .Values.gateway.publicTls }}
{{- if and (not .Values.tls.enabled) (or .Values.gateway.clientCertificates $public.secretName) }}
{{- fail "gateway.clientCertificates and gateway.publicTls need tls.enabled" }}
{{- end }}
{{- if and .Values.gateway.clientCertificates (has .Values.gateway.clientCaSecretName (list "" .Values.tls.secretName)) }}
{{- fail "gateway.clientCertificates needs gateway.clientCaSecretName, with another authority than the services' own: a certificate from theirs could go around the gateway" }}
{{- end }}
{{- if and .Values.gateway.service.loadBalancerSourceRanges (ne .Values.gateway.service.type "LoadBalancer") }}
{{- fail "gateway.service.loadBalancerSourceRanges needs gateway.service.type LoadBalancer" }}
{{- end }}
{{- if and .Values.watcher.enabled (empty .Values.watcher.namespaces) }}
{{- fail "watcher.enabled needs watcher.namespaces" }}
{{- end }}
{{- if ne (empty $public.hosts) (empty $public.secretName) }}
{{- fail "gateway.publicTls needs both hosts and a secretName" }}
{{- end }}
{{- $own := dict
  "token" "token.secretName" "token-file" "token.secretName" "database-url" "database.secretName"
  "database-url-file" "database.secretName" "identities" "identity.issuers"
  "database-connections" "database.connections" "drain" "drainSeconds" "plaintext" "tls.enabled" }}
{{- range $flag, $_ := .Values.settings }}
{{- if hasKey $own $flag }}
{{- fail (printf "settings may not hold %s; use %s" $flag (get $own $flag)) }}
{{- else if regexMatch "^(tls-.*|listen|ops-listen|job-events|session-health)$" $flag }}
{{- fail (printf "settings may not hold %s, which the chart sets itself" $flag) }}
{{- end }}
{{- end }}
