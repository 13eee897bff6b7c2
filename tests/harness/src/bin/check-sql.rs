//! Asks a real Postgres about every statement, and rewrites `libs/sql/cache` with its answers. With
//! `--check` it only says whether the cache is up to date. Words after `--` are the Cargo command that
//! compiles the statements, so that a linter's pass can do it.

#![allow(clippy::unwrap_used)]

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::Path,
    process::{Command, ExitCode},
};

use wakeline_harness::{Postgres, in_repository};

const SERVICES: [&str; 3] =
    ["wakeline-job-events", "wakeline-dispatcher", "wakeline-session-health"];

fn files(folder: &Path) -> BTreeMap<OsString, String> {
    let all = fs::read_dir(folder).unwrap().flatten();
    all.map(|file| (file.file_name(), fs::read_to_string(file.path()).unwrap())).collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // Not by `wakeline migrate`, which cannot be built until the cache is right.
    let postgres = Postgres::start().await;
    let migrations = files(&in_repository("libs/store/migrations")).into_values();
    postgres
        .execute(&format!("CREATE SCHEMA wakeline; {}", String::from_iter(migrations)))
        .await
        .unwrap();

    let fresh = tempfile::tempdir().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    match Vec::from_iter(std::env::args().skip_while(|it| it != "--").skip(1)) {
        given if !given.is_empty() => cargo.args(given),
        _ => {
            cargo.args(["check", "--keep-going"]).args(SERVICES.map(|it| format!("--package={it}")))
        }
    };
    cargo.env("DATABASE_URL", postgres.url()).env("SQLX_OFFLINE", "false");
    if !cargo.env("SQLX_OFFLINE_DIR", fresh.path()).status().unwrap().success() {
        return ExitCode::FAILURE;
    }

    let (cache, fresh) = (in_repository("libs/sql/cache"), files(fresh.path()));
    if files(&cache) == fresh {
        return ExitCode::SUCCESS;
    }
    if std::env::args().any(|it| it == "--check") {
        eprintln!("libs/sql/cache is stale. Run `cargo run -p wakeline-harness --bin check-sql`.");
        return ExitCode::FAILURE;
    }
    files(&cache).keys().for_each(|name| fs::remove_file(cache.join(name)).unwrap());
    fresh.iter().for_each(|(name, text)| fs::write(cache.join(name), text).unwrap());
    ExitCode::SUCCESS
}
