//! The path by which an agent runs `wakeline`.

use std::path::{Path, PathBuf};

use crate::{
    Env, Error, Result,
    project::{Project, canonical},
};

/// The entry on PATH that leads to `running`, or else `running` itself. A package manager keeps
/// that entry across upgrades, and deletes the versioned folder behind it.
///
/// The agent runs this outside its sandbox, so an entry that the project could bend is passed over.
pub fn lasting_path(running: &Path, env: &Env, cwd: &Path) -> Result<PathBuf> {
    let (running, project) = (canonical(running), Project::around(cwd, env.path("HOME")));
    let entries = (env.search_path().into_iter())
        .filter(|dir| project.cannot_supply(dir, &["wakeline"]))
        .map(|dir| dir.join("wakeline"))
        .filter(|entry| canonical(entry) == running);
    // The versioned folder may be on PATH too.
    let path = entries.min_by_key(|entry| *entry == running).unwrap_or(running);
    match path.to_str() {
        Some(_) => Ok(path),
        None => Err(Error::UnusablePath { variable: "the place of `wakeline`", path }),
    }
}

/// `uvx` and `npx` run a program from a cache, which may be emptied at any time.
pub fn is_in_a_cache(binary: &Path) -> bool {
    binary.iter().any(|part| part == "archive-v0" || part == "_npx")
}

/// What to tell the user if the agent could replace the program that it is about to be given.
pub fn caution_about(binary: &Path, env: &Env, cwd: &Path) -> Option<String> {
    let (dir, name) = (binary.parent()?, binary.file_name()?.to_str()?);
    let is_safe = Project::around(cwd, env.path("HOME")).cannot_supply(dir, &[name]);
    (!is_safe).then(|| {
        format!(
            "{} is inside this project, so an agent that works here can replace it, and it runs \
             outside any sandbox. Install it elsewhere, and run setup again from there.",
            binary.display()
        )
    })
}
