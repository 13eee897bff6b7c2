//! All that the stories need to know of each agent.

use std::{fs, process::Command};

use serde_json::json;
use wakeline_harness::{Workbench, model::call};

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Opencode,
    Opencode2,
    Pi,
    Qwen,
}

use Agent::*;

impl Agent {
    /// As `wakeline setup` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Claude => "claude",
            Codex => "codex",
            Opencode | Opencode2 => "opencode",
            Pi => "pi",
            Qwen => "qwen",
        }
    }

    /// Its terminal UI, whose shell may run `wakeline` and which may start sub-agents without asking.
    pub fn command(self, bench: &Workbench, resumed: Option<&str>) -> Command {
        let (mut command, args, resume): (_, &[&str], _) = match self {
            Claude => (
                bench.claude_terminal_command(),
                &["--permission-mode=default", "--allowedTools=Bash,Agent"],
                "--resume",
            ),
            Codex => (bench.codex_command(), &[], "resume"),
            Opencode => (bench.opencode_command(), &[], "--session"),
            // Its shared server would outlive the terminal. That is left to the stories that stay.
            Opencode2 if bench.deployment.is_none() => {
                (bench.opencode_2_command(), &["--standalone"], "--session")
            }
            Opencode2 => (bench.opencode_2_command(), &[], "--session"),
            Pi => (bench.pi_command(), &[], "--session"),
            Qwen => {
                (bench.qwen_command(), &["--allowed-tools", "run_shell_command,agent"], "--resume")
            }
        };
        if self == Codex {
            let rules = bench.user.home().join(".codex/rules");
            fs::create_dir_all(&rules).unwrap();
            fs::write(
                rules.join("default.rules"),
                r#"prefix_rule(pattern=["wakeline"], decision="allow")"#,
            )
            .unwrap();
            fs::write(
                bench.user.home().join(".bashrc"),
                format!("PATH={}:$PATH", bench.user.bin().display()),
            )
            .unwrap();
        }
        command.args(resumed.into_iter().flat_map(|session| [resume, session])).args(args);
        command
    }

    /// What its screen shows once it takes a prompt.
    pub fn ready(self) -> &'static str {
        match self {
            Claude => "❯",
            Codex => "default · ",
            Opencode | Opencode2 => "scripted",
            Pi => "gpt-oss-120b",
            Qwen => "Type your message",
        }
    }

    pub fn quit(self) -> &'static str {
        match self {
            Claude | Opencode | Opencode2 => "/exit",
            Codex | Pi | Qwen => "/quit",
        }
    }

    /// What its screen shows while the job "server" runs. It says how to stop that.
    pub fn status(self) -> &'static str {
        match self {
            Claude => "1 MCP task · ↓ to manage",
            _ => "`server` is running. To stop it: wakeline job stop",
        }
    }

    /// A prompt that runs this line in its own shell and does not wait for its end, if Wakeline can
    /// take such a command over.
    pub fn overrun(self, line: &str) -> Option<String> {
        Some(match self {
            Codex => call("exec_command", json!({ "cmd": line, "yield_time_ms": 250 })),
            Opencode => call("bash", json!({ "command": line, "timeout": 10_000 })),
            Opencode2 => call("shell", json!({ "command": line, "timeout": 10_000 })),
            Claude | Pi | Qwen => return None,
        })
    }

    /// A prompt that gives this one to a sub-agent, if it has them.
    pub fn delegate(self, name: &str, prompt: &str) -> Option<String> {
        Some(match self {
            Claude => call(
                "Agent",
                json!({ "description": name, "subagent_type": "general-purpose", "prompt": prompt }),
            ),
            Codex => call(
                "spawn_agent",
                json!({ "task_name": name, "fork_turns": "none", "message": prompt }),
            ),
            Opencode => call(
                "task",
                json!({ "description": name, "subagent_type": "general", "prompt": prompt }),
            ),
            Opencode2 => call(
                "subagent",
                json!({ "description": name, "agent": "general", "prompt": prompt }),
            ),
            Pi => return None,
            Qwen => call(
                "agent",
                json!({ "description": name, "subagent_type": "general-purpose", "run_in_background": false, "prompt": prompt }),
            ),
        })
    }
}
