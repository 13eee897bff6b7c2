//! Refuses a launch before anything is created.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use wakeline_domain::{Invalid, JobKey, limits};

use super::{Launch, LaunchError};
use crate::check_ins::Pattern;

const SMALLEST_LOG_CAP: u64 = 64 * 1024;

impl Launch {
    /// Checks the limits, with no I/O. [`launch`](crate::launch) does this too; call it sooner to
    /// refuse bad input before starting any service.
    pub fn validate(&self) -> Result<(), LaunchError> {
        let has_nul = |word: &OsStr| word.as_encoded_bytes().contains(&0);
        let has_empty = |paths: &[PathBuf]| paths.iter().any(|path| path.as_os_str().is_empty());
        let refuse = |what, problem: &str| Err(invalid(what, problem));

        if self.argv.first().is_none_or(|program| program.is_empty()) {
            return refuse("the command", "must not be empty");
        }
        if self.argv.iter().any(|word| has_nul(word)) || self.prelude.contains('\0') {
            return refuse("the command", "must not contain a NUL");
        }
        if self.env.iter().any(|(name, value)| has_nul(name) || has_nul(value)) {
            return refuse("the environment", "must not contain a NUL");
        }
        if let Some(Err(problem)) = self.key.as_deref().map(str::parse::<JobKey>) {
            return Err(LaunchError::Invalid { what: "the key", problem });
        }
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return refuse("the timeout", "must be more than zero; leave it out for no limit");
        }
        if let Some(Err(problem)) = self.check_ins.ready.as_deref().map(Pattern::new) {
            return Err(LaunchError::Invalid { what: "the ready pattern", problem });
        }
        if has_empty(&self.artifacts) || has_empty(&self.junit) {
            return refuse("the path of an artifact or a JUnit report", "must not be empty");
        }
        if self.log_cap < SMALLEST_LOG_CAP {
            return refuse("the log cap", &format!("must be at least {SMALLEST_LOG_CAP} bytes"));
        }
        let counts = [
            ("the label", self.label.len(), limits::LABEL_BYTES, "bytes"),
            ("a job", self.continuations.len(), limits::CONTINUATIONS_PER_JOB, "wakes"),
            ("a job", self.artifacts.len(), limits::ARTIFACTS, "artifacts"),
            ("a job", self.junit.len(), limits::VALIDATIONS, "JUnit reports"),
        ];
        match counts.into_iter().find(|(_, count, most, _)| count > most) {
            Some((what, count, most, things)) => {
                refuse(what, &format!("must have at most {most} {things}, not {count}"))
            }
            None => Ok(()),
        }
    }
}

/// The directory's one true name, so that a key means the same through a symbolic link.
pub fn directory(cwd: &Path) -> Result<PathBuf, LaunchError> {
    let problem = match cwd.canonicalize() {
        Ok(real) if real.is_dir() => return Ok(real),
        Ok(_) => "it is not a directory".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(invalid("the directory", &format!("{} cannot be used: {problem}", cwd.display())))
}

pub fn invalid(what: &'static str, problem: &str) -> LaunchError {
    LaunchError::Invalid { what, problem: Invalid::new(problem) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn input_past_a_limit_is_refused_by_name() {
        let at_the_limits = Launch {
            key: Some("k".repeat(256)),
            label: "é".repeat(128),
            artifacts: vec!["a".into(); 16],
            junit: vec!["a".into(); 16],
            ..Launch::new(vec!["true".into(), "".into()], "/".into(), Vec::new())
        };
        at_the_limits.validate().unwrap();

        let refused = |spoil: fn(&mut Launch), expected: &str| {
            let mut launch = at_the_limits.clone();
            spoil(&mut launch);
            let error = launch.validate().unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        };
        refused(|job| job.argv.clear(), "the command must not be empty");
        refused(|job| job.argv.push("a\0".into()), "NUL");
        refused(|job| job.env.push(("A".into(), "\0".into())), "the environment");
        refused(|job| job.key = Some(String::new()), "the key must not be empty");
        refused(|job| job.key = Some("k".repeat(257)), "the key must be at most 256 bytes");
        refused(|job| job.label.push('x'), "at most 256 bytes, not 257");
        refused(|job| job.timeout = Some(Duration::ZERO), "leave it out");
        refused(|job| job.artifacts.push("b".into()), "at most 16 artifacts");
        refused(|job| job.junit.push("b".into()), "at most 16 JUnit reports");
        refused(|job| job.junit[0].clear(), "must not be empty");
        refused(|job| job.log_cap = 0, "the log cap");
    }
}
