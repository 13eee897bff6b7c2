//! A program in a real terminal: the one pane of a private tmux server.

use std::{
    ffi::OsStr,
    fs,
    process::Command,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, getsid, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::{eventually, installed, is_alive, when};

const SETTINGS: &str = "set -g remain-on-exit on\nset -g status off\nset -g escape-time 0\n";

/// How long typed keys may go unshown before the line is erased and typed again.
const KEYS_WERE_DROPPED: Duration = Duration::from_secs(15);

/// Runs the program as a job, as a user's shell does, and outlives it. When a pane's own process
/// ends, tmux drops what it has yet to read, and sometimes misses the end itself.
const SHELL: &str = r#"set -m; trap : INT; "$@"; printf '\n[ended with %s]\n' $?; exec sleep 3600"#;

/// Dropping it kills all that still runs in the terminal. A failing test prints the screen.
pub struct Terminal {
    /// It leads the terminal's session.
    shell: Pid,
    server: Server,
}

struct Server {
    folder: TempDir,
}

impl Terminal {
    /// Runs a command from [`crate::User::command`], in its folder and with only its environment.
    pub fn run(command: &Command) -> Self {
        let server = Server { folder: tempfile::tempdir().unwrap() };
        let settings = server.folder.path().join("tmux.conf");
        fs::write(&settings, SETTINGS).unwrap();

        let mut tmux = server.client();
        tmux.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.current_dir(command.get_current_dir().unwrap()).arg("-f").arg(settings);
        tmux.args(["new-session", "-d", "-x", "160", "-y", "50", "-P", "-F", "#{pane_pid}"]);
        // With these the program could drive the terminal itself.
        tmux.args(["/usr/bin/env", "-u", "TMUX", "-u", "TMUX_PANE", "/bin/sh", "-c", SHELL, "sh"]);
        tmux.arg(command.get_program()).args(command.get_args().map(literal));
        Self { shell: pid_from(tmux), server }
    }

    pub fn screen(&self) -> String {
        self.server.ask(&["capture-pane", "-p", "-J"]).trim_end().to_owned()
    }

    /// Waits until the screen shows these words, however they are wrapped, and returns it.
    pub async fn shows(&self, words: &str) -> String {
        let wanted = unwrapped(words);
        let look = async || when(self.screen(), |screen| unwrapped(screen).contains(&wanted));
        eventually(&format!("{words:?} on the screen"), async || look().await.map_err(drop)).await
    }

    /// Answers the question that Codex asks at its first start after `setup`.
    pub async fn trusts_codexs_hooks(&self) {
        const CHOICE: &str = "Trust all and continue";
        self.shows(CHOICE).await;
        let answer = async || {
            let screen = self.screen();
            // Codex ignores the keys that come as its question appears.
            match screen.lines().find(|line| line.contains(CHOICE)) {
                Some(line) if line.starts_with('›') => self.press("Enter"),
                Some(_) => self.press("Down"),
                None => return Ok(()),
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
            Err(screen)
        };
        eventually("the question about hooks answered", answer).await;
    }

    /// Presses a key until the question is gone. An agent ignores the keys that come as it appears.
    pub async fn answers(&self, question: &str, key: &str) {
        let answer = async || {
            tokio::time::sleep(Duration::from_secs(1)).await;
            when(self.screen(), |screen| !screen.contains(question))
                .inspect_err(|_| self.press(key))
        };
        eventually(&format!("{question:?} answered"), answer).await;
    }

    pub async fn stops_showing(&self, words: &str) {
        let look = async || when(self.screen(), |screen| !screen.contains(words));
        eventually(&format!("{words:?} leave the screen"), look).await;
    }

    pub fn types(&self, text: &str) {
        self.server.ask(&["send-keys", "-l", "--", &literal(text.as_ref())]);
    }

    /// Presses a key by tmux's name for it, such as `Enter`, `Escape`, `Tab` or `C-c`.
    pub fn press(&self, key: &str) {
        self.server.ask(&["send-keys", key]);
    }

    /// Types a line, and presses Enter once the program has shown it.
    pub async fn submit(&self, line: &str) {
        let wanted = unwrapped(line);
        // Typing can scroll an earlier copy away, so the new one may only be much nearer the end.
        let last_copy = || {
            let screen = unwrapped(&self.screen());
            (screen.matches(&wanted).count(), screen.rfind(&wanted).map(|at| screen.len() - at))
        };
        let before = last_copy();
        self.types(line);
        let is_typed = |now: &(usize, Option<usize>)| {
            now.0 > before.0 || now.1.is_some_and(|it| before.1.is_some_and(|was| it * 2 < was))
        };
        let mut typed_at = Instant::now();
        let look = async || {
            // An agent drops keys while it has no input box, as Qwen Code does during `/clear`.
            if typed_at.elapsed() > KEYS_WERE_DROPPED {
                self.press("C-u");
                tokio::time::sleep(Duration::from_secs(1)).await;
                self.types(line);
                typed_at = Instant::now();
            }
            when(last_copy(), is_typed)
        };
        eventually(&format!("{line:?} typed"), look).await;
        self.press("Enter");
    }

    /// Waits until the program has ended and the screen has all that it wrote. Returns its status
    /// as a shell gives it.
    pub async fn exits(&self) -> u8 {
        let status =
            |screen: String| screen.rsplit_once("[ended with ")?.1.split_once(']')?.0.parse().ok();
        eventually("the program end", async || status(self.screen()).ok_or(())).await
    }

    /// SIGKILL for the program and its process group, since a launcher from npm runs the real
    /// agent as its child. Returns when they are gone.
    pub async fn kill(&self) {
        let mut ps = Command::new("ps");
        ps.args(["-o", "tpgid=", "-p", &self.shell.as_raw_pid().to_string()]);
        let foreground = pid_from(ps);
        let group: Vec<_> = (self.session().into_iter())
            .filter(|&pid| rustix::process::getpgid(Some(pid)) == Ok(foreground))
            .map(|pid| pid.as_raw_pid().cast_unsigned())
            .collect();
        kill_process_group(foreground, Signal::KILL).unwrap();
        let survivor = async || group.iter().find(|&&pid| is_alive(pid)).map_or(Ok(()), Err);
        eventually("the program die", survivor).await;
        self.exits().await;
    }

    /// Every process in the terminal. What has detached itself, as a job does, is not among them.
    fn session(&self) -> Vec<Pid> {
        let mut ps = Command::new("ps");
        ps.args(["-A", "-o", "pid="]);
        (stdout_of(ps).split_whitespace())
            .filter_map(|pid| Pid::from_raw(pid.parse().ok()?))
            .filter(|&pid| is_in_session(pid, self.shell))
            .collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen = self.server.client().args(["capture-pane", "-p", "-J"]).output();
            let screen = screen.map(|it| it.stdout).unwrap_or_default();
            eprintln!("--- the screen\n{}", String::from_utf8_lossy(&screen).trim_end());
        }
        for pid in self.session() {
            _ = kill_process(pid, Signal::KILL);
        }
    }
}

impl Server {
    fn client(&self) -> Command {
        let mut tmux = Command::new(installed("tmux"));
        tmux.env_clear().arg("-u").arg("-S").arg(self.folder.path().join("socket"));
        tmux
    }

    fn ask(&self, args: &[&str]) -> String {
        let mut tmux = self.client();
        tmux.args(args);
        stdout_of(tmux)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.client().arg("kill-server").output();
    }
}

fn is_in_session(pid: Pid, leader: Pid) -> bool {
    // Kernel threads and a container's visitors are in session 0, which a `Pid` cannot hold.
    let stat = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_pid()));
    match stat.as_ref().ok().and_then(|stat| stat.rsplit_once(") ")) {
        Some((_, fields)) => fields.split(' ').nth(3) == Some(&leader.as_raw_pid().to_string()),
        None => getsid(Some(pid)) == Ok(leader),
    }
}

fn pid_from(command: Command) -> Pid {
    Pid::from_raw(stdout_of(command).trim().parse().unwrap()).unwrap()
}

fn stdout_of(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// tmux takes a semicolon at the end of a word for the end of its own command.
fn literal(word: &OsStr) -> String {
    let word = word.to_str().unwrap();
    word.strip_suffix(';').map_or_else(|| word.to_owned(), |rest| format!("{rest}\\;"))
}

/// Without the spaces, line ends and borders that wrapping adds, and the backticks that Markdown drops.
fn unwrapped(text: &str) -> String {
    text.chars()
        .filter(|it| !it.is_whitespace() && *it != '`' && !('\u{2500}'..='\u{259f}').contains(it))
        .collect()
}
