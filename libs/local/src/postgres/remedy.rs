//! The commands that get a missing Postgres.

use std::path::Path;

use super::account::is_root;

const MICROMAMBA: &str =
    "micromamba is one file, from https://mamba.readthedocs.io, and `conda` does as well";

/// For a machine that has none.
pub(super) fn install_command() -> String {
    if cfg!(target_os = "macos") {
        return "brew install postgresql@17".into();
    }
    let has = |tool| ["/usr/bin", "/sbin"].iter().any(|dir| Path::new(dir).join(tool).exists());
    let command = if has("apt-get") {
        "apt-get install -y postgresql"
    } else if has("dnf") {
        "dnf install -y postgresql-server"
    } else if has("zypper") {
        "zypper install -y postgresql-server"
    } else if has("apk") {
        "apk add postgresql"
    } else if has("pacman") {
        "pacman -S postgresql"
    } else {
        return "conda install -c conda-forge postgresql".into();
    };
    if is_root() { command.into() } else { format!("sudo {command}") }
}

/// For a database whose version is gone, when there is no newer one to move to.
pub(super) fn run_on(major: u32) -> String {
    let (folder, fetch) = fetch(major);
    format!(
        "These commands need no root, and run it on that version again:\n\n    {fetch}\n    \
         export WAKELINE_POSTGRES_BIN=\"{folder}/bin\"\n    wakeline down\n    wakeline up\n\n\
         {MICROMAMBA}. Keep the `export` in your shell's profile"
    )
}

/// For one that can move to `newer`, which must be `named` if Wakeline would not choose it.
pub(super) fn move_to(major: u32, newer: u32, named: Option<&Path>) -> String {
    let (folder, fetch) = fetch(major);
    let quoted =
        |dir: &Path| shlex::try_quote(&dir.to_string_lossy()).unwrap_or_default().into_owned();
    let named =
        named.map(|dir| format!("WAKELINE_POSTGRES_BIN={} ", quoted(dir))).unwrap_or_default();
    format!(
        "These commands need no root, and move it to Postgres {newer}:\n\n    {fetch}\n    \
         wakeline down\n    {named}PATH=\"$PATH:{folder}/bin\" wakeline up\n\n\
         {MICROMAMBA}. Once `wakeline doctor` shows version {newer}, you can delete {folder}"
    )
}

fn fetch(major: u32) -> (String, String) {
    // Another user runs root's server, and cannot enter root's home.
    let folder = format!("{}/postgres-{major}", if is_root() { "/opt" } else { "$HOME" });
    let command = format!(
        "micromamba create --yes --prefix \"{folder}\" --channel conda-forge postgresql={major}"
    );
    (folder, command)
}
