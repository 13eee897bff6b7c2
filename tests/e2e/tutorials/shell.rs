//! The reader's shell, in a real terminal.

use std::{fs, process::Command};

use tempfile::NamedTempFile;
use wakeline_harness::{Terminal, User, eventually, when};

use super::page::{GAP, Step, is_as_shown};

pub struct Shell {
    pub terminal: Terminal,
    home: String,
    script: NamedTempFile,
    /// How many blocks have been started. The prompt has the number of the one that it follows.
    started: usize,
    /// All that the page has shown of the latest block's output.
    shown: String,
}

impl Shell {
    pub async fn open(user: &User) -> Self {
        Self::like(user, &user.command("bash")).await
    }

    /// With this command's folder and variables.
    pub async fn like(user: &User, model: &Command) -> Self {
        let mut bash = user.command("env");
        bash.args([&format!("PS1={}", prompt(0)), "bash", "--norc"]);
        bash.envs(model.get_envs().filter_map(|(name, value)| Some((name, value?))));
        bash.current_dir(model.get_current_dir().unwrap());
        let terminal = Terminal::run(&bash);
        terminal.shows(&prompt(0)).await;
        let (home, script) = (user.home().display().to_string(), NamedTempFile::new().unwrap());
        Self { terminal, home, script, started: 0, shown: String::new() }
    }

    /// Runs the commands once.
    pub async fn runs(&mut self, step: Step) {
        self.starts(&step.commands).await;
        self.shown = step.output;
        self.ends().await;
    }

    /// Runs commands that are safe to repeat, until they print what the page shows.
    pub async fn comes_to_see(&mut self, step: Step) {
        let look = async || {
            self.starts(&step.commands).await;
            when(self.whole_output().await, |real| is_as_shown(real, &step.output))
        };
        eventually(&format!("{} print:\n{}", step.commands, step.output), look).await;
    }

    /// Starts the commands on a cleared screen.
    pub async fn starts(&mut self, commands: &str) {
        let (old, new) = (prompt(self.started), prompt(self.started + 1));
        fs::write(&self.script, format!("PS1='{new}'; printf '\\033[H\\033[2J'\n{commands}"))
            .unwrap();
        self.terminal.types(&format!(". {}\n", self.script.path().display()));
        self.terminal.stops_showing(&old).await;
        self.started += 1;
        self.shown.clear();
    }

    /// Starts a program that goes on running, and waits for its first output.
    pub async fn leaves_running(&mut self, step: Step) {
        self.starts(&step.commands).await;
        self.prints(&step.output).await;
    }

    /// Types a line to the running program.
    pub fn types(&mut self, line: &str) {
        self.terminal.types(line);
        self.shown += line;
    }

    /// Waits until the running program has printed this too, and nothing else.
    pub async fn prints(&mut self, more: &str) {
        self.shown += more;
        let look = async || when(self.output(), |real| is_as_shown(real, &self.shown));
        eventually(&format!("the output:\n{}", self.shown), look).await;
    }

    /// Waits until a program that draws the whole screen has this somewhere on it.
    pub async fn draws(&self, part: &str) {
        let shown = format!("{GAP}{part}{GAP}");
        let look = async || when(self.output(), |real| is_as_shown(real, &shown));
        eventually(&format!("on the screen:\n{part}"), look).await;
    }

    /// Ends the running program with a key. It must have printed no more than the page shows.
    pub async fn ends_with(&self, key: &str) {
        self.terminal.press(key);
        self.ends().await;
    }

    pub async fn ends(&self) {
        let real = self.whole_output().await;
        assert!(is_as_shown(&real, &self.shown), "the page has:\n{}\nand not:\n{real}", self.shown);
    }

    /// Waits for the prompt.
    pub async fn whole_output(&self) -> String {
        self.terminal.shows(&prompt(self.started)).await;
        self.output()
    }

    /// The text with the home folder that the pages' reader has.
    pub fn as_reader(&self, text: &str) -> String {
        text.replace(&self.home, "/home/dev")
    }

    fn output(&self) -> String {
        let screen = self.as_reader(&self.terminal.screen());
        // The ACP bridge may log this before or after "attached", and no page shows it.
        let lines = screen.lines().filter(|line| !line.contains(" INFO connected runtime="));
        let screen = Vec::from_iter(lines).join("\n");
        screen.replace(&prompt(self.started), "").replace("^C", "")
    }
}

fn prompt(number: usize) -> String {
    format!("[after block {number}]")
}
