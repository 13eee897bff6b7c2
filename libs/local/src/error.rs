use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the local stack could not do what was asked. Each message is whole: cause, then remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },

    #[error("this user has no home folder; set WAKELINE_HOME to a folder for Wakeline's state")]
    NoHome,

    #[error("{} {problem}; set WAKELINE_HOME to a folder of your own", path.display())]
    UnfitHome { path: PathBuf, problem: &'static str },

    #[error("{} holds no usable token; run `wakeline down`, delete it, and run `wakeline up`", path.display())]
    BadToken { path: PathBuf },

    #[error(
        "{problem}. Install it with:\n\n    {install}\n\n\
         Or set WAKELINE_POSTGRES_BIN to the folder that holds `postgres` and `initdb`, \
         or WAKELINE_DATABASE_URL to a database of your own"
    )]
    NoPostgres { problem: String, install: String },

    #[error(
        "This home's database was made by Postgres {major}, which is gone, and only {major} can read it. \
         Nothing was changed. {remedy}"
    )]
    PostgresGone { major: u32, remedy: String },

    #[error(
        "this home's database needs Postgres {major}, which is installed, but WAKELINE_POSTGRES_BIN \
         names another folder; unset that variable"
    )]
    OtherPostgresNamed { major: u32 },

    #[error("it has a database besides Wakeline's, which a move would leave behind")]
    OtherDatabases,

    #[error("{program} failed:\n{output}")]
    Postgres { program: &'static str, output: String },

    #[error(
        "Postgres refuses to run as root, and {problem}; \
         run Wakeline as an ordinary user, or set WAKELINE_DATABASE_URL"
    )]
    Root { problem: String },

    #[error("initdb could not create the database in {}:\n{output}", path.display())]
    Initdb { path: PathBuf, output: String },

    #[error("a Postgres process is still using {}; try again when it has ended", path.display())]
    ClusterBusy { path: PathBuf },

    #[error(
        "the local stack cannot be started or reached from inside a sandbox ({evidence}); \
         allow `wakeline` to run outside it"
    )]
    Sandboxed { evidence: String },

    #[error(
        "no space is left for the local stack: the disk of {} has {free} free, and no finished \
         job's log remains to drop; free some space, or set WAKELINE_HOME to another disk{failure}",
        path.display()
    )]
    NoSpace { path: PathBuf, free: bytesize::ByteSize, failure: String },

    #[error("{problem}")]
    BadSettings { problem: String },

    #[error(
        "this home's stack is running with {running}, but this command has {wanted}; \
         use the same settings, run `wakeline down` first, or set another WAKELINE_HOME"
    )]
    OtherSettings { running: String, wanted: String },

    #[error("the local stack did not start: {process} {problem}\n{excerpt}The whole log is {}", log.display())]
    NotReady { process: String, problem: String, excerpt: String, log: PathBuf },

    #[error(
        "cannot use the deployment at {url}: {cause}; check WAKELINE_URL and WAKELINE_TOKEN, and WAKELINE_TLS_* if it serves TLS"
    )]
    Remote { url: String, cause: String },

    #[error("{process} (pid {pid}) did not end when it was killed; try again once it has")]
    Unkillable { process: String, pid: u32 },

    #[error("another Wakeline process holds {}; see `wakeline status`, and try again", path.display())]
    Contended { path: PathBuf },
}

/// Names the action and the path of a failed system call.
pub(crate) trait Context<T> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.as_ref().into(), cause: cause.into() })
    }
}
