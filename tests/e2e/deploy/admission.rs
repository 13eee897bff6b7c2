//! A real kube-apiserver judges the chart and the example.

use std::rc::Rc;

use serde_json::{Value, json};
use wakeline_harness::{Ran, in_repository};

use super::{
    api_server::ApiServer,
    chart::{CHART, RELEASE, objects, template},
    cluster::roles,
    files::read,
    network::Network,
};

const IN_NAMESPACE: [&str; 2] = ["--namespace", RELEASE];

async fn with_a_restricted_namespace() -> ApiServer {
    let api = ApiServer::on(&Rc::new(Network::start())).await;
    // Only a pod is refused outright. A workload gets a warning, which `create` makes an error.
    let labels = json!({
        "pod-security.kubernetes.io/enforce": "restricted",
        "pod-security.kubernetes.io/warn": "restricted",
    });
    let metadata = json!({ "name": RELEASE, "labels": labels });
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
    api.run("kubectl", &["create", "--filename=-"], &namespace.to_string()).await.ok();
    api
}

/// Passes objects through validation and admission, and stores none.
async fn create(api: &ApiServer, yaml: &str) -> Ran {
    let strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"];
    let args = [&["create", "--filename=-"], &strictly[..], &IN_NAMESPACE].concat();
    api.run("kubectl", &args, yaml).await
}

async fn helm(api: &ApiServer, verb: &str, values: &Value) {
    // No kubelet would ever end the migration's job.
    let flags = ["--no-hooks", "--values=-", "--set=image.repository=example.com/wakeline"];
    let chart = in_repository(CHART);
    let args = [&[verb, RELEASE, chart.to_str().unwrap()], &flags[..], &IN_NAMESPACE].concat();
    api.run("helm", &args, &values.to_string()).await.ok();
}

/// Every option but the Prometheus operator's objects, whose definitions this server lacks.
fn everything() -> Value {
    let peers = json!([{ "namespaceSelector": { "matchLabels": { "team": "agents" } } }]);
    json!({
        "imagePullSecrets": [{ "name": "registry" }],
        "database": { "caSecretName": "postgres-ca", "roles": roles() },
        "settings": { "claim-lease": "45s", "attempts": 7 },
        "otlp": { "endpoint": "http://collector:4317", "protocol": "grpc" },
        "extraEnv": [{ "name": "OTEL_TRACES_SAMPLER", "value": "always_on" }],
        "defaults": {
            "autoscaling": { "enabled": true },
            "maxUnavailable": "25%",
            "podAnnotations": { "example.com/owner": "platform" },
            "podLabels": { "team": "platform" },
            "nodeSelector": { "kubernetes.io/os": "linux" },
            "tolerations": [{ "key": "dedicated", "operator": "Exists" }],
            "priorityClassName": "system-cluster-critical",
            "serviceAccountName": "wakeline",
        },
        "gateway": {
            "service": { "type": "LoadBalancer", "port": 443, "annotations": { "a": "b" }, "loadBalancerSourceRanges": ["192.0.2.0/24"] },
            "clientCertificates": true,
            "clientCaSecretName": "clients",
            "publicTls": { "hosts": ["*.example.com"], "secretName": "public" },
        },
        "serviceAccount": { "create": true },
        "watcher": { "enabled": true, "namespaces": { RELEASE: { "secretName": "builds" } } },
        "identity": { "issuers": [{ "issuer": "https://a.test", "audience": "a", "inCluster": true, "rules": [] }] },
        "networkPolicy": { "clients": peers, "scrapers": peers },
        "monitoring": { "dashboards": { "enabled": true } },
    })
}

#[tokio::test]
async fn the_api_server_accepts_it_all_under_strict_validation_and_the_restricted_profile() {
    let api = with_a_restricted_namespace().await;
    let bare = json!({ "tls": { "enabled": false }, "networkPolicy": { "enabled": false } });
    let example = read(in_repository("deploy/examples/agent.yaml"));
    let mut manifests = vec![example.clone()];
    for (release, values) in
        [(RELEASE, json!({})), (RELEASE, bare), (&"x".repeat(53), everything())]
    {
        manifests.push(template(release, &values).await.ok().stdout);
    }
    for yaml in &manifests {
        create(&api, yaml).await.ok();
        let mut pods = String::new();
        for workload in objects(yaml).await {
            let Some(template) = workload["spec"].get("template") else { continue };
            let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "spec": template["spec"] });
            pod["metadata"] = json!({ "name": "pod" });
            if workload["kind"] == "StatefulSet" {
                let claim =
                    json!({ "name": "home", "persistentVolumeClaim": { "claimName": "a" } });
                pod["spec"]["volumes"].as_array_mut().unwrap().push(claim);
            }
            pods += &pod.to_string();
        }
        create(&api, &pods).await.ok();
    }

    // Both checks bite.
    create(&api, &example.replace("stdin:", "stdinn:")).await.fails(1, "unknown field");
    let root = example.replace("runAsUser: 65532", "runAsUser: 0");
    create(&api, &root).await.fails(1, "would violate PodSecurity \"restricted");

    // No option changes a field that an upgrade may not.
    helm(&api, "install", &json!({})).await;
    helm(&api, "upgrade", &everything()).await;
}
