//! What a kubelet would do for a pod. None can run here, so the test writes each status and log.

use std::{fs, process::Command};

use serde_json::{Value, json};
use wakeline_harness::{eventually, in_repository, languages::python};

use super::control_plane::ControlPlane;

pub const NODE: &str = "node-1";

pub async fn add_to(plane: &mut ControlPlane) {
    let mut kubelet = Command::new(python());
    kubelet.arg(in_repository("tests/e2e/kubernetes/kubelet.py"));
    kubelet.args([&plane.address, "tls.crt", "tls.key", "."]);
    plane.spawn("kubelet", kubelet);
    let status = json!({
        "addresses": [{ "type": "InternalIP", "address": plane.address }],
        "daemonEndpoints": { "kubeletEndpoint": { "Port": 10250 } },
    });
    plane.create("/api/v1/nodes", json!({ "metadata": { "name": NODE }, "status": status })).await;
    eventually("the kubelet", async || {
        tokio::net::TcpStream::connect((&*plane.address, 10250)).await
    })
    .await;
}

pub struct Pod<'a> {
    pub plane: &'a ControlPlane,
    pub namespace: &'a str,
    pub name: String,
}

impl Pod<'_> {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    pub async fn set_status(&self, status: Value) {
        self.plane
            .call("PATCH", &format!("{}/status", self.path()), json!({ "status": status }))
            .await
            .unwrap();
    }

    /// `container` has the state of its one container.
    pub async fn is(&self, phase: &str, mut container: Value) {
        for (name, value) in [("name", "main"), ("image", "builder"), ("imageID", "")] {
            container[name] = value.into();
        }
        self.set_status(json!({ "phase": phase, "containerStatuses": [container] })).await;
    }

    /// `run` is `main`, or `main.previous`.
    pub fn prints(&self, run: &str, log: &str) {
        fs::write(self.plane.path(&format!("{}.{run}", self.name)), log).unwrap();
    }

    pub async fn runs(&self, log: &str) {
        self.prints("main", log);
        self.is("Running", json!({ "state": { "running": {} } })).await;
    }

    pub async fn exits(&self, code: i32, reason: &str) {
        let state = json!({ "state": { "terminated": { "exitCode": code, "reason": reason } } });
        self.is(if code == 0 { "Succeeded" } else { "Failed" }, state).await;
    }

    pub async fn waits(&self, reason: &str, message: &str) {
        self.is(
            "Pending",
            json!({ "state": { "waiting": { "reason": reason, "message": message } } }),
        )
        .await;
    }

    pub async fn is_asked_to_go(&self) {
        let asked = async || {
            let pod = self.plane.call("GET", &self.path(), Value::Null).await.unwrap();
            pod["metadata"].get("deletionTimestamp").map(drop).ok_or(pod)
        };
        eventually("the pod's deletion", asked).await;
    }

    pub async fn is_gone(&self) {
        let look =
            async || self.plane.call("GET", &self.path(), Value::Null).await.map_or(Ok(()), Err);
        eventually("the pod go", look).await;
    }

    /// Its log goes with it.
    pub async fn goes(&self) {
        _ = fs::remove_file(self.plane.path(&format!("{}.main", self.name)));
        _ = self.plane.call("DELETE", &self.path(), json!({ "gracePeriodSeconds": 0 })).await;
    }

    /// Waits until its log has been fetched, as it would be within a real pod's grace period.
    pub async fn has_had_its_log_read(&self) {
        let served = async || {
            let log = fs::read_to_string(self.plane.path("kubelet.log")).unwrap();
            log.contains(&format!("/{}/main", self.name)).then_some(()).ok_or(log)
        };
        eventually("its log read", served).await;
    }
}
