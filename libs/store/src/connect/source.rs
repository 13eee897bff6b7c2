//! Where the database's URL comes from, and following it when its password changes.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use sqlx::PgConnection;

use super::Server;

const WRONG_PASSWORD: &str = "28P01";

/// It holds a password, and so has no `Debug`.
#[derive(Clone)]
pub enum DatabaseUrl {
    Given(String),
    /// It is read for each new connection.
    InFile(PathBuf),
}

impl DatabaseUrl {
    fn read(&self) -> Result<String, String> {
        let path = match self {
            Self::Given(url) => return Ok(url.clone()),
            Self::InFile(path) => path,
        };
        let text = fs::read_to_string(path)
            .map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
        let url = wakeline_proto::settings_in(&text).next();
        url.map(Into::into).ok_or_else(|| format!("{} holds no URL", path.display()))
    }
}

pub struct Source {
    url: DatabaseUrl,
    /// The last URL that could be used, and what was made of it.
    latest: Mutex<(String, Arc<Server>)>,
}

impl Source {
    pub fn new(url: DatabaseUrl) -> Result<Self, String> {
        let text = url.read()?;
        let server = Arc::new(Server::at(&text)?);
        Ok(Self { url, latest: Mutex::new((text, server)) })
    }

    fn latest(&self) -> MutexGuard<'_, (String, Arc<Server>)> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn keeps_statements(&self) -> bool {
        self.latest().1.keeps_statements
    }

    pub async fn connect(&self) -> Result<PgConnection, sqlx::Error> {
        let connected = self.server(false).connect().await;
        let code = connected.as_ref().err().and_then(|it| it.as_database_error()?.code());
        if code.as_deref() == Some(WRONG_PASSWORD) {
            // The password may be in `PGPASSFILE`, which is read along with the URL.
            self.server(true);
        }
        connected
    }

    /// A file may be caught half written, so one that cannot be used changes nothing.
    fn server(&self, is_stale: bool) -> Arc<Server> {
        let (read, latest) = (self.url.read(), &mut *self.latest());
        if is_stale || read.as_ref() != Ok(&latest.0) {
            match read.and_then(|text| Server::at(&text).map(|server| (text, Arc::new(server)))) {
                Ok(new) => *latest = new,
                Err(problem) => tracing::warn!("keeping the database's earlier URL: {problem}"),
            }
        }
        latest.1.clone()
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.latest().1.fmt(f)
    }
}
