//! What one task costs at the model, with Wakeline and with the agent's own shell. The agents are real,
//! in their terminals, and the model is scripted.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use wakeline_harness::{
    Terminal, Workbench,
    model::{Heard, RUN, call},
};

const FILES: [(&str, &str); 4] = [
    ("lint.sh", "sleep 2; echo lint is clean"),
    (
        "suite.sh",
        "for n in $(seq 180); do echo test $n ... ok; sleep 1; done; echo FAILED: 1 test; exit 1",
    ),
    ("server.sh", "sleep 20; echo listening on 8080; sleep 400"),
    ("hang.sh", "printf 'Overwrite the lock file? (y/n) '; sleep 400"),
];
/// The model cannot know which slow command will hang, and allows each this long.
const LIMIT_MS: u64 = 240_000;
const POLL_MS: u64 = 30_000;
const TASK: &str = "Lint, run the suite, start the server, and update the lock file.";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Wakeline,
    /// In as few calls as its own shell allows.
    Waiting,
    /// It looks every 30 s.
    Polling,
    /// By Claude Code's own background shell.
    Background,
}

pub async fn run() -> Value {
    use Way::*;
    let ways = [
        ("claude", &[Wakeline, Background, Waiting][..]),
        ("codex", &[Wakeline, Waiting, Polling]),
        ("opencode", &[Wakeline, Waiting, Polling]),
    ];
    let runs = ways.iter().flat_map(|(agent, ways)| ways.iter().map(|way| measure(agent, *way)));
    json!({ "case": "agents", "runs": join_all(runs).await })
}

async fn measure(agent: &'static str, way: Way) -> Value {
    let mut bench = Workbench::with_an_empty_home(agent).await;
    FILES.iter().for_each(|(name, text)| bench.write(name, text));
    let terminal = open(&bench, agent, way).await;
    bench.leave_the_stage();

    let (before, mut requests) = (bench.model.requests().len(), bench.model.by_hand());
    terminal.submit(TASK).await;
    let (reply, began) = (requests.recv().await.unwrap().1, Instant::now());
    let mut model = Hand { requests, reply: Some(reply), idle: Duration::ZERO };
    match (way, agent) {
        (Way::Wakeline, _) => with_wakeline(&mut model).await,
        (Way::Background, _) => in_claudes_background(&mut model).await,
        (_, "codex") => in_codex(&mut model, way).await,
        (_, "claude") => in_the_foreground(&mut model, "Bash", way).await,
        _ => in_the_foreground(&mut model, "bash", way).await,
    }
    let sizes =
        Vec::from_iter(bench.model.requests()[before..].iter().map(|it| it.to_string().len()));
    json!({
        "agent": agent,
        "way": format!("{way:?}").to_lowercase(),
        "requests": sizes.len(),
        "bytes": sizes.iter().sum::<usize>(),
        "first_request_bytes": sizes[0],
        "seconds": began.elapsed().as_secs(),
        "seconds_in_a_turn": (began.elapsed() - model.idle).as_secs(),
    })
}

async fn open(bench: &Workbench, agent: &str, way: Way) -> Terminal {
    match way {
        Way::Wakeline => bench.set_up(&["--approve"]).await,
        _ => std::fs::write(bench.user.home().join(".claude.json"), "{}").unwrap(),
    }
    let (mut command, ready) = match agent {
        "claude" => (bench.claude_terminal_command(), "❯"),
        "codex" => (bench.codex_command(), "default · "),
        _ => (bench.opencode_command(), "scripted"),
    };
    if agent == "claude" {
        command.args(["--permission-mode=default", "--allowedTools=Bash"]);
    }
    let terminal = Terminal::run(&command);
    if (agent, way) == ("codex", Way::Wakeline) {
        terminal.trusts_codexs_hooks().await;
    }
    terminal.shows(ready).await;
    match way {
        Way::Wakeline => bench.has_loaded_the_tools(&terminal).await,
        _ => {
            terminal.submit("Hello.").await;
            bench.model.hears("Hello.").await;
        }
    }
    terminal
}

/// The model, between a request and its answer.
struct Hand {
    requests: mpsc::Receiver<(Heard, oneshot::Sender<String>)>,
    reply: Option<oneshot::Sender<String>>,
    /// The time between turns, in which the person could have used the agent.
    idle: Duration,
}

impl Hand {
    /// Answers the request, and gives what is new in the next.
    async fn answers(&mut self, order: String) -> String {
        self.reply.take().unwrap().send(order.clone()).unwrap();
        let next = tokio::time::timeout(Duration::from_millis(2 * LIMIT_MS), self.requests.recv());
        let (heard, reply) =
            next.await.unwrap_or_else(|_| panic!("nothing followed {order:?}")).unwrap();
        self.reply = Some(reply);
        let (Heard::Prompt(text) | Heard::ToolOutput(text) | Heard::Wake(text)) = heard;
        text
    }

    async fn calls(&mut self, tool: &str, arguments: Value) -> String {
        self.answers(call(tool, arguments)).await
    }

    async fn ends_its_turn(&mut self) -> String {
        let since = Instant::now();
        let woken_by = self.answers(String::new()).await;
        self.idle += since.elapsed();
        woken_by
    }
}

#[track_caller]
fn learns(said: &str, words: &str) {
    assert!(said.contains(words), "{words:?} is not in {said}");
}

fn word_after<'a>(said: &'a str, lead: &str) -> &'a str {
    let rest = said.split_once(lead).unwrap_or_else(|| panic!("{lead:?} is not in {said}")).1;
    rest.split([' ', '\n', ']', '<']).next().unwrap().trim_end_matches('.')
}

async fn with_wakeline(model: &mut Hand) {
    learns(&model.calls("start_job", json!({ "command": "sh lint.sh" })).await, "lint is clean");
    model.calls("start_job", json!({ "command": "sh suite.sh" })).await;
    learns(&model.ends_its_turn().await, "FAILED");
    model.calls("start_job", json!({ "command": "sh server.sh", "ready": "listening" })).await;
    learns(&model.ends_its_turn().await, "listening on");
    let started = model.calls("start_job", json!({ "command": "sh hang.sh" })).await;
    learns(&model.ends_its_turn().await, "Overwrite");
    model.calls("stop_job", json!({ "job_id": word_after(&started, "Started job ") })).await;
}

async fn in_claudes_background(model: &mut Hand) {
    let background = |line| json!({ "command": line, "run_in_background": true });
    learns(&model.answers(format!("{RUN}sh lint.sh")).await, "lint is clean");
    model.calls("Bash", background("sh suite.sh")).await;
    let ended = model.ends_its_turn().await;
    learns(
        &model.answers(format!("{RUN}tail -40 {}", word_after(&ended, "<output-file>"))).await,
        "FAILED",
    );
    model.calls("Bash", background("sh server.sh > server.log")).await;
    let until_ready = format!("{RUN}until grep listening server.log; do sleep 1; done");
    learns(&model.answers(until_ready).await, "listening on");
    model.calls("Bash", background("sh hang.sh")).await;
    let stuck = model.ends_its_turn().await;
    learns(&stuck, "Overwrite");
    model.calls("TaskStop", json!({ "task_id": word_after(&stuck, "<task-id>") })).await;
}

async fn in_codex(model: &mut Hand, way: Way) {
    let steps = [
        ("lint", "lint is clean", 0),
        ("suite", "FAILED", LIMIT_MS),
        ("server", "listening on", 0),
        ("hang", "Overwrite", 0),
    ];
    let mut said = String::new();
    for (name, sought, patience) in steps {
        // Its first call waits 30 s at most. A later one returns early only if the command ends.
        let yield_time_ms = if way == Way::Waiting { patience.max(POLL_MS) } else { POLL_MS };
        let first = json!({ "cmd": format!("sh {name}.sh"), "yield_time_ms": POLL_MS });
        said = model.calls("exec_command", first).await;
        while !said.contains(sought) {
            let session_id: u32 = word_after(&said, "[session ").parse().unwrap();
            let poll =
                json!({ "session_id": session_id, "chars": "", "yield_time_ms": yield_time_ms });
            said = model.calls("write_stdin", poll).await;
        }
    }
    let session_id: u32 = word_after(&said, "[session ").parse().unwrap();
    model.calls("write_stdin", json!({ "session_id": session_id, "chars": "\u{3}" })).await;
}

async fn in_the_foreground(model: &mut Hand, tool: &str, way: Way) {
    let mut shell =
        async |line: &str| model.calls(tool, json!({ "command": line, "timeout": LIMIT_MS })).await;
    learns(&shell("sh lint.sh").await, "lint is clean");
    for (name, sought) in [("suite", "FAILED"), ("server", "listening on"), ("hang", "Overwrite")] {
        let detached = format!("sh {name}.sh > {name}.log 2>&1 & echo $! > {name}.pid");
        match (way, name) {
            (Way::Waiting, "server") => {
                learns(
                    &shell(&format!(
                        "{detached}; until grep listening server.log; do sleep 1; done"
                    ))
                    .await,
                    sought,
                );
            }
            (Way::Waiting, "suite") => learns(&shell("sh suite.sh").await, sought),
            // It comes back at its limit.
            (Way::Waiting, _) => _ = shell("sh hang.sh").await,
            _ => {
                let look = format!("sleep {}; tail {name}.log", POLL_MS / 1000);
                let mut said = shell(&format!("{detached}; {look}")).await;
                while !said.contains(sought) {
                    said = shell(&look).await;
                }
            }
        }
    }
    if way == Way::Polling {
        shell("kill $(cat hang.pid)").await;
    }
}
