//! Two watchers with the chart's arguments and rights, and two namespaces of different tenants.

use std::{cell::RefCell, fs, path::PathBuf};

use serde_json::{Value, json};
use wakeline_client::{Client, ContinuationFilter, ContinuationState, Job, JobId, Scope, Wake};
use wakeline_harness::{Deployment, Process, Proxy, TestHost, Upstream, User, eventually, when};

use super::{
    control_plane::ControlPlane,
    node::{self, NODE, Pod},
};
use crate::{
    deploy::chart::{RELEASE, of_kind, render},
    tenants::scene::{Holder, host, on_hosts},
};

/// Each is also its tenant's name.
pub const NAMESPACES: [&str; 2] = ["builds", "research"];

pub struct Scene {
    watchers: RefCell<Vec<Process>>,
    /// Between the watchers and Wakeline.
    pub network: Proxy,
    tenants: Vec<(Client, TestHost)>,
    arguments: Vec<String>,
    user: User,
    _stack: Deployment,
    pub plane: ControlPlane,
}

pub struct KubeJob<'a> {
    pub scene: &'a Scene,
    pub namespace: &'static str,
    pub name: &'static str,
    pub id: JobId,
}

impl Scene {
    pub async fn start() -> Self {
        let (mut plane, stack) = tokio::join!(ControlPlane::start(), Deployment::start());
        plane.run_the_job_controllers();
        node::add_to(&mut plane).await;
        // The last has no token, and must hold up no other.
        let all = [NAMESPACES[0], NAMESPACES[1], "forgotten"];
        let namespaces = Value::from_iter(all.map(|name| (name, json!({ "secretName": name }))));
        let values = json!({ "watcher": { "enabled": true, "namespaces": namespaces, "startPatience": "4s" } });
        let objects = render(&values).await;
        for name in all.into_iter().chain([RELEASE]) {
            plane.add_namespace(name).await;
        }
        for (kind, api) in [("ServiceAccount", "api/v1"), ("Role", RBAC), ("RoleBinding", RBAC)] {
            for object in of_kind(&objects, kind) {
                let namespace = object["metadata"]["namespace"].as_str().unwrap_or(RELEASE);
                plane
                    .create(
                        &format!("/{api}/namespaces/{namespace}/{}s", kind.to_lowercase()),
                        object.clone(),
                    )
                    .await;
            }
        }

        let (network, mut user) =
            (Proxy::to(Upstream::Tcp(stack.job_events.address())).await, User::new());
        let mut pods = of_kind(&objects, "Deployment").map(|it| &it["spec"]["template"]["spec"]);
        let pod = pods.find(|it| it["containers"][0]["name"] == "watcher").unwrap();
        let token =
            plane.token(RELEASE, pod["serviceAccountName"].as_str().unwrap(), json!({})).await;
        user.set("KUBECONFIG", plane.kubeconfig_for(&token)).set("WAKELINE_URL", network.url());
        let in_home = |word: &Value| {
            word.as_str().unwrap().replace("/etc/wakeline/tokens", user.home().to_str().unwrap())
        };
        let arguments =
            pod["containers"][0]["args"].as_array().unwrap().iter().map(in_home).collect();
        let mut tenants = Vec::new();
        for name in NAMESPACES {
            let own = Holder::issue(
                &stack.client,
                name,
                on_hosts(&[Scope::Runner, Scope::Wake], "agent-*"),
            )
            .await;
            fs::write(user.home().join(name), own.secret).unwrap();
            let admin = Holder::admin(&stack, name).await.client;
            tenants.push((admin.clone(), host(&admin, "agent-0")));
        }
        let scene = Self {
            watchers: RefCell::default(),
            network,
            tenants,
            arguments,
            user,
            _stack: stack,
            plane,
        };
        scene.start_the_watchers();
        scene
    }

    pub fn start_the_watchers(&self) {
        let watcher = |log: PathBuf| {
            let arguments = Vec::from_iter(self.arguments.iter().map(String::as_str));
            Process::spawn(self.user.wakeline_command(&arguments), &log)
        };
        self.watchers
            .replace(["one.log", "two.log"].map(|log| watcher(self.user.home().join(log))).into());
    }

    pub fn kill_the_watchers(&self) {
        self.watchers.take();
    }

    pub async fn job(&self, name: &'static str, edit: impl FnOnce(&mut Value)) -> KubeJob<'_> {
        self.job_in(NAMESPACES[0], name, edit).await
    }

    /// It wakes the conversation that has its name.
    pub async fn job_in(
        &self,
        namespace: &'static str,
        name: &'static str,
        edit: impl FnOnce(&mut Value),
    ) -> KubeJob<'_> {
        let container = json!({
            "name": "main",
            "image": "builder",
            "command": ["make", "all the things"],
            "env": [{ "name": "REGISTRY_PASSWORD", "value": "correct-horse-9" }],
            "resources": { "limits": { "memory": "64Mi" } },
        });
        let pod = json!({ "restartPolicy": "Never", "nodeName": NODE, "containers": [container] });
        let mut job = json!({
            "metadata": { "name": name, "annotations": { "wakeline/wake": format!("agent-0:{name}") } },
            "spec": { "backoffLimit": 0, "template": { "spec": pod } },
        });
        edit(&mut job);
        let created =
            self.plane.create(&format!("/apis/batch/v1/namespaces/{namespace}/jobs"), job).await;
        KubeJob {
            scene: self,
            namespace,
            name,
            id: created["metadata"]["uid"].as_str().unwrap().parse().unwrap(),
        }
    }

    pub fn tenant(&self, name: &str) -> &(Client, TestHost) {
        &self.tenants[NAMESPACES.iter().position(|it| *it == name).unwrap()]
    }
}

pub const RBAC: &str = "apis/rbac.authorization.k8s.io/v1";

impl KubeJob<'_> {
    pub fn client(&self) -> &Client {
        &self.scene.tenant(self.namespace).0
    }

    pub async fn call(&self, method: &str, body: Value) -> kube::Result<Value> {
        let path = format!("/apis/batch/v1/namespaces/{}/jobs/{}", self.namespace, self.name);
        self.scene.plane.call(method, &path, body).await
    }

    /// Waits until the Job's JSON has these words.
    pub async fn shows(&self, words: &str) -> Value {
        let look = async || {
            when(self.call("GET", Value::Null).await.unwrap(), |it| it.to_string().contains(words))
        };
        eventually(&format!("{} show {words}", self.name), look).await
    }

    pub async fn is_gone(&self) {
        eventually("the Job go", async || {
            when(self.call("GET", Value::Null).await, Result::is_err)
        })
        .await
        .unwrap_err();
    }

    /// The next of its pods that no kubelet has touched.
    pub async fn pod(&self) -> Pod<'_> {
        let path = format!(
            "/api/v1/namespaces/{}/pods?labelSelector=job-name%3D{}",
            self.namespace, self.name
        );
        let fresh = async || {
            let pods = self.scene.plane.list(&path).await;
            pods.iter().find(|it| it["status"]["containerStatuses"].is_null()).cloned().ok_or(pods)
        };
        let name =
            eventually("a new pod", fresh).await["metadata"]["name"].as_str().unwrap().into();
        Pod { plane: &self.scene.plane, namespace: self.namespace, name }
    }

    pub async fn running_pod(&self, log: &str) -> Pod<'_> {
        let pod = self.pod().await;
        pod.runs(log).await;
        self.becomes("running", |job| job.started_at.is_some()).await;
        pod
    }

    pub async fn becomes(&self, what: &str, passes: impl Fn(&Job) -> bool) -> Job {
        let look =
            async || when(self.client().job(self.id).await, |it| it.as_ref().is_ok_and(&passes));
        eventually(&format!("{} be {what}", self.name), look).await.unwrap()
    }

    pub async fn is_told(&self, reason: &str, words: &str) {
        let path = format!(
            "/api/v1/namespaces/{}/events?fieldSelector=involvedObject.uid%3D{}",
            self.namespace, self.id
        );
        let has_it =
            |it: &Value| it["reason"] == reason && it["message"].as_str().unwrap().contains(words);
        let look = async || when(self.scene.plane.list(&path).await, |all| all.iter().any(has_it));
        eventually(&format!("{} be told {words}", self.name), look).await;
    }

    /// Its end gives one turn, with all these words, and the watcher lets go of the Job.
    pub async fn wakes_once(&self, state: &str, words: &[&str]) -> String {
        let job = self.becomes("over", |job| job.state.is_final()).await;
        let filter = ContinuationFilter { job_id: Some(self.id), ..Default::default() };
        let wakes = async || {
            self.client().continuations(filter.clone(), Default::default()).await.unwrap().items
        };
        let is_delivered =
            |all: &Vec<wakeline_client::Continuation>| all[0].state == ContinuationState::Delivered;
        assert_eq!(
            eventually("its wake", async || when(wakes().await, is_delivered)).await.len(),
            1
        );
        let is_let_go = |job: &kube::Result<Value>| {
            !job.as_ref()
                .is_ok_and(|it| it["metadata"]["finalizers"].to_string().contains("wakeline"))
        };
        _ = eventually("its release", async || {
            when(self.call("GET", Value::Null).await, is_let_go)
        })
        .await;

        let mut turns = self.scene.tenant(self.namespace).1.turns_in(self.name);
        turns.retain(|turn: &Wake| turn.members.iter().any(|it| it.envelope.job_id == self.id));
        let text = turns.remove(0).text;
        assert!(turns.is_empty() && job.state.as_str() == state, "{text}");
        assert!(words.iter().all(|it| text.contains(it)), "not all of {words:?} in {text}");
        text
    }
}
