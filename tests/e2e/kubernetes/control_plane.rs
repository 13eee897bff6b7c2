//! etcd, kube-apiserver with RBAC, and controllers, on a loopback address of the test's own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use axum::http::Request;
use kube::config::{Config, Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;
use wakeline_harness::{Certificates, Process, TOKEN, eventually, tool};

pub const ISSUER: &str = "https://kubernetes.default.svc.cluster.local";

pub struct ControlPlane {
    pub address: String,
    pub certificates: Certificates,
    client: kube::Client,
    processes: Vec<Process>,
    folder: TempDir,
}

impl ControlPlane {
    pub async fn start() -> Self {
        let address =
            format!("127.{}.{}.{}", fastrand::u8(64..), fastrand::u8(..), fastrand::u8(1..255));
        let (certificates, folder) = (Certificates::new(&[&address]), tempfile::tempdir().unwrap());
        let admin =
            kubeconfig(&address, &certificates.ca, TOKEN, &folder.path().join("admin.json"));
        let config = Config::from_custom_kubeconfig(
            Kubeconfig::read_from(admin).unwrap(),
            &Default::default(),
        )
        .await;
        let client = config.unwrap().try_into().unwrap();
        let mut plane =
            Self { address: address.clone(), certificates, client, processes: Vec::new(), folder };

        let (etcd, peers) = (format!("http://{address}:2379"), format!("http://{address}:2380"));
        plane.run("etcd", &format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd} --advertise-client-urls={etcd}
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"
        ));
        fs::write(plane.path("tokens.csv"), format!("{TOKEN},admin,admin,system:masters\n"))
            .unwrap();
        for (name, file) in
            [("tls.crt", &plane.certificates.cert), ("tls.key", &plane.certificates.key)]
        {
            fs::copy(file, plane.path(name)).unwrap();
        }
        plane.run("kube-apiserver", &format!(
            "--etcd-servers={etcd} --bind-address={address} --advertise-address={address}
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.78.0.0/24 --authorization-mode=RBAC
             --token-auth-file=tokens.csv --tls-cert-file=tls.crt --tls-private-key-file=tls.key
             --service-account-issuer={ISSUER} --service-account-key-file=tls.crt
             --service-account-signing-key-file=tls.key --disable-admission-plugins=ServiceAccount"
        ));
        let is_ready =
            async || plane.client.request_text(Request::get("/readyz").body(vec![]).unwrap()).await;
        eventually("the API server", is_ready).await;
        plane
    }

    pub fn run_the_job_controllers(&mut self) {
        let flags = "--kubeconfig=admin.json --secure-port=0 --leader-elect=false
                     --controllers=job-controller,ttl-after-finished-controller,garbage-collector-controller";
        self.run("kube-controller-manager", flags);
    }

    fn run(&mut self, program: &str, flags: &str) {
        let mut command = Command::new(tool(&format!("deploy/bin/{program}")));
        command.args(flags.split_whitespace());
        self.spawn(program, command);
    }

    pub fn spawn(&mut self, name: &str, mut command: Command) {
        command.env_clear().current_dir(self.folder.path());
        self.processes.insert(0, Process::spawn(command, &self.path(&format!("{name}.log"))));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn kubeconfig_for(&self, token: &str) -> PathBuf {
        kubeconfig(&self.address, &self.certificates.ca, token, &self.path("account.json"))
    }

    /// As the cluster's admin.
    pub async fn call(&self, method: &str, path: &str, body: Value) -> kube::Result<Value> {
        let kind =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header("content-type", kind);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        self.client.request(request.body(body).unwrap()).await
    }

    pub async fn create(&self, path: &str, object: Value) -> Value {
        self.call("POST", path, object).await.unwrap()
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        self.call("GET", path, Value::Null).await.unwrap()["items"].as_array().unwrap().clone()
    }

    pub async fn add_namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", json!({ "metadata": { "name": name } })).await;
    }

    /// `spec` is a TokenRequest's.
    pub async fn token(&self, namespace: &str, account: &str, spec: Value) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        self.create(&path, json!({ "spec": spec })).await["status"]["token"]
            .as_str()
            .unwrap()
            .into()
    }
}

fn kubeconfig(address: &str, ca: &Path, token: &str, file: &Path) -> PathBuf {
    let cluster =
        json!({ "server": format!("https://{address}:6443"), "certificate-authority": ca });
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": "test", "cluster": cluster }],
        "users": [{ "name": "test", "user": { "token": token } }],
        "contexts": [{ "name": "test", "context": { "cluster": "test", "user": "test" } }],
        "current-context": "test",
    });
    fs::write(file, config.to_string()).unwrap();
    file.into()
}
