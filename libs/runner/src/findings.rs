//! The files that a job was expected to make: its artifacts and its JUnit reports.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io::{self, ErrorKind},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use url::Url;
use wakeline_domain::{Artifact, Validation};
use wakeline_evidence::{Secrets, clean, read_junit, read_junit_set};

/// Some file systems round a file's time down by this much.
const COARSEST_FILE_CLOCK: Duration = Duration::from_secs(2);

/// The names are relative to `cwd`.
#[derive(Clone, Copy)]
pub struct Sought<'a> {
    pub cwd: &'a OsStr,
    pub artifacts: &'a [OsString],
    pub junit: &'a [OsString],
    /// The folder that a confined job's files must be in.
    pub files_within: Option<&'a OsStr>,
    pub no_tail: bool,
}

pub struct Findings<'a> {
    sought: Sought<'a>,
    start: SystemTime,
    /// Each report as it was before the job. Its time alone could not tell a report of a moment
    /// before the start from one of a moment after.
    earlier_reports: HashMap<PathBuf, Metadata>,
}

impl<'a> Findings<'a> {
    pub fn before_start(sought: Sought<'a>) -> Self {
        let named = sought.junit.iter().map(|name| resolve(sought, name));
        let reports = named.flat_map(|path| xml_files_in(&path).into_iter().chain([path]));
        let earlier = reports.filter_map(|path| look(sought, &path).ok().map(|file| (path, file)));
        Self { sought, start: SystemTime::now(), earlier_reports: earlier.collect() }
    }

    pub fn validations(&self) -> Vec<Validation> {
        self.sought.junit.iter().map(|name| self.validation(name)).collect()
    }

    pub fn artifacts(&self, secrets: &Secrets) -> Vec<Artifact> {
        let paths = self.sought.artifacts.iter();
        paths.map(|name| artifact(self.sought, name, secrets)).collect()
    }

    fn validation(&self, name: &OsStr) -> Validation {
        let path = resolve(self.sought, name);
        let unread = |problem: &str| Validation { problem: problem.into(), ..Default::default() };
        let mut validation = match look(self.sought, &path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                unread("missing: the job did not write this report")
            }
            Err(error) => unread(&format!("cannot be read: {error}")),
            Ok(now) if now.is_dir() => match &self.written_in(&path)[..] {
                [] => unread("missing: the job wrote no report in this folder"),
                reports => read_junit_set(reports),
            },
            Ok(now) if !now.is_file() => unread("not a file: name the report or its folder"),
            Ok(now) if self.is_stale(&path, &now) => {
                unread("stale: this report is older than the job, so it is not counted")
            }
            _ => read_junit(&path),
        };
        if self.sought.no_tail {
            // A message quotes what the test printed or compared.
            validation.failures.iter_mut().for_each(|failure| failure.message.clear());
        }
        Validation { name: name.to_string_lossy().into_owned(), ..validation }
    }

    fn written_in(&self, folder: &Path) -> Vec<PathBuf> {
        let mut reports = xml_files_in(folder);
        reports.retain(|path| {
            look(self.sought, path).is_ok_and(|now| now.is_file() && !self.is_stale(path, &now))
        });
        reports
    }

    fn is_stale(&self, path: &Path, now: &Metadata) -> bool {
        let earlier = self.earlier_reports.get(path);
        let version = |file: &Metadata| (file.ino(), file.len(), file.modified().ok());
        let age_at_start =
            now.modified().ok().and_then(|time| self.start.duration_since(time).ok());
        earlier.map(version) == Some(version(now)) || age_at_start > Some(COARSEST_FILE_CLOCK)
    }
}

pub fn xml_files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_xml = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xml"));
    let mut files = Vec::from_iter(entries.filter(is_xml));
    files.sort();
    files
}

fn resolve(sought: Sought, name: &OsStr) -> PathBuf {
    Path::new(sought.cwd).join(name).components().collect()
}

/// The supervisor is not confined, and must not follow a link that a confined job left for it.
fn look(sought: Sought, path: &Path) -> io::Result<Metadata> {
    match sought.files_within {
        Some(folder) if !path.canonicalize()?.starts_with(folder) => {
            Err(io::Error::other("it leads out of the workspace"))
        }
        _ => fs::metadata(path),
    }
}

fn artifact(sought: Sought, name: &OsStr, secrets: &Secrets) -> Artifact {
    let path = &*resolve(sought, name);
    // Percent-encoding would hide a secret from the later passes.
    let shown = clean(path.as_os_str().as_encoded_bytes(), secrets);
    let linked = if shown == path.to_string_lossy() { path } else { Path::new(&shown) };
    let link = Artifact {
        uri: Url::from_file_path(linked).map_or_else(|()| "file:///".into(), String::from),
        name: clean(name.as_encoded_bytes(), secrets),
        ..Artifact::default()
    };
    match look(sought, path) {
        Ok(about) if about.is_dir() => Artifact { mime_type: "inode/directory".into(), ..link },
        Ok(about) => Artifact {
            mime_type: mime_guess::from_path(path).first_raw().unwrap_or_default().into(),
            size: Some(about.len()),
            ..link
        },
        Err(error) if error.kind() == ErrorKind::NotFound => Artifact {
            description: "missing: there was no such file when the job ended".into(),
            ..link
        },
        Err(error) => Artifact { description: format!("cannot be read: {error}"), ..link },
    }
}
