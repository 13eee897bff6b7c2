//! The project that a folder belongs to.

use std::{
    env,
    path::{Path, PathBuf},
};

const REPOSITORIES: [&str; 3] = [".git", ".hg", ".jj"];

/// The nearest repository around it, or else the folder itself. One that holds the user's whole home
/// is of their settings, and is no project.
pub fn around(folder: &Path) -> PathBuf {
    let home = env::home_dir().and_then(|home| home.canonicalize().ok()).unwrap_or("/".into());
    let mut below_home = folder.ancestors().take_while(|it| !home.starts_with(it));
    let root = below_home.find(|it| REPOSITORIES.iter().any(|name| it.join(name).exists()));
    root.unwrap_or(folder).to_owned()
}
