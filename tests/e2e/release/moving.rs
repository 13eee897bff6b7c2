//! The first release's home, on a machine whose Postgres is upgraded.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use wakeline_harness::{
    Postgres, Process, Ran, Signal, User, binary, eventually, in_repository, signal, tool, when,
    write_script,
};

use super::stored::{UP, opens_whole, restore};

const NEWER: &str = "18";

struct Scene {
    user: User,
    release: PathBuf,
    newer: PathBuf,
    old: String,
}

impl Scene {
    async fn new() -> Self {
        let release = in_repository("tests/fixtures/0.1.0");
        let user = restore(&release, Postgres::start().await).await;
        let newer = tool("postgres/bin").canonicalize().unwrap();
        let mut scene = Self { user, release, newer, old: String::new() };
        scene.old = scene.version_of("data").unwrap();
        assert!(
            *scene.old < *NEWER,
            "this needs the machine's own Postgres to be older than {NEWER}"
        );
        scene
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.user.wakeline_home().join("postgres").join(name)
    }

    fn version_of(&self, folder: &str) -> Option<String> {
        Some(fs::read_to_string(self.folder(folder).join("PG_VERSION")).ok()?.trim().into())
    }

    /// Has Wakeline use the newer Postgres, with this script in place of one of its programs.
    fn upgrade_with(&mut self, program: &str, script: &str) -> tempfile::TempDir {
        // For root, another user runs the server.
        let bin = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o755))
            .tempdir()
            .unwrap();
        for other in ["initdb", "postgres", "pg_dump", "pg_restore"] {
            if other != program {
                symlink(self.newer.join(other), bin.path().join(other)).unwrap();
            }
        }
        write_script(
            bin.path().join(program),
            &format!("REAL='{}'\n{script}", self.newer.join(program).display()),
        );
        self.user.set("WAKELINE_POSTGRES_BIN", bin.path());
        bin
    }

    async fn kill_the_keeper_once(&self, it_is_there: &Path) {
        let mut up =
            Process::spawn(self.user.wakeline_command(&UP), &self.user.home().join("up.log"));
        eventually(&it_is_there.display().to_string(), async || {
            when(it_is_there.exists(), |is| *is)
        })
        .await;
        let log = fs::read_to_string(self.user.wakeline_home().join("logs/keeper.log")).unwrap();
        let (_, last) = log.rsplit_once(" keeper ").unwrap();
        signal(last.split(' ').next().unwrap().parse().unwrap(), Signal::KILL);
        up.exits().await;
    }
}

#[tokio::test]
async fn it_moves_through_a_kill_at_each_step_and_keeps_the_old_copy_until_the_new_has_served() {
    let mut scene = Scene::new().await;
    for (program, work) in
        [("pg_dump", "$REAL \"$@\" | head -c 20000"), ("pg_restore", "$REAL \"$@\"")]
    {
        let reached = scene.user.home().join(program);
        let halts = format!(": >'{0}'; while [ -e '{0}' ]; do sleep 0.05; done", reached.display());
        let _bin = scene.upgrade_with(program, &format!("{work}; {halts}"));
        scene.kill_the_keeper_once(&reached).await;
        fs::remove_file(reached).unwrap();
        assert_eq!(scene.version_of("data"), Some(scene.old.clone()));
    }
    let bin =
        scene.upgrade_with("initdb", "$REAL \"$@\"; while [ -e \"$0\" ]; do sleep 0.05; done");
    scene.kill_the_keeper_once(&scene.folder("initdb/PG_VERSION")).await;
    drop(bin);
    scene.user.set("WAKELINE_POSTGRES_BIN", &scene.newer);
    scene.kill_the_keeper_once(&scene.folder("previous")).await;
    assert_eq!(
        [scene.version_of("data"), scene.version_of("previous")],
        [NEWER, &scene.old].map(|it| Some(it.into()))
    );

    // As after a kill that came just after the exchange.
    fs::rename(scene.folder("previous"), scene.folder("moving")).unwrap();
    scene.kill_the_keeper_once(&scene.folder("previous")).await;
    assert_eq!(scene.version_of("previous"), Some(scene.old.clone()));

    opens_whole(&scene.release, &scene.user, &scene.newer.join("psql")).await;
    eventually("the old copy go", async || when(scene.folder("previous").exists(), |is| !is)).await;
    assert_eq!(scene.version_of("data").unwrap(), NEWER);
}

#[tokio::test]
async fn it_stays_as_it_is_if_the_move_fails_or_the_old_server_is_gone() {
    let mut scene = Scene::new().await;
    let _bin = scene.upgrade_with("pg_restore", "echo 'No space left on device' >&2; exit 1");
    scene.user.json(&UP).await;
    assert_ne!(scene.user.json(&["job", "list"]).await, serde_json::json!([]));
    assert_eq!(
        (scene.version_of("data"), scene.folder("moving").exists()),
        (Some(scene.old.clone()), false)
    );
    let log = fs::read_to_string(scene.user.wakeline_home().join("logs/keeper.log")).unwrap();
    assert!(log.contains("stays on Postgres") && log.contains("No space left"), "{log}");
    assert!(scene.user.wakeline(&["doctor"]).await.stdout.contains("keeper.log says why"));

    let mut create = scene.user.command(scene.newer.join("createdb"));
    create.args(["--username=wakeline", "mine", "--host"]).arg(scene.folder("data"));
    Ran::of(create).await.ok();
    scene.user.json(&["down"]).await;
    scene.user.set("WAKELINE_POSTGRES_BIN", &scene.newer).json(&UP).await;
    assert_eq!(scene.version_of("data"), Some(scene.old.clone()));
    scene.user.json(&["down"]).await;

    // No machine that runs these tests has this version.
    fs::write(scene.folder("data/PG_VERSION"), "8\n").unwrap();
    for command in ["up", "doctor"] {
        let ran = scene.user.wakeline(&[command]).await;
        let said = ran.stdout + &ran.stderr;
        assert!(
            ran.code == Some(1)
                && said.contains("conda-forge postgresql=8")
                && !said.contains("sudo"),
            "{said}"
        );
    }
    assert_eq!(
        (scene.version_of("data").unwrap(), scene.folder("moving").exists()),
        ("8".into(), false)
    );
}

#[tokio::test]
async fn down_waits_for_a_move_whose_command_was_interrupted() {
    let mut scene = Scene::new().await;
    let (reached, log) = (scene.user.home().join("reached"), scene.user.home().join("log"));
    let halts = format!(": >'{0}'; while [ -e '{0}' ]; do sleep 0.05; done", reached.display());
    let _bin = scene.upgrade_with("pg_dump", &format!("{halts}; exec $REAL \"$@\""));
    let up = Process::spawn(scene.user.wakeline_command(&UP), &log);
    eventually("the dump", async || when(reached.exists(), |is| *is)).await;
    drop(up);

    let log = log.with_extension("down");
    let mut down = Process::spawn(scene.user.wakeline_command(&["down"]), &log);
    let said = async || when(fs::read_to_string(&log).unwrap(), |it| it.contains("to move"));
    eventually("down say that it waits", said).await;
    fs::remove_file(reached).unwrap();
    assert!(down.exits().await.success());
    assert_eq!(scene.version_of("data").unwrap(), NEWER);
    assert_eq!(scene.user.json(&["status"]).await["processes"], serde_json::json!([]));
}

/// A `wakeline` with this build of the newer Postgres beside it, as in a package.
fn package(scene: &Scene, build: &str) -> tempfile::TempDir {
    let package = tempfile::tempdir_in(binary().parent().unwrap()).unwrap();
    let postgres = package.path().join("libexec/wakeline/postgres");
    fs::create_dir_all(postgres.join("bin")).unwrap();
    fs::create_dir(package.path().join("bin")).unwrap();
    fs::hard_link(binary(), package.path().join("bin/wakeline")).unwrap();
    fs::write(postgres.join("ID"), build).unwrap();
    for program in ["initdb", "postgres", "pg_dump", "pg_restore"] {
        let real = scene.newer.join(program);
        write_script(
            postgres.join("bin").join(program),
            &format!("exec '{}' \"$@\"", real.display()),
        );
    }
    package
}

#[tokio::test]
async fn it_moves_to_a_packages_postgres_and_keeps_only_the_copy_that_it_runs() {
    let mut scene = Scene::new().await;
    scene.user.unset("WAKELINE_POSTGRES_BIN");
    let copies = || {
        let entries = fs::read_dir(scene.folder("servers")).unwrap();
        Vec::from_iter(entries.map(|it| it.unwrap().path().canonicalize().unwrap()))
    };
    let mut made = Vec::new();
    for build in ["older", "newer"].map(|it| format!("test-{}-{it}", std::process::id())) {
        let package = package(&scene, &build);
        let mut up = scene.user.command(package.path().join("bin/wakeline"));
        up.args(UP);
        Ran::of(up).await.ok();
        scene.user.json(&["down"]).await;
        fs::remove_file(scene.folder("servers").join(&build).join("bin/postgres")).unwrap();
        let mut mend = scene.user.command(package.path().join("bin/wakeline"));
        mend.args(UP);
        Ran::of(mend).await.ok();
        let is_alone = |all: &Vec<PathBuf>| matches!(&all[..], [only] if only.ends_with(&build));
        made.extend(eventually("one copy", async || when(copies(), is_alone)).await);
        scene.user.json(&["down"]).await;
    }
    assert_eq!(scene.version_of("data").unwrap(), NEWER);
    let mut pinned = scene.user.wakeline_command(&UP);
    pinned.env("WAKELINE_POSTGRES_BIN", scene.user.bin());
    Ran::of(pinned).await.fails(1, "unset that variable");
    opens_whole(&scene.release, &scene.user, &scene.newer.join("psql")).await;
    // Root's are outside the home.
    made.iter().for_each(|copy| _ = fs::remove_dir_all(copy));
}
