{{/* The gateway's nginx.conf. */}}
{{- define "wakeline.nginx" -}}
{{- $tls := .Values.tls.enabled -}}
{{- $s := ternary "s" "" $tls -}}
daemon off;
pid /var/run/nginx/pid;
error_log stderr warn;
worker_processes {{ .Values.gateway.workers }};
worker_rlimit_nofile 32768;
# Hosts' and runtimes' streams never end by themselves. Once cut, they move to another replica.
worker_shutdown_timeout {{ .Values.drainSeconds }}s;

events {
  worker_connections 16384;
}

http {
  server_tokens off;
  access_log off;
  client_body_temp_path /var/run/nginx/body;
  {{- range list "proxy" "fastcgi" "scgi" "uwsgi" }}
  {{ . }}_temp_path /var/run/nginx/{{ . }};
  {{- end }}

  {{- range list "job-events" "dispatcher" "session-health" "console" }}

  upstream {{ . }} {
    server {{ include "wakeline.hostOf" (list $ .) }}:7430;
    keepalive 64;
    keepalive_timeout 20s;
    # A connection stays with one replica, so this is how soon a new replica has its share.
    keepalive_time 1m;
  }
  {{- end }}

  # Apart, because a kept connection speaks either gRPC or HTTP/1.1.
  upstream deep-health {
    server {{ include "wakeline.hostOf" (list . "session-health") }}:7430;
  }

  {{- if $tls }}

  map_hash_bucket_size 512;
  # A certificate whose path has a variable is read for each connection, so a renewal needs no restart.
  map "" $own {
    default /etc/wakeline/tls;
  }
  map $ssl_server_name $served {
    hostnames;
    default /etc/wakeline/tls;
    {{- range .Values.gateway.publicTls.hosts }}
    {{ . }} /etc/wakeline/public;
    {{- end }}
  }
  {{- end }}

  server {
    listen 0.0.0.0:9464;
    location = /livez { return 200 "alive\n"; }
    # Empty. A scrape that fails is how an alert learns that clients have no way in.
    location = /metrics {
      default_type "text/plain; version=0.0.4";
      return 200 "";
    }
    location / { return 404; }
  }

  server {
    listen 0.0.0.0:7430 {{ if $tls }}ssl {{ end }}reuseport so_keepalive=60s:10s:3;
    http2 on;
    http2_max_concurrent_streams 1024;
    keepalive_requests 100000000;
    keepalive_time 7d;
    keepalive_timeout 1h;

    {{- if $tls }}

    ssl_certificate $served/tls.crt;
    ssl_certificate_key $served/tls.key;
    {{- if .Values.gateway.clientCertificates }}
    ssl_client_certificate /etc/wakeline/clients/ca.crt;
    # For the console and the watcher.
    ssl_trusted_certificate /etc/wakeline/tls/ca.crt;
    ssl_verify_client on;
    ssl_verify_depth 4;
    {{- end }}
    {{- range list "grpc" "proxy" }}

    {{ . }}_ssl_verify on;
    {{ . }}_ssl_verify_depth 4;
    {{ . }}_ssl_name {{ include "wakeline.host" $ }};
    {{ . }}_ssl_trusted_certificate /etc/wakeline/tls/ca.crt;
    {{ . }}_ssl_certificate $own/tls.crt;
    {{ . }}_ssl_certificate_key $own/tls.key;
    {{- end }}
    {{- end }}

    grpc_connect_timeout 3s;
    grpc_read_timeout 7d;
    grpc_send_timeout 7d;
    grpc_socket_keepalive on;
    grpc_set_header X-Forwarded-For $remote_addr;
    proxy_connect_timeout 3s;
    proxy_set_header X-Forwarded-For $remote_addr;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-Proto $scheme;

    {{- $routes := dict
      "job-events" "JobService|RunnerService|TenantService"
      "dispatcher" "ContinuationService|ConversationService|HostService"
      "session-health" "SessionService|RuntimeService" }}

    location /wakeline.v1. {
      # To nginx a stream is one request, whose body has no end and may be quiet for hours.
      client_max_body_size 0;
      client_body_timeout 7d;
      error_page 502 504 = @unavailable;
      {{- range $upstream, $services := $routes }}

      location ~ ^/wakeline\.v1\.({{ $services }})/\w+$ {
        grpc_pass grpc{{ $s }}://{{ $upstream }};
      }
      {{- end }}

      # The streams between the services end here.
      return 404;
      error_page 404 = @unimplemented;
    }

    # Health and reflection.
    location /grpc. {
      error_page 502 504 = @unavailable;
      grpc_pass grpc{{ $s }}://job-events;
    }

    location = /health {
      proxy_pass http{{ $s }}://deep-health;
    }

    location = /metrics {
      return 404;
    }

    location / {
      error_page 418 = @unimplemented;
      if ($content_type ~ ^application/grpc) { return 418; }
      proxy_buffering off;
      proxy_read_timeout 1h;
      proxy_pass http{{ $s }}://console;
    }

    # A gRPC client could not read nginx's own error page, and would not know to try again.
    location @unavailable {
      client_max_body_size 0;
      types {}
      default_type application/grpc;
      add_header grpc-status 14;
      add_header grpc-message "the gateway can reach no replica of that service";
      return 200;
    }

    location @unimplemented {
      client_max_body_size 0;
      types {}
      default_type application/grpc;
      add_header grpc-status 12;
      add_header grpc-message "the gateway does not route that service";
      return 200;
    }
  }
}
{{- end }}
