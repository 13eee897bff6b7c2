# No value holds a secret. Each names a Secret that you make first, in the release's namespace.

image:
  # Required. Build it from deploy/Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Such as sha256:…. It then decides the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# An account for the services, the console and the gateway, with no rights. The migration gets another,
# which has the same annotations. To use one of yours instead, set defaults.serviceAccountName.
serviceAccount:
  create: false
  annotations: {}

database:
  # The URL of the schema's owner. A change to the Secret needs no restart.
  secretName: wakeline-database
  key: url
  # A Secret whose ca.crt signed the server's certificate, for sslmode=verify-full.
  caSecretName: ""
  # For each replica.
  connections: 8
  # Existing roles, for jobEvents, dispatcher and sessionHealth. The migration job grants each what
  # its service needs, and that service never sees the owner's URL. For example:
  #   jobEvents: {name: job_events, secretName: wakeline-job-events, key: url}
  roles: {}

# The deployment's token, which the services show to each other.
token:
  secretName: wakeline-token
  key: token

tls:
  # Turn it off only where a mesh encrypts the traffic.
  enabled: true
  # With tls.crt, tls.key and ca.crt. Every pod serves this certificate, and shows it as a client.
  secretName: wakeline-tls
  # The services and the console accept only callers with a certificate from ca.crt.
  mutual: true

# Issuers whose tokens stand in for Wakeline's own. See docs/security.md#workload-identity. With
# `inCluster: true`, an issuer's keys come from this cluster's API server.
identity:
  issuers: []

# Flags of `wakeline serve`, for all three services. For example: {claim-lease: 45s}
settings: {}
# How long a stopping replica waits for open deliveries. The pods' grace period follows it.
drainSeconds: 10
logFilter: warn,wakeline=info

otlp:
  # Such as http://collector.monitoring:4318. Without it, nothing is exported.
  endpoint: ""
  protocol: http/protobuf

# For the services and the console.
extraEnv: []

# Each component may override any of these.
defaults:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    cpuUtilization: 70
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  maxUnavailable: 1
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  serviceAccountName: ""
  # Where the platform assigns the UID, as OpenShift does, set the three ids to null.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
  # Such as a database's proxy. Each is a sidecar: it starts first, stops last, and lets the migration end.
  extraContainers: []
  extraVolumes: []
  extraVolumeMounts: []

jobEvents: {}
dispatcher: {}
sessionHealth: {}
console: {}

# Reports Kubernetes Jobs. See docs/kubernetes-jobs.md.
watcher:
  enabled: false
  # Each namespace to watch, and the Secret whose token decides what its Jobs can wake. For example:
  #   builds: {secretName: wakeline-builds, key: token}
  namespaces: {}
  # How long a pod may be unable to start before its Job fails. Any other wait this long checks in.
  startPatience: 10m

gateway:
  image:
    repository: docker.io/nginxinc/nginx-unprivileged
    tag: 1.30-alpine
    digest: ""
    pullPolicy: IfNotPresent
  workers: 2
  service:
    type: ClusterIP
    port: 7430
    annotations: {}
    loadBalancerSourceRanges: []
  # Clients, and browsers, must show a certificate as well as a token.
  clientCertificates: false
  # A Secret whose ca.crt signs those. It must be another authority than the services' own.
  clientCaSecretName: ""
  # Another certificate, for clients that ask for one of these names.
  publicTls:
    hosts: []
    secretName: ""

networkPolicy:
  enabled: true
  # Who may reach the gateway, as NetworkPolicy peers. If empty, anyone may.
  clients: []
  # Who may reach the port of probes and metrics.
  scrapers:
    - namespaceSelector: {}
  # Egress rules. Narrow each with a `to`.
  database:
    - ports: [{port: 5432}]
  collector:
    - ports: [{port: 4317}, {port: 4318}]
  # From the watcher.
  apiServer:
    - ports: [{port: 443}, {port: 6443}]
  # From the services, if there are any identity.issuers.
  issuers:
    - ports: [{port: 443}, {port: 6443}]

monitoring:
  # These two need the Prometheus operator. Give them the labels that it selects by.
  podMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # ConfigMaps for Grafana's dashboard sidecar.
  dashboards:
    enabled: false
    labels:
      grafana_dashboard: "1"
