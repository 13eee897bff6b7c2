//! Where a job may run: with its caller's rights, or in a real sandbox as an agent's job does.

use std::ffi::OsString;

use futures::future::join_all;
use serde_json::json;
use wakeline_client::{Conversation, JobId};
use wakeline_harness::{binary, tool};
use wakeline_runner::{Launch, Sandbox, Spool, launch};

use super::scene::{CHAT, Scene};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    Unconfined,
    Bubblewrap,
    Codex,
}

impl Scene {
    /// Runs a story once in each place, side by side.
    pub async fn in_each_place(story: impl AsyncFn(&Scene, Place)) {
        let scene = Scene::new().await;
        scene.user.wakeline(&["up"]).await.ok();
        let places = [Place::Unconfined, Place::Bubblewrap, Place::Codex];
        join_all(places.map(|place| story(&scene, place))).await;
    }

    /// A shell line as `start_job` gives it to the runner. `$PLACE` keeps the places' files apart.
    pub fn job_in(&self, place: Place, line: &str) -> Launch {
        let user = self.user.command("sh");
        let env = user.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        let supervisor = vec![binary().into(), "internal".into(), "supervise".into()];
        let argv = ["/bin/bash", "-c", line].map(Into::into).into();
        Launch {
            env: env.chain([("PLACE".into(), format!("{place:?}").into())]).collect(),
            continuations: vec![CHAT.parse::<Conversation>().unwrap().into()],
            withheld: wakeline_adapters::private_variables().map(Into::into).collect(),
            sandbox: self.sandbox(place),
            ..Launch::new(argv, self.user.project(), supervisor)
        }
    }

    pub async fn launch(&self, job: Launch) -> JobId {
        let spool = Spool::open(&self.user.wakeline_home().join("jobs")).unwrap();
        launch(&spool, &self.deployment.client, job).await.unwrap().job.id
    }

    fn sandbox(&self, place: Place) -> Option<Sandbox> {
        let workspace = self.user.project();
        let split = |words: &'static str| words.split(' ').map(OsString::from);
        let mut words = Vec::new();
        match place {
            Place::Unconfined => return None,
            Place::Bubblewrap => {
                words.push(tool("deploy/bin/bwrap").into());
                words.extend(split("--unshare-pid --die-with-parent --new-session"));
                words.extend(split("--ro-bind / / --dev /dev --proc /proc --bind"));
                words.extend([workspace.clone().into(), workspace.clone().into()]);
            }
            Place::Codex => {
                let entries = json!([
                    { "access": "read", "path": { "type": "special", "value": { "kind": "root" } } },
                    { "access": "write", "path": { "type": "path", "path": workspace } },
                ]);
                let files = json!({ "type": "restricted", "entries": entries });
                let state = json!({
                    "permissionProfile":
                        { "type": "managed", "file_system": files, "network": "restricted" },
                    "sandboxCwd": format!("file://{}", workspace.display()),
                    "codexLinuxSandboxExe": null,
                });
                words
                    .extend([tool("node/bin/node").into(), tool("node_modules/.bin/codex").into()]);
                words.extend(
                    split("sandbox --sandbox-state-json").chain([state.to_string().into()]),
                );
            }
        }
        words.push("--".into());
        Some(Sandbox { words, workspace })
    }
}
