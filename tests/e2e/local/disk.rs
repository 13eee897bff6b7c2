//! Logs give way to the budget, and to a disk that is filling.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use wakeline_harness::{Ran, User, eventually, when};

use super::{shell, text};

const DROPPED: &str = "were dropped to free the disk";

fn printing(bytes: &str) -> String {
    format!("yes $(printf %0999d 0) | head -c {bytes}; echo the-end")
}

fn run(script: &str) -> String {
    format!("wakeline run --json --wait -- sh -c '{script}'")
}

/// A user whose Wakeline home is a real file system of 96 MiB, in a mount namespace.
struct SmallDisk {
    user: User,
    holder: Child,
}

impl SmallDisk {
    fn new() -> Self {
        let mut user = User::new();
        user.set("WAKELINE_HOME", user.home().join("disk/wakeline"));
        fs::create_dir(user.home().join("disk")).unwrap();
        // Mounting takes root, and Postgres anybody else who has an account, such as `nobody`.
        let script = "mount -t tmpfs -o size=96m none ~/disk
             exec unshare --map-user=65534 --map-group=65534 --mount sh -c 'echo; exec cat'";
        let mut holder = user.command("unshare");
        holder.args(["--map-root-user", "--mount", "sh", "-ec", script]);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "this test needs leave to make user and mount namespaces");
        Self { user, holder }
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.user.command("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        command.args([&self.holder.id().to_string(), "sh", "-ec", &format!("cd; {script}")]);
        command
    }

    async fn sh(&self, script: &str) -> Ran {
        Ran::of(self.command(script)).await
    }

    async fn job(&self, command: &str) -> String {
        text(&self.sh(command).await.ok().json()["job_id"])
    }

    async fn logs(&self, job: &str) -> Ran {
        self.sh(&format!("wakeline job logs --raw {job}")).await.ok()
    }

    async fn free_mib(&self) -> u32 {
        self.sh("df -m --output=avail disk | tail -1").await.ok().stdout.trim().parse().unwrap()
    }

    async fn fill(&self) {
        self.sh("cat /dev/zero >>disk/other").await.fails(1, "No space left");
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = self.command("wakeline down").output();
        _ = self.holder.kill();
        _ = self.holder.wait();
    }
}

#[tokio::test]
async fn past_the_budget_the_oldest_finished_logs_go() {
    let mut user = User::new();
    user.set("WAKELINE_DISK_BUDGET", "plenty").wakeline(&["up"]).await.fails(1, "such as 500MiB");
    // The database alone is more than this, so logs have only their least share, a quarter.
    user.set("WAKELINE_DISK_BUDGET", "8MiB");
    user.wakeline(&["up"]).await.ok();
    // It outlasts a start.
    user.unset("WAKELINE_DISK_BUDGET").wakeline(&["down"]).await.ok();
    let small = text(&shell(&user, &run(&printing("1K"))).await.ok().json()["job_id"]);
    let mut jobs = Vec::new();
    for _ in 0..3 {
        jobs.push(text(&shell(&user, &run(&printing("900K"))).await.ok().json()["job_id"]));
    }

    let logs = async |job: &str| user.wakeline(&["job", "logs", "--raw", job]).await.ok();
    let is_dropped = async || Some(logs(&jobs[0]).await).filter(|ran| ran.stderr.contains(DROPPED));
    let oldest = eventually("the oldest go", async || is_dropped().await.ok_or(())).await;
    assert!(oldest.stdout.contains("the-end"));
    assert_eq!(logs(&small).await.stdout.len(), 1024 + "the-end\n".len());
    for newer in &jobs[1..] {
        assert_eq!(logs(newer).await.stdout.len(), 900 * 1024 + "the-end\n".len());
    }
}

#[tokio::test]
async fn on_a_small_disk_logs_leave_room_even_while_the_stack_is_down() {
    let disk = SmallDisk::new();
    let mut jobs = Vec::new();
    for _ in 0..4 {
        jobs.push(disk.job(&run(&printing("9M"))).await);
    }
    assert!(disk.logs(&jobs[0]).await.stderr.contains(DROPPED));
    assert!(disk.logs(&jobs[3]).await.stdout.len() > 9 << 20);

    let script = format!("read _ <go; {}; touch printed", printing("60M"));
    let flood =
        disk.job(&format!("mkfifo go; wakeline run --json --no-wake -- sh -c '{script}'")).await;
    disk.sh("wakeline down; echo >go").await.ok();
    eventually("the flood", async || when(disk.user.home().join("printed").exists(), |it| *it))
        .await;
    assert!(disk.free_mib().await >= 24);

    disk.sh(&format!("wakeline wait {flood}")).await.ok();
    assert!(disk.logs(&jobs[3]).await.stderr.contains(DROPPED));
    assert!(disk.logs(&flood).await.stdout.contains("bytes were not kept]"));
}

#[tokio::test]
async fn when_something_else_fills_the_disk_logs_go_and_then_the_cause_is_named() {
    let disk = SmallDisk::new();
    let job = disk.job(&run(&printing("20M"))).await;
    disk.sh("wakeline down").await.ok();
    disk.fill().await;
    disk.job(&run("true")).await;
    assert!(disk.logs(&job).await.stderr.contains(DROPPED));

    disk.fill().await;
    let doctor = disk.sh("wakeline doctor").await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("Free some space"), "{doctor:?}");
    disk.sh("wakeline down").await.ok();
    disk.sh("cat /dev/zero >>disk/other || wakeline up").await.fails(1, "no space is left");

    disk.sh("rm disk/other").await.ok();
    let job = disk.job(&run(&printing("9M"))).await;
    disk.sh("head -c $(($(df -m --output=avail disk | tail -1) - 20))M /dev/zero >disk/other")
        .await
        .ok();
    eventually("the keeper make room", async || when(disk.free_mib().await, |free| *free >= 24))
        .await;
    assert!(disk.logs(&job).await.stderr.contains(DROPPED));
}
