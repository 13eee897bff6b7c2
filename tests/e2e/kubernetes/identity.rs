//! A service account's token, from the API server, under the rules that the chart writes.

use std::fs;

use serde_json::json;
use wakeline_harness::Deployment;

use super::control_plane::{ControlPlane, ISSUER};
use crate::{
    deploy::chart::{of_kind, render},
    tenants::scene::{conversation, fail, host, job},
};

#[tokio::test]
async fn a_pod_is_its_own_host_and_no_other_account_or_audience_gets_in() {
    let plane = ControlPlane::start().await;
    for name in ["wakeline", "agents", "others"] {
        plane.add_namespace(name).await;
        let account = json!({ "metadata": { "name": "default" } });
        plane.create(&format!("/api/v1/namespaces/{name}/serviceaccounts"), account).await;
    }
    let spec = json!({ "serviceAccountName": "default", "containers": [{ "name": "agent", "image": "agent" }] });
    plane
        .create(
            "/api/v1/namespaces/agents/pods",
            json!({ "metadata": { "name": "agent-0" }, "spec": spec }),
        )
        .await;

    let rule = json!({
        "claims": { "sub": "system:serviceaccount:agents:*" },
        "tenant": "acme",
        "scopes": ["runner", "wake", "host"],
        "hosts": ["{/kubernetes.io/pod/name}"],
    });
    let issuer =
        json!({ "issuer": ISSUER, "audience": "wakeline", "inCluster": true, "rules": [rule] });
    let objects = render(&json!({ "identity": { "issuers": [issuer] } })).await;
    let mut files =
        of_kind(&objects, "ConfigMap").filter_map(|it| it["data"]["identities.yaml"].as_str());
    // What the pod's DNS and its projected volume would give.
    let rules = files
        .next()
        .unwrap()
        .replace("https://kubernetes.default.svc/", &format!("https://{}:6443/", plane.address));
    let file = plane.path("identities.yaml");
    fs::write(&file, rules.replace("/etc/wakeline/cluster/", plane.path("").to_str().unwrap()))
        .unwrap();
    fs::copy(&plane.certificates.ca, plane.path("ca.crt")).unwrap();
    fs::write(plane.path("token"), plane.token("wakeline", "default", json!({})).await).unwrap();
    let stack = Deployment::with(&[("WAKELINE_IDENTITIES", file.to_str().unwrap())]).await;

    let of_pod = json!({ "audiences": ["wakeline"], "boundObjectRef": { "kind": "Pod", "name": "agent-0" } });
    let pod = stack.client.with_token(&plane.token("agents", "default", of_pod).await).unwrap();
    let agent = host(&pod, "agent-0");
    fail(
        &pod,
        pod.create_job(job("a").wake(conversation("agent-0:chat"))).await.unwrap().job.id,
        "broke",
    )
    .await;
    assert!(agent.woken("chat", 1).await[0].text.contains("broke"));
    assert_eq!(pod.tenant(None).await.unwrap().name.as_str(), "acme");
    let trespass = pod.create_job(job("b").wake(conversation("agent-1:chat"))).await;
    assert_eq!(trespass.unwrap_err().reason(), Some("OTHER_HOST"));

    for (namespace, spec, cause) in [
        (
            "others",
            json!({ "audiences": ["wakeline"] }),
            "no rule admits \"system:serviceaccount:others:default\"",
        ),
        ("agents", json!({}), "its audience must be \"wakeline\""),
        ("agents", json!({ "audiences": ["wakeline"] }), "/kubernetes.io/pod/name names no host"),
    ] {
        let refused =
            stack.client.with_token(&plane.token(namespace, "default", spec).await).unwrap();
        let refusal = refused.tenant(None).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
