//! The one address for clients, under real nginx with the chart's configuration.

use prost::Message;
use prost_types::FileDescriptorSet;
use serde_json::json;
use wakeline_harness::TOKEN;

use super::{
    cluster::{CA, Cluster, URL},
    files::{read, text},
};

const INTERNAL: [&str; 2] = ["TerminalEventService", "SessionEventService"];
const OWN_CERTIFICATE: [&str; 4] =
    ["--cert", "/secrets/wakeline-tls/tls.crt", "--key", "/secrets/wakeline-tls/tls.key"];

#[track_caller]
fn has(answer: &str, words: &str) {
    assert!(answer.contains(words), "no {words:?} in {answer}");
}

#[tokio::test]
async fn every_public_service_is_routed_and_nothing_internal_is() {
    let cluster = Cluster::with(json!({ "defaults": { "replicas": 1 } })).await;
    let bearer = format!("authorization: Bearer {TOKEN}");
    let options = ["--cacert", CA, "--header", &bearer];
    let files = FileDescriptorSet::decode(wakeline_proto::DESCRIPTORS).unwrap().file;
    let services =
        files.iter().filter(|it| it.package() == "wakeline.v1").flat_map(|it| &it.service);
    let mut refused = 0;
    for service in services {
        let url = format!("{URL}/wakeline.v1.{}/{}", service.name(), service.method[0].name());
        let answer = cluster.operator.call(&url, &[], &options).await;
        if INTERNAL.contains(&service.name()) {
            has(&answer, "the gateway does not route that service");
            refused += 1;
        } else {
            // The request is empty. The wrong service would say that it is not implemented.
            let is_read =
                ["0", "3"].iter().any(|code| answer.contains(&format!("grpc-status: {code}\r")));
            assert!(is_read, "{url}: {answer}");
        }
    }
    assert_eq!(refused, INTERNAL.len());

    // Over nginx's default limit, which counts all that a stream ever sends: 2 MiB in field 15.
    let large = [&[0x7a, 0x80, 0x80, 0x80, 0x01][..], &vec![0; 2 << 20]].concat();
    let url = format!("{URL}/wakeline.v1.RuntimeService/Connect");
    has(&cluster.operator.call(&url, &large, &options).await, "grpc-status: 3\r");

    let foreign = cluster.operator.call(&format!("{URL}/other.Service/Call"), &[], &options).await;
    has(&foreign, "grpc-status: 12");

    let get = async |path: &str| cluster.operator.fetch(&format!("{URL}{path}"), &options).await;
    has(&get("/health?deep=1").await, "activeWorkReporting");
    has(&get("/").await, "content-type: text/html");
    has(&get("/metrics").await, "HTTP/2 404");

    // Going around the gateway takes a certificate as well as a token.
    let direct = "https://wakeline-session-health-peers.wakeline.svc:7430/health?deep=1";
    has(&cluster.operator.fetch(direct, &options).await, "curl: (");
    let certified = [&options[..], &OWN_CERTIFICATE].concat();
    has(&cluster.operator.fetch(direct, &certified).await, "activeWorkReporting");
}

#[tokio::test]
async fn a_public_name_has_its_own_certificate_which_is_renewed_with_no_restart() {
    let mut cluster = Cluster::start().await;
    let name = "wakes.example.com";
    cluster.set_certificate("public", &[name]);
    let public = json!({ "hosts": [name], "secretName": "public" });
    cluster.set_certificate("clients", &["laptop"]);
    let gateway =
        json!({ "publicTls": public, "clientCertificates": true, "clientCaSecretName": "clients" });
    let values = json!({ "defaults": { "replicas": 1 }, "dispatcher": { "replicas": 0 }, "gateway": gateway });
    cluster.install(values).await;
    cluster.network.add_name(name, cluster.replicas("gateway").next().unwrap().address);
    let get = async |ca: &str, certificate: &[&str]| {
        let options = [&["--cacert", ca], certificate].concat();
        cluster.operator.fetch(&format!("https://{name}:7430/"), &options).await
    };
    has(&get("/secrets/public/ca.crt", &OWN_CERTIFICATE).await, "HTTP/2 200");
    has(&get("/secrets/public/ca.crt", &[]).await, "No required SSL certificate");

    // A client's certificate opens the gateway, and no service behind it.
    let clients = ["--cert", "/secrets/clients/tls.crt", "--key", "/secrets/clients/tls.key"];
    has(&get("/secrets/public/ca.crt", &clients).await, "HTTP/2 200");
    let direct = "https://wakeline-session-health-peers.wakeline.svc:7430/livez";
    let trusting = ["--cacert", CA];
    has(&cluster.operator.fetch(direct, &[&trusting[..], &clients].concat()).await, "curl: (");
    has(
        &cluster.operator.fetch(direct, &[&trusting[..], &OWN_CERTIFICATE].concat()).await,
        "HTTP/2 200",
    );

    cluster.set_secret("old", "ca.crt", &read(cluster.secret("public", "ca.crt")));
    cluster.set_certificate("public", &[name]);
    has(&get("/secrets/public/ca.crt", &OWN_CERTIFICATE).await, "HTTP/2 200");
    has(&get("/secrets/old/ca.crt", &OWN_CERTIFICATE).await, "curl: (");

    // Its name in the cluster still has the other. A service with no replica is one to try again.
    let url = format!("{URL}/wakeline.v1.ContinuationService/ListContinuations");
    let options = [&["--cacert", CA], &OWN_CERTIFICATE[..]].concat();
    has(&cluster.operator.call(&url, &[], &options).await, "grpc-status: 14");
}

#[tokio::test]
async fn it_all_runs_without_tls_and_with_a_collector_that_is_not_there() {
    let mut cluster = Cluster::with(json!({
        "defaults": { "replicas": 1 },
        "tls": { "enabled": false },
        "otlp": { "endpoint": "http://collector.monitoring.svc:4318" },
        "settings": { "claim-lease": "45s", "wakes-per-day": 10000 },
    }))
    .await;
    cluster.operator.env.remove("WAKELINE_TLS_CA");
    cluster.operator.env.insert("WAKELINE_URL".into(), URL.replace("https", "http"));
    let job = cluster.wakeline(&["job", "create", "--key", "nightly", "--wake", "bot:chat"]).await;
    assert_eq!(cluster.wakeline(&["health"]).await["runtimes"], 0);
    cluster.wakeline(&["job", "report", text(&job["job_id"]), "--exit-code", "1"]).await;
    let wake = cluster.wakeline(&["continuation", "show", text(&job["continuation_id"])]).await;
    assert_eq!(wake["state"], "pending");

    let log = cluster.replicas("job-events").next().unwrap().log();
    let first: serde_json::Value = serde_json::from_str(log.lines().next().unwrap()).unwrap();
    assert!(first.is_object(), "{log}");
}
