//! The private cluster, against the machine's real Postgres.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use sqlx::{Connection, Executor, PgConnection};
use tempfile::TempDir;
use wakeline_local::Error;
use wakeline_local::postgres::{Binaries, Cluster, Search};

/// A folder that only its owner can enter, as root's home is.
fn closed_folder() -> TempDir {
    tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir().unwrap()
}

struct Server(Child);

impl Server {
    async fn start(cluster: &Cluster) -> (Self, PgConnection) {
        let mut server = Self(cluster.command().unwrap().stderr(Stdio::null()).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_secs(120);
        while !cluster.is_ready() {
            assert_eq!(server.0.try_wait().unwrap(), None, "postgres ended");
            assert!(Instant::now() < deadline, "postgres never became ready");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        (server, PgConnection::connect(&cluster.url()).await.unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

async fn text(db: &mut PgConnection, query: &'static str) -> String {
    sqlx::query_scalar(query).fetch_one(db).await.unwrap()
}

fn fake_postgres(parent: &Path, version: &str) -> PathBuf {
    let dir = parent.join(version);
    fs::create_dir(&dir).unwrap();
    fs::write(dir.join("initdb"), "").unwrap();
    // Written by another process: a thread of ours that forks could otherwise hold it open.
    let script = format!("#!/bin/sh\necho 'postgres (PostgreSQL) {version}'");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"printf %s "$1" >postgres && chmod +x postgres"#, "sh", &script]);
    assert!(shell.current_dir(&dir).status().unwrap().success());
    dir
}

#[tokio::test]
async fn racing_callers_share_one_durable_private_cluster_at_an_awkward_path() {
    let scratch = closed_folder();
    let dir = scratch.path().join(format!("it's a, \"deep\" 100% é $folder {}", "x".repeat(120)));
    let mut clusters = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| Cluster::prepare(&dir)))
            .map(|t| t.join().unwrap().unwrap())
            .into_iter()
    });
    let cluster = clusters.next().unwrap();
    let (_server, mut db) = Server::start(&cluster).await;

    assert_eq!(text(&mut db, "SHOW fsync").await, "on");
    assert_eq!(text(&mut db, "SHOW server_encoding").await, "UTF8");
    assert_eq!(text(&mut db, "SHOW listen_addresses").await, "");
    for other in clusters {
        assert!(other.is_ready());
        assert!(matches!(other.command(), Err(Error::ClusterBusy { .. })));
    }
    for folder in [scratch.path(), &dir, &dir.join("data")] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }

    cluster.destroy().unwrap();
    assert!(db.ping().await.is_err());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn commits_survive_a_kill_even_when_the_old_pid_now_belongs_to_someone_else() {
    let scratch = closed_folder();
    let cluster = Cluster::prepare(scratch.path().join("a b")).unwrap();
    let (server, mut db) = Server::start(&cluster).await;
    db.execute("CREATE TABLE notes AS SELECT 'kept' AS note").await.unwrap();
    drop(server);

    // As after a reboot: the files name a live process of the same user, which is no server of theirs.
    let neighbour = Cluster::prepare(scratch.path().join("neighbour")).unwrap();
    let (bystander, mut its_db) = Server::start(&neighbour).await;
    for name in ["postmaster.pid", ".s.PGSQL.5432.lock"] {
        let file = scratch.path().join("a b/data").join(name);
        let old = fs::read_to_string(&file).unwrap();
        fs::write(file, format!("{}\n{}", bystander.0.id(), old.split_once('\n').unwrap().1))
            .unwrap();
    }
    assert!(!cluster.is_ready());

    let (_server, mut db) = Server::start(&cluster).await;
    assert_eq!(text(&mut db, "SELECT note FROM notes").await, "kept");
    cluster.destroy().unwrap();
    its_db.ping().await.unwrap();
    neighbour.destroy().unwrap();
}

#[test]
fn the_search_passes_over_versions_that_do_not_fit() {
    let scratch = closed_folder();
    let dirs = ["14.9", "97.1", "98.2"].map(|version| fake_postgres(scratch.path(), version));
    let search = Search { path: std::env::join_paths(&dirs).unwrap(), ..Search::default() };
    assert_eq!(
        Cluster::binaries_for(scratch.path(), &search).unwrap(),
        Binaries { dir: dirs[1].clone(), major: 97 }
    );

    fs::create_dir(scratch.path().join("data")).unwrap();
    fs::write(scratch.path().join("data/PG_VERSION"), "98\n").unwrap();
    assert_eq!(Cluster::binaries_for(scratch.path(), &search).unwrap().dir, dirs[2]);

    fs::write(scratch.path().join("data/PG_VERSION"), "99\n").unwrap();
    let error = Cluster::binaries_for(scratch.path(), &search).unwrap_err().to_string();
    assert!(error.contains("conda-forge postgresql=99") && !error.contains("sudo"), "{error}");

    let only_old = Search { only: Some(dirs[0].clone()), ..search };
    let error =
        Cluster::binaries_for(&scratch.path().join("new"), &only_old).unwrap_err().to_string();
    assert!(error.contains("15 or later") && error.contains("holds version 14"), "{error}");
}
