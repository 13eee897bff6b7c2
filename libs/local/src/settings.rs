use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use url::Url;
use wakeline_client::{Client, TlsFiles, TraceContext};

use crate::environment;
use crate::error::{Error, Result};

/// Variables that the keeper sets itself, or that describe one caller rather than the stack.
const NOT_TUNING: &[&str] = &[
    "WAKELINE_HOME",
    "WAKELINE_URL",
    "WAKELINE_DISPATCHER_URL",
    "WAKELINE_SESSION_HEALTH_URL",
    "WAKELINE_TOKEN",
    "WAKELINE_TOKEN_FILE",
    "WAKELINE_TLS_CA",
    "WAKELINE_TLS_CERT",
    "WAKELINE_TLS_KEY",
    "WAKELINE_TLS_CLIENT_CA",
    "WAKELINE_CONSOLE_URL",
    "WAKELINE_DATABASE_URL",
    "WAKELINE_DATABASE_URL_FILE",
    "WAKELINE_POSTGRES_BIN",
    "WAKELINE_LISTEN",
    "WAKELINE_JOB_EVENTS",
    "WAKELINE_SESSION_HEALTH",
    "WAKELINE_ACP_SOCKET",
    "WAKELINE_SUPERVISOR_DETACHED",
];

/// What a stack is started with. It holds secrets, and so has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StackSettings {
    /// Use this deployment: only the runner and the adapters run locally.
    pub remote: Option<Remote>,
    /// Use this Postgres, and start no private one.
    pub database_url: Option<String>,
    /// The only folder in which to look for the private Postgres's binaries.
    pub postgres_bin: Option<PathBuf>,
    /// `WAKELINE_*` tuning for every process; `OTEL_*` and `PG*` for the services alone.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub url: String,
    /// Jobs and agents' shells lack it. The token last given for this URL then stands in.
    pub token: Option<String>,
    /// Where the token is, if none is given. The path is absolute.
    #[serde(default)]
    pub token_file: Option<PathBuf>,
    /// Where the dispatcher is, if not at `url`.
    pub dispatcher_url: Option<String>,
    /// The same for session-health.
    pub session_health_url: Option<String>,
    /// The paths are absolute, since the stack runs in another folder.
    #[serde(default)]
    pub tls: TlsFiles,
}

impl Remote {
    /// The services that are not at `url`, as the variables that say so.
    fn own_addresses(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("WAKELINE_DISPATCHER_URL", &self.dispatcher_url),
            ("WAKELINE_SESSION_HEALTH_URL", &self.session_health_url),
        ];
        all.into_iter().filter_map(|(name, url)| Some((name, url.as_deref()?)))
    }

    /// Empty if none was given.
    pub(crate) fn token(&self) -> &str {
        self.token.as_deref().unwrap_or_default()
    }

    pub fn has_a_token(&self) -> bool {
        self.token.is_some() || self.token_file.is_some()
    }

    /// A client with the token of these settings.
    pub fn own_client(&self) -> Result<Client, wakeline_client::Error> {
        let client = self.client(self.token())?;
        self.token_file.as_ref().map_or(Ok(client.clone()), |file| client.with_token_file(file))
    }

    /// All that another process needs to reach it, but for the token.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let TlsFiles { ca, cert, key } = &self.tls;
        let files =
            [("WAKELINE_TLS_CA", ca), ("WAKELINE_TLS_CERT", cert), ("WAKELINE_TLS_KEY", key)];
        let files =
            files.into_iter().filter_map(|(name, path)| Some((name, path.as_ref()?.to_str()?)));
        self.own_addresses().chain([("WAKELINE_URL", self.url.as_str())]).chain(files)
    }

    /// Its calls join the trace that this process was started in, if `TRACEPARENT` names one.
    pub fn client(&self, token: &str) -> Result<Client, wakeline_client::Error> {
        let mut client = Client::new_with_tls(&self.url, token, &self.tls)?;
        let inherited = |name| std::env::var(name).unwrap_or_default();
        if let Ok(trace) = TraceContext::new(&inherited("TRACEPARENT"), &inherited("TRACESTATE")) {
            client = client.with_trace(trace);
        }
        if let Some(url) = &self.dispatcher_url {
            client = client.with_dispatcher_url(url)?;
        }
        match &self.session_health_url {
            Some(url) => client.with_session_health_url(url),
            None => Ok(client),
        }
    }
}

impl StackSettings {
    /// The settings in this process's environment. An empty variable counts as unset.
    pub fn from_env() -> Self {
        let mut variables = environment::current();
        variables.retain(|_, value| !value.trim().is_empty());
        let get = |name| variables.get(name).map(|value: &String| value.trim().to_owned());
        let file = |name| std::path::absolute(get(name)?).ok();
        let remote = get("WAKELINE_URL").map(|url| Remote {
            url,
            token: get("WAKELINE_TOKEN"),
            token_file: file("WAKELINE_TOKEN_FILE").filter(|_| get("WAKELINE_TOKEN").is_none()),
            dispatcher_url: get("WAKELINE_DISPATCHER_URL"),
            session_health_url: get("WAKELINE_SESSION_HEALTH_URL"),
            tls: TlsFiles {
                ca: file("WAKELINE_TLS_CA"),
                cert: file("WAKELINE_TLS_CERT"),
                key: file("WAKELINE_TLS_KEY"),
            },
        });
        let database_url = get("WAKELINE_DATABASE_URL");
        variables.retain(|name, _| {
            (name.starts_with("WAKELINE_") && !NOT_TUNING.contains(&name.as_str()))
                || name.starts_with("OTEL_")
                || (name.starts_with("PG") && database_url.is_some())
        });
        let postgres_bin = crate::postgres::Search::from_env().only;
        Self { remote, database_url, postgres_bin, variables }
    }

    pub fn has_private_postgres(&self) -> bool {
        self.remote.is_none() && self.database_url.is_none()
    }

    /// These settings, checked, and with a missing token or disk budget taken from the last start.
    pub(crate) fn completed(&self, last: Option<&Self>) -> Result<Self> {
        crate::disk::budget(self)?;
        let mut settings = self.clone();
        for source in last.into_iter().chain([self]) {
            crate::disk::keep_budget(&mut settings, source);
        }
        if let Some(remote) = &mut settings.remote {
            check_url("WAKELINE_URL", &remote.url, ["http", "https"])?;
            for (name, url) in remote.own_addresses() {
                check_url(name, url, ["http", "https"])?;
            }
            let earlier = last.and_then(|last| last.remote.as_ref());
            let earlier = earlier.filter(|earlier| same_url(&earlier.url, &remote.url));
            if let Some(earlier) = earlier.filter(|_| !remote.has_a_token()) {
                (remote.token, remote.token_file) =
                    (earlier.token.clone(), earlier.token_file.clone());
            }
            if !remote.has_a_token() {
                let problem = "WAKELINE_URL is set without a token; set WAKELINE_TOKEN or WAKELINE_TOKEN_FILE too".into();
                return Err(Error::BadSettings { problem });
            }
        } else if let Some(url) = &settings.database_url {
            check_url("WAKELINE_DATABASE_URL", url, ["postgres", "postgresql"])?;
        }
        Ok(settings)
    }

    /// For the same deployment.
    pub(crate) fn has_other_token_than(&self, caller: &Self) -> bool {
        self.remote.as_ref().zip(caller.remote.as_ref()).is_some_and(|(ours, theirs)| {
            same_url(&ours.url, &theirs.url)
                && theirs.has_a_token()
                && (&theirs.token, &theirs.token_file) != (&ours.token, &ours.token_file)
        })
    }

    /// Fails if a stack running with these settings would send the caller's jobs somewhere else.
    pub(crate) fn must_serve(&self, caller: &Self) -> Result<()> {
        let (running, wanted) = (self.destination(), caller.destination());
        let differs = |what: &str| (format!("one {what}"), "another".to_owned());
        let (running, wanted) = match (&self.remote, &caller.remote) {
            (Some(ours), Some(theirs)) if same_url(&ours.url, &theirs.url) => {
                if self.has_other_token_than(caller) {
                    differs("WAKELINE_TOKEN")
                } else if theirs.dispatcher_url != ours.dispatcher_url {
                    differs("WAKELINE_DISPATCHER_URL")
                } else if ![&TlsFiles::default(), &ours.tls].contains(&&theirs.tls) {
                    differs("set of WAKELINE_TLS_* files")
                } else {
                    return Ok(());
                }
            }
            (None, None) if self.database_url == caller.database_url => return Ok(()),
            _ if running == wanted => differs("WAKELINE_DATABASE_URL"),
            _ => (running, wanted),
        };
        Err(Error::OtherSettings { running, wanted })
    }

    fn destination(&self) -> String {
        match (&self.remote, &self.database_url) {
            (Some(remote), _) => format!("WAKELINE_URL={}", without_secrets(&remote.url)),
            (None, Some(url)) => format!("WAKELINE_DATABASE_URL={}", without_secrets(url)),
            (None, None) => "the private database".into(),
        }
    }
}

fn same_url(one: &str, other: &str) -> bool {
    one.trim_end_matches('/').eq_ignore_ascii_case(other.trim_end_matches('/'))
}

fn check_url(name: &str, url: &str, schemes: [&str; 2]) -> Result<()> {
    let cause = match Url::parse(url) {
        Ok(url) if schemes.contains(&url.scheme()) => return Ok(()),
        Ok(_) => "it has another scheme".to_owned(),
        Err(cause) => cause.to_string(),
    };
    let [usual, other] = schemes;
    let problem =
        format!("{name} must be a URL that starts with {usual}:// or {other}://: {cause}");
    Err(Error::BadSettings { problem })
}

/// A password may sit in the authority or in the query.
fn without_secrets(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return "(not a URL)".into() };
    let _ = url.set_password(None);
    url.set_query(None);
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote(url: &str, token: Option<&str>) -> StackSettings {
        let remote = Remote { url: url.into(), token: token.map(Into::into), ..Remote::default() };
        StackSettings { remote: Some(remote), ..StackSettings::default() }
    }

    fn database(url: &str) -> StackSettings {
        StackSettings { database_url: Some(url.into()), ..StackSettings::default() }
    }

    #[test]
    fn a_stack_serves_only_its_own_destination_and_says_so_without_secrets() {
        let all = [
            StackSettings::default(),
            database("postgres://me:hunter2@db.test/a"),
            database("postgres://me@db.test/a?password=hunter3"),
            database("postgres://me:hunter2@db.test/b"),
            remote("https://one.test", Some("hunter4")),
            remote("https://one.test", Some("hunter5")),
            remote("https://two.test", Some("hunter4")),
        ];
        for running in &all {
            for caller in &all {
                let refusal = running.must_serve(caller).err().map(|error| error.to_string());
                assert_eq!(refusal.is_none(), running == caller, "{refusal:?}");
                assert!(!refusal.unwrap_or_default().contains("hunter"));
            }
        }
    }

    #[test]
    fn a_stored_token_stands_in_only_for_its_own_url() {
        let last = remote("https://one.test", Some("secret"));
        let same = remote("https://one.test/", None);
        last.must_serve(&same).unwrap();
        let token = same.completed(Some(&last)).unwrap().remote.unwrap().token;
        assert_eq!(token.as_deref(), Some("secret"));

        let error = remote("https://two.test", None).completed(Some(&last)).err().unwrap();
        assert!(error.to_string().contains("set WAKELINE_TOKEN"), "{error}");
    }

    #[test]
    fn a_malformed_url_is_refused_by_name() {
        for (settings, name) in [
            (remote("localhost:7070", Some("t")), "WAKELINE_URL must"),
            (database("host=db user=me"), "WAKELINE_DATABASE_URL must"),
        ] {
            assert!(settings.completed(None).err().unwrap().to_string().starts_with(name));
        }
    }
}
