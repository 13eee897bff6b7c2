//! Workload identity: a token from an issuer that the operator trusts, such as a Kubernetes service
//! account's, stands in for one of Wakeline's own.

mod keys;
mod rules;
mod signatures;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
use jsonwebtoken::{Validation, errors::ErrorKind, get_current_timestamp};
use serde_json::Value;
use wakeline_domain::{Quota, limits};

use self::{
    keys::{Key, Keys},
    rules::{Issuer, Issuers},
};
use super::{Caller, caller::Credential};
use crate::ApiError;

const LONGEST_TOKEN: usize = 8 * 1024;

/// A token's claims, once its signature has been checked.
pub struct Claims {
    values: Value,
    key: Arc<Key>,
    /// Where that key came from. They are replaced when their issuer's settings change.
    keys: Arc<Keys>,
}

#[derive(Default)]
pub struct Workloads {
    file: Option<PathBuf>,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    /// What was last read, whether or not it could be used.
    text: Option<String>,
    issuers: HashMap<String, (Arc<Issuer>, Arc<Keys>)>,
}

fn refused(why: impl Into<String>) -> ApiError {
    ApiError::BadIdentity(why.into())
}

impl Workloads {
    pub fn new(file: Option<PathBuf>) -> Result<Self> {
        signatures::use_ring();
        let workloads = Self { file, ..Self::default() };
        if let Some(file) = &workloads.file {
            workloads.take_up(file, fs::read_to_string(file))?;
        }
        Ok(workloads)
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up a changed file. One that cannot be used changes nothing.
    pub fn reload(&self) {
        let Some(file) = &self.file else { return };
        let read = fs::read_to_string(file);
        if read.as_ref().ok() != self.latest().text.as_ref() {
            match self.take_up(file, read) {
                Ok(()) => tracing::info!("the identities' file has changed, and is in use"),
                Err(error) => tracing::warn!("keeping the earlier identities: {error:#}"),
            }
        }
    }

    fn take_up(&self, file: &Path, read: std::io::Result<String>) -> Result<()> {
        let latest = &mut *self.latest();
        latest.text = read.as_ref().ok().cloned();
        let parsed = read.map_err(Into::into).and_then(|text| Issuers::parse(&text));
        let issuers = parsed.with_context(|| format!("cannot use {}", file.display()))?;
        let with_keys = |issuer: Issuer| {
            let (source, known) = (issuer.key_source(), latest.issuers.get(&issuer.issuer));
            let kept = known.map(|(_, keys)| keys.clone()).filter(|keys| keys.source == source);
            let keys = kept.unwrap_or_else(|| Arc::new(Keys::new(source)));
            (issuer.issuer.clone(), (Arc::new(issuer), keys))
        };
        latest.issuers = issuers.into_iter().map(with_keys).collect();
        Ok(())
    }

    /// Whether this is worth verifying. Anything else costs no work.
    pub fn is_jwt(bearer: &str) -> bool {
        bearer.starts_with("ey") && bearer.matches('.').count() == 2
    }

    fn issuer_of(&self, claims: &Value) -> Result<(Arc<Issuer>, Arc<Keys>), ApiError> {
        let name = claims["iss"].as_str().unwrap_or_default();
        let unknown =
            || refused(format!("its issuer {:?} is not trusted", limits::cut_to_name(name)));
        self.latest().issuers.get(name).cloned().ok_or_else(unknown)
    }

    /// The token only chooses among the operator's issuers, and among that one's keys.
    pub async fn verify(&self, token: &str) -> Result<Claims, ApiError> {
        if token.len() > LONGEST_TOKEN {
            return Err(refused("it is longer than 8 KiB"));
        }
        let unverified = jsonwebtoken::dangerous::insecure_decode::<Value>(token)
            .map_err(|_| refused("it is not a signed JWT"))?;
        let (algorithm, key_id) = (unverified.header.alg, unverified.header.kid);
        if !signatures::ALGORITHMS.contains(&algorithm) {
            return Err(refused(format!("its algorithm {algorithm:?} is not accepted")));
        }
        let (_, keys) = self.issuer_of(&unverified.claims)?;
        let key = keys.find(key_id.as_deref()).await?;
        let key = key.ok_or_else(|| refused("its issuer has no key with its key id"))?;
        let mut checks = Validation::new(algorithm);
        // `admit` checks these, then and at every sweep.
        (checks.validate_exp, checks.validate_aud, checks.validate_nbf) = (false, false, true);
        checks.set_required_spec_claims(&["exp", "sub", "aud"]);
        match jsonwebtoken::decode(token, &key.decoding, &checks) {
            Ok(verified) => Ok(Claims { values: verified.claims, key, keys }),
            Err(error) => Err(refused(match error.kind() {
                ErrorKind::ImmatureSignature => "it is not valid yet".into(),
                ErrorKind::MissingRequiredClaim(name) => format!("it has no {name} claim"),
                _ => "its signature is not its issuer's".into(),
            })),
        }
    }

    /// What the rules, as they now are, make of these claims. The caller has no quota yet.
    pub fn admit(&self, Claims { values, key, keys }: &Claims) -> Result<Caller, ApiError> {
        let (issuer, current_keys) = self.issuer_of(values)?;
        if !Arc::ptr_eq(keys, &current_keys) || !keys.still_has(key) {
            return Err(ApiError::Revoked);
        }
        if values["exp"].as_f64().is_none_or(|at| at <= get_current_timestamp() as f64) {
            return Err(refused("it has expired"));
        }
        let subject = limits::cut_to_name(values["sub"].as_str().unwrap_or_default());
        let (tenant, rights) = issuer.grant(values, subject).map_err(refused)?;
        Ok(Caller {
            tenant,
            name: subject.replace(char::is_control, " ").into(),
            rights: rights.into(),
            quota: Quota::default(),
            credential: Credential::Workload { issuer: issuer.issuer.as_str().into() },
            trace: None,
        })
    }
}
