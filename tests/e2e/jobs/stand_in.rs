//! The binary in place of an agent's shell. A command that ends in time must not be able to tell.

use std::{fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use wakeline_harness::{Process, Ran, Signal, User, binary, eventually, when};

use super::scene::dies;

const CALL: &str = r#"["--agent=opencode", "--call=1", "--limit=10m"]"#;

fn stand_in(user: &User) -> PathBuf {
    let link = user.home().join("wakeline-shells/bin/bash");
    fs::create_dir_all(link.parent().unwrap()).unwrap();
    symlink(binary(), &link).unwrap();
    link
}

fn shell(user: &User, program: &PathBuf, line: &str) -> Command {
    let mut command = user.command(program);
    command.args(["-c", line]).env("API_TOKEN", "from-the-environment").env("PAGER", "less");
    command
}

async fn leaves_no_record(user: &User) {
    let count = || fs::read_dir(user.wakeline_home().join("jobs/open")).unwrap().count();
    eventually("the commands' folders go", async || when(count(), |count| *count == 0)).await;
}

#[tokio::test]
async fn a_quick_command_gives_what_the_real_shell_does_and_needs_no_stack() {
    let user = User::new();
    let link = stand_in(&user);
    for line in [
        "echo out; echo err >&2; exit 7",
        "env | grep -v ^_= | sort; pwd; umask; echo $0 $-; cat",
        "false | true",
        "sh -c 'exit 3' | cat | head -1; echo ${PIPESTATUS[@]} $LINENO; missing | tail",
        "seq 200000; printf '\\036no end'",
        "trap; ulimit -a",
        "sleep 30 > /dev/null 2>&1 & echo left",
        "if",
        &format!("pgrep -f nothing-runs-as-{}", std::process::id()),
    ] {
        let real = Ran::of(shell(&user, &"/bin/bash".into(), line)).await;
        let mut for_a_call = shell(&user, &link, line);
        for_a_call.env("WAKELINE_SHELL_CALL", CALL);
        for ran in [Ran::of(for_a_call).await, Ran::of(shell(&user, &link, line)).await] {
            assert_eq!(
                (ran.code, &ran.stdout, &ran.stderr),
                (real.code, &real.stdout, &real.stderr),
                "{line}"
            );
        }
    }
    leaves_no_record(&user).await;
    assert!(!user.wakeline_home().join("postgres").exists());

    let mut without_a_home = shell(&user, &link, "echo ran");
    without_a_home.env("WAKELINE_SHELL_CALL", CALL).env("WAKELINE_HOME", "/dev/null/home");
    assert_eq!(Ran::of(without_a_home).await.ok().stdout, "ran\n");
}

#[tokio::test]
async fn the_command_keeps_its_streams_in_order_and_ends_with_its_caller() {
    let user = User::new();
    let line = "for n in 1 2 3; do echo $n; echo e$n >&2; done; echo $$; exec sleep 600";
    let (mut command, log) = (shell(&user, &stand_in(&user), line), user.home().join("log"));
    command.env("WAKELINE_SHELL_CALL", CALL);
    let mut caller = Process::spawn(command, &log);
    let read = || fs::read_to_string(&log).unwrap();
    let printed =
        eventually("its output", async || when(read(), |it| it.matches('\n').count() == 7)).await;
    let pid = printed.strip_prefix("1\ne1\n2\ne2\n3\ne3\n").unwrap_or_else(|| panic!("{printed}"));
    caller.signal(Signal::KILL);
    dies(pid.trim().parse().unwrap()).await;
    leaves_no_record(&user).await;
}
