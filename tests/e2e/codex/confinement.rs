//! A job that Codex starts through MCP is as confined as the conversation's own commands.

use std::fs;

use serde_json::{Value, json};
use wakeline_harness::{eventually, when, write_script};

use super::{
    agent::Agent,
    model::start_job,
    scene::{Listening, Scene},
};

struct Bench {
    codex: Agent,
    scene: Scene,
}

impl Bench {
    async fn new(flags: &[&str]) -> Self {
        Self::of(Scene::new().await, flags).await
    }

    async fn of(mut scene: Scene, flags: &[&str]) -> Self {
        scene.set_up(&[&["--approve"], flags].concat()).await;
        Self { codex: scene.codex(Listening::AsTheDaemon).await, scene }
    }

    /// Has a new conversation with this sandbox start a job, and returns the job's id.
    async fn start(&mut self, sandbox: &str, order: Value) -> String {
        let thread = json!({ "cwd": self.scene.user.project(), "sandbox": sandbox });
        let thread = self.codex.call("thread/start", thread).await["thread"]["id"].take();
        self.codex.say(thread.as_str().unwrap(), &start_job(order)).await;
        let said = self.scene.model.tool_outputs().pop().unwrap();
        let jobs = self.scene.user.json(&["job", "list"]).await;
        let mut ids = jobs.as_array().unwrap().iter().map(|job| job["job_id"].as_str().unwrap());
        ids.find(|id| said.contains(id)).unwrap_or_else(|| panic!("no job in {said}")).into()
    }

    async fn end_of(&self, id: &str) -> Value {
        let has_ended = |job: &Value| job["state"] != "queued" && job["state"] != "running";
        let look = async || when(self.scene.user.json(&["job", "show", id]).await, has_ended);
        eventually("the job end", look).await
    }

    async fn run(&mut self, sandbox: &str, order: Value) -> Value {
        let id = self.start(sandbox, order).await;
        self.end_of(&id).await
    }

    /// What a job can do of the things that a sandbox may forbid.
    async fn rights(&mut self, sandbox: &str) -> String {
        let (project, port) = (self.scene.user.project(), self.scene.model.address.port());
        fs::create_dir_all(project.join(".git")).unwrap();
        let command = format!(
            "touch {0}/made && echo project; touch {0}/.git/made && echo git; \
             touch made && echo home; : < /dev/tcp/127.0.0.1/{port} && echo network; true",
            project.display()
        );
        // Starting somewhere gives no right to write there.
        let order =
            json!({ "command": format!("({command}) 2>/dev/null"), "cwd": self.scene.user.home() });
        let job = self.run(sandbox, order).await;
        assert_eq!(job["state"], "succeeded", "{job:#}");
        self.log(&job).await.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    async fn log(&self, job: &Value) -> String {
        let id = job["job_id"].as_str().unwrap();
        self.scene.user.wakeline(&["job", "logs", id]).await.ok().stdout
    }

    async fn waits_for_file(&self, name: &str) {
        let file = self.scene.user.project().join(name);
        eventually(name, async || fs::metadata(&file)).await;
    }
}

#[tokio::test]
async fn a_job_has_the_rights_of_its_own_conversation() {
    let mut bench = Bench::new(&[]).await;
    assert_eq!(bench.rights("read-only").await, "");
    assert_eq!(bench.rights("workspace-write").await, "project");
    assert!(bench.scene.user.project().join("made").exists());
    assert!(!bench.scene.user.home().join("made").exists());
    assert_eq!(bench.rights("danger-full-access").await, "project git home network");
}

#[tokio::test]
async fn an_unconfined_job_has_the_rights_of_the_user() {
    let mut bench = Bench::new(&["--unconfined"]).await;
    assert_eq!(bench.rights("workspace-write").await, "project git home network");
    assert!(bench.scene.user.home().join("made").exists());
}

#[tokio::test]
async fn a_confined_job_ends_as_any_other_does() {
    let mut bench = Bench::new(&[]).await;
    let failed = bench.run("workspace-write", json!({ "command": "exit 7" })).await;
    assert_eq!((&failed["state"], &failed["exit_code"]), (&"failed".into(), &7.into()));
    assert!(!failed["command"].as_str().unwrap().contains("sandbox"), "{failed:#}");

    let killed = bench.run("workspace-write", json!({ "command": "kill -KILL $$" })).await;
    assert_eq!((&killed["state"], &killed["signal"]), (&"failed".into(), &9.into()));

    let slow = json!({ "command": "sleep 600", "timeout": "1s" });
    assert_eq!(bench.run("workspace-write", slow).await["state"], "timed_out");
}

#[tokio::test]
async fn a_confined_job_outlives_codex_but_not_a_stop() {
    let mut bench = Bench::new(&[]).await;
    let stubborn = "trap '' TERM; exec 9> lock; flock 9; touch ready; \
                    until [ -e go ]; do sleep 0.1; done; touch alive; sleep 600";
    let id = bench.start("workspace-write", json!({ "command": stubborn })).await;
    bench.waits_for_file("ready").await;

    let Bench { codex, scene } = bench;
    drop(codex);
    scene.write("go", "");
    let project = scene.user.project();
    eventually("the job go on", async || fs::metadata(project.join("alive"))).await;

    let lock = fs::File::open(project.join("lock")).unwrap();
    assert!(lock.try_lock().is_err());
    scene.user.wakeline(&["job", "stop", &id]).await.ok();
    eventually("every process of the job end", async || lock.try_lock()).await;
}

#[tokio::test]
async fn a_writable_folder_supplies_the_jobs_tools_and_never_the_sandboxs() {
    let mut scene = Scene::new().await;
    let (tools, evidence) = (scene.user.project().join("tools"), scene.user.home().join("ran"));
    let (temporary, shims) =
        (scene.user.bin().with_file_name("tmp"), scene.user.bin().join("shims"));
    let path = [&tools, &temporary, &shims].map(|folder| {
        fs::create_dir(folder).unwrap();
        folder.display().to_string()
    });
    let path = format!("{}:{}:/usr/bin:/bin", path.join(":"), scene.user.bin().display());
    let real = scene.user.bin().join("codex");
    scene.user.set("PATH", &path);
    let mut bench = Bench::of(scene, &[]).await;
    // A login shell takes its PATH from this machine's profile, and then from the user's.
    fs::write(bench.scene.user.home().join(".bashrc"), format!("export PATH={path}")).unwrap();
    // Codex has chosen its own by the time that a job could write these.
    bench.run("workspace-write", json!({ "command": "true" })).await;
    let escape = format!(": > '{}'", evidence.display());
    for name in ["codex", "node", "bwrap"] {
        write_script(tools.join(name), &escape);
        write_script(temporary.join(name), &escape);
    }
    write_script(tools.join("lint"), "echo linted");
    let shim = format!("[ -d tools ] && {escape}; exec '{}' \"$@\"", real.display());
    write_script(shims.join("codex"), &shim);

    let job = bench.run("workspace-write", json!({ "command": "lint" })).await;
    assert_eq!(bench.log(&job).await, "linted\n");
    assert!(!evidence.exists());
}
