//! One issuer's public keys. They are fetched when a token needs them, and never from an address that
//! a token names.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use jsonwebtoken::{DecodingKey, jwk::Jwk};
use reqwest::{Certificate, Client, redirect};
use serde_json::Value;
use tokio::fs;
use url::{Host, Url};
use wakeline_proto::{TlsFiles, settings_in};

use crate::{ApiError, tls};

/// So that a key which its issuer has withdrawn stops working.
const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// So that tokens with made-up key ids cannot flood the issuer.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_ANSWER: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct KeySource {
    pub issuer: String,
    /// If both are absent, the issuer's OpenID configuration says where the keys are.
    pub url: Option<String>,
    pub file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    pub token_file: Option<PathBuf>,
}

pub struct Keys {
    pub source: KeySource,
    known: Mutex<Known>,
    /// Held by the one call that fetches.
    fetching: tokio::sync::Mutex<()>,
}

pub struct Key {
    published: Jwk,
    pub decoding: DecodingKey,
}

#[derive(Default)]
struct Known {
    keys: Vec<Arc<Key>>,
    tried_at: Option<Instant>,
    has_failed: bool,
}

impl Known {
    fn key(&self, id: Option<&str>) -> Option<Arc<Key>> {
        let is_named =
            |own: &Option<String>| id.map_or(self.keys.len() == 1, |id| own.as_deref() == Some(id));
        self.keys.iter().find(|key| is_named(&key.published.common.key_id)).cloned()
    }

    fn was_tried_within(&self, time: Duration) -> bool {
        self.tried_at.is_some_and(|at| at.elapsed() < time)
    }
}

impl Keys {
    pub fn new(source: KeySource) -> Self {
        Self { source, known: Mutex::default(), fetching: Default::default() }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the issuer has not withdrawn the key. A stale answer is renewed for the next to ask.
    pub fn still_has(self: &Arc<Self>, key: &Key) -> bool {
        let known = self.known();
        if !known.was_tried_within(FRESH_FOR) && self.fetching.try_lock().is_ok() {
            let (keys, id) = (self.clone(), key.published.common.key_id.clone());
            tokio::spawn(async move { _ = keys.find(id.as_deref()).await });
        }
        known.keys.iter().any(|it| it.published == key.published)
    }

    /// While the issuer is away, the keys that it last gave still count.
    pub async fn find(&self, id: Option<&str>) -> Result<Option<Arc<Key>>, ApiError> {
        let is_settled = || {
            let known = self.known();
            known.was_tried_within(if known.key(id).is_some() {
                FRESH_FOR
            } else {
                BETWEEN_FETCHES
            })
        };
        if !is_settled() {
            let _turn = self.fetching.lock().await;
            if !is_settled() {
                self.note(self.source.fetch().await);
            }
        }
        let known = self.known();
        match known.key(id) {
            None if known.has_failed => Err(ApiError::IssuerUnavailable),
            key => Ok(key),
        }
    }

    fn note(&self, fetched: Result<Value>) {
        let known = &mut *self.known();
        let set =
            fetched.and_then(|set| set["keys"].as_array().cloned().context("it lists no keys"));
        let had_failed = std::mem::replace(&mut known.has_failed, set.is_err());
        known.tried_at = Some(Instant::now());
        // A set may hold keys of kinds that are not used here.
        let usable = |key: Value| {
            let published: Jwk = serde_json::from_value(key).ok()?;
            Some(Arc::new(Key { decoding: DecodingKey::from_jwk(&published).ok()?, published }))
        };
        match set {
            Ok(set) => known.keys = set.into_iter().filter_map(usable).collect(),
            Err(_) if had_failed => {}
            Err(error) => {
                tracing::warn!(issuer = self.source.issuer, "cannot fetch its keys: {error:#}");
            }
        }
    }
}

impl KeySource {
    async fn fetch(&self) -> Result<Value> {
        if let Some(file) = &self.file {
            let text =
                fs::read_to_string(file).await.with_context(|| file.display().to_string())?;
            return Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?);
        }
        let url = match &self.url {
            Some(url) => url.clone(),
            None => {
                let issuer = self.issuer.trim_end_matches('/');
                let found = self.get(&format!("{issuer}/.well-known/openid-configuration")).await?;
                ensure!(found["issuer"] == self.issuer, "its configuration is another issuer's");
                found["jwks_uri"].as_str().context("its configuration has no jwks_uri")?.into()
            }
        };
        self.get(&url).await
    }

    async fn get(&self, url: &str) -> Result<Value> {
        let url = guarded(url)?;
        _ = tls::provider().install_default();
        let mut client = Client::builder().timeout(PATIENCE).redirect(redirect::Policy::none());
        if let Some(file) = &self.ca_file {
            let pem = TlsFiles::read(file, "CERTIFICATE")?;
            client = client.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        }
        let mut request = client.build()?.get(url);
        if let Some(file) = &self.token_file {
            let text =
                fs::read_to_string(file).await.with_context(|| file.display().to_string())?;
            request = request.bearer_auth(settings_in(&text).next().unwrap_or_default());
        }
        let (mut response, mut body) = (request.send().await?.error_for_status()?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            ensure!(body.len() <= LONGEST_ANSWER, "its answer is longer than 1 MiB");
        }
        serde_json::from_slice(&body).context("its answer is not JSON")
    }
}

/// Whoever could change the keys on their way could become any workload.
pub fn guarded(url: &str) -> Result<Url> {
    let parsed = Url::parse(url).with_context(|| format!("{url:?} is not a URL"))?;
    let is_here = matches!(parsed.host(), Some(Host::Ipv4(address)) if address.is_loopback());
    let is_guarded = parsed.scheme() == "https" || parsed.scheme() == "http" && is_here;
    ensure!(is_guarded, "{url} must start with https://");
    Ok(parsed)
}
