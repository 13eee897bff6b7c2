//! What the chart makes of its values, with no cluster.

use serde_json::{Value, json};
use wakeline_harness::in_repository;

use super::{
    chart::{CHART, RELEASE, of_kind, offline, render, selects, template},
    cluster::roles,
    files::items,
};

#[tokio::test]
async fn helm_finds_no_fault_in_the_chart() {
    let lint = offline("helm", |helm, _| {
        helm.args(["lint", "--strict", "--set=image.repository=example.com/wakeline"]);
        helm.arg(in_repository(CHART));
    });
    lint.await.ok();
}

#[tokio::test]
async fn a_mistake_in_the_values_is_refused_by_name() {
    let backwards = json!({ "enabled": true, "minReplicas": 9 });
    for (values, words) in [
        (json!({ "image": { "repository": "" } }), "set image.repository"),
        (json!({ "dispatcher": { "replica": 3 } }), "'replica' not allowed"),
        (json!({ "token": { "value": "secret" } }), "'value' not allowed"),
        (json!({ "settings": { "token": "secret" } }), "use token.secretName"),
        (json!({ "settings": { "tls-ca": "/ca" } }), "the chart sets itself"),
        (json!({ "console": { "autoscaling": backwards } }), "above its maxReplicas"),
        (json!({ "image": { "digest": "latest" } }), "digest"),
        (json!({ "watcher": { "enabled": true } }), "needs watcher.namespaces"),
        (json!({ "gateway": { "clientCertificates": true } }), "needs gateway.clientCaSecretName"),
        (
            json!({ "gateway": { "clientCertificates": true, "clientCaSecretName": "wakeline-tls" } }),
            "another authority",
        ),
        (json!({ "gateway": { "publicTls": { "hosts": ["a.example.com"] } } }), "needs both"),
        (
            json!({ "tls": { "enabled": false }, "gateway": { "clientCertificates": true } }),
            "need tls.enabled",
        ),
    ] {
        template(RELEASE, &values).await.fails(1, words);
    }
}

#[tokio::test]
async fn each_deployment_has_a_budget_and_an_autoscaler_owns_its_count() {
    let objects = render(&json!({
        "defaults": { "autoscaling": { "enabled": true } },
        "console": { "autoscaling": { "enabled": false }, "replicas": 1 },
    }))
    .await;
    assert_eq!(of_kind(&objects, "Deployment").count(), 5);
    for deployment in of_kind(&objects, "Deployment") {
        let (name, spec) = (&deployment["metadata"]["name"], &deployment["spec"]);
        let labels = &spec["template"]["metadata"]["labels"];
        let budgets = of_kind(&objects, "PodDisruptionBudget");
        let budgets = budgets.filter(|it| selects(&it["spec"]["selector"]["matchLabels"], labels));
        assert_eq!(budgets.count(), 1, "{name}");
        let mut scalers = of_kind(&objects, "HorizontalPodAutoscaler");
        let is_scaled = scalers.any(|it| it["spec"]["scaleTargetRef"]["name"] == *name);
        assert_eq!(is_scaled, name != "wakeline-console");
        assert_eq!(is_scaled, spec["replicas"].is_null(), "{name}");
    }
}

#[tokio::test]
async fn with_roles_only_the_migration_has_the_owners_url() {
    let objects = render(&json!({ "database": { "roles": roles() } })).await;
    let has_it =
        |object: &&Value| object["spec"]["template"].to_string().contains("wakeline-database");
    let kinds: Vec<_> = objects.iter().filter(has_it).map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["Job"]);
    assert_eq!(of_kind(&objects, "Secret").count(), 0);
}

#[tokio::test]
async fn every_pod_takes_a_digest_an_assigned_uid_an_account_and_more_containers_and_volumes() {
    let digest = format!("sha256:{}", "5".repeat(64));
    let objects = render(&json!({
        "image": { "digest": digest },
        "gateway": { "image": { "digest": digest } },
        "serviceAccount": { "create": true, "annotations": { "example.com/role": "database" } },
        "watcher": { "enabled": true, "namespaces": { "builds": { "secretName": "builds" } } },
        "defaults": {
            "podSecurityContext": { "runAsUser": null, "runAsGroup": null, "fsGroup": null },
            "securityContext": { "seLinuxOptions": { "level": "s0:c1,c2" } },
            "extraContainers": [{ "name": "proxy", "image": "example.com/proxy" }],
            "extraVolumes": [{ "name": "scratch", "emptyDir": {} }],
            "extraVolumeMounts": [{ "name": "scratch", "mountPath": "/scratch" }],
        },
    }))
    .await;
    let pods = Vec::from_iter(objects.iter().filter_map(|it| it.pointer("/spec/template/spec")));
    assert_eq!(pods.len(), 7);
    for pod in pods {
        let own = &pod["containers"][0];
        assert!(own["image"].as_str().unwrap().ends_with(&format!("@{digest}")), "{pod}");
        let expected =
            json!({ "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } });
        assert_eq!(pod["securityContext"], expected);
        assert!(
            own["securityContext"]["seLinuxOptions"].is_object()
                && own["securityContext"]["readOnlyRootFilesystem"] == true
        );
        assert_eq!(
            pod["initContainers"],
            json!([{ "name": "proxy", "image": "example.com/proxy", "restartPolicy": "Always" }])
        );
        assert!(
            [&pod["volumes"], &own["volumeMounts"]]
                .iter()
                .all(|all| items(all).iter().any(|it| it["name"] == "scratch"))
        );
        assert!(
            of_kind(&objects, "ServiceAccount")
                .any(|it| it["metadata"]["name"] == pod["serviceAccountName"])
        );
        assert_eq!(pod["automountServiceAccountToken"], own["name"] == "watcher");
    }
}
