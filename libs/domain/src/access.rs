//! Tokens, and what each may do within its tenant.

use std::{fmt, time::Duration};

use crate::{HostName, HostPattern, Invalid, JobId, Tenant, Timestamp, TokenId, TokenName};

words! {
    Scope {
        /// Create, report, read and stop jobs.
        Runner = "runner",
        /// Register and steer wakes, on its hosts.
        Wake = "wake",
        /// Receive wakes, as one of its hosts.
        Host = "host",
        /// Report sessions, and fence their runtimes, on its hosts.
        Runtime = "runtime",
        /// See everything, and change nothing.
        Read = "read",
        /// Everything, on every host, and the tenant's tokens.
        Admin = "admin",
    }
}

impl Scope {
    fn is_tied_to_hosts(self) -> bool {
        matches!(self, Self::Wake | Self::Host | Self::Runtime)
    }
}

impl HostPattern {
    /// `name` may be another pattern, which then matches nothing that this one does not.
    fn covers(&self, name: &str) -> bool {
        match self.as_str().strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == self.as_str(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rights {
    pub scopes: Vec<Scope>,
    /// Where its `wake`, `host` and `runtime` scopes apply.
    pub hosts: Vec<HostPattern>,
    /// Narrows the `runner` scope to reporting and reading this job.
    pub job: Option<JobId>,
}

impl Rights {
    pub fn of(scope: Scope) -> Self {
        Self { scopes: vec![scope], ..Self::default() }
    }

    /// Refuses rights that would allow more or less than they seem to.
    pub fn check(&self) -> Result<(), Invalid> {
        let needs_hosts = self.scopes.iter().any(|scope| scope.is_tied_to_hosts());
        let only = |only: Scope| self.scopes.iter().all(|scope| *scope == only);
        Err(Invalid::new(if self.scopes.is_empty() {
            "must have a scope"
        } else if self.job.is_some() && !only(Scope::Runner) {
            "for one job must have the runner scope alone"
        } else if self.is_admin() && !only(Scope::Admin) {
            "with the admin scope need no other: it allows everything, on every host"
        } else if needs_hosts && self.hosts.is_empty() {
            "with the wake, host or runtime scope must name hosts; * is every host"
        } else if !needs_hosts && !self.hosts.is_empty() {
            "can name hosts only for the wake, host and runtime scopes"
        } else {
            return Ok(());
        }))
    }

    pub fn is_admin(&self) -> bool {
        self.scopes.contains(&Scope::Admin)
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.is_admin() || self.scopes.contains(&scope)
    }

    pub fn reaches(&self, host: &HostName) -> bool {
        self.covers_name(host.as_str())
    }

    fn covers_name(&self, name: &str) -> bool {
        self.is_admin() || self.hosts.iter().any(|pattern| pattern.covers(name))
    }

    /// Whether `other` allows nothing that these do not.
    pub fn covers(&self, other: &Self) -> bool {
        other.scopes.iter().all(|scope| self.has(*scope))
            && other.hosts.iter().all(|pattern| self.covers_name(pattern.as_str()))
            && self.job.is_none_or(|job| other.job == Some(job))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewToken {
    pub name: TokenName,
    /// The caller's, if absent. Only the deployment's token may name another.
    pub tenant: Option<Tenant>,
    pub rights: Rights,
    pub life: Option<Duration>,
}

impl NewToken {
    /// Of the caller's tenant, and with the usual life.
    pub fn new(name: TokenName, rights: Rights) -> Self {
        Self { name, tenant: None, rights, life: None }
    }
}

/// All that is known of a token once its secret has been handed out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Token {
    pub id: TokenId,
    pub tenant: Tenant,
    pub name: TokenName,
    pub rights: Rights,
    /// The token that made it, and that it ends with. Absent if an admin's did.
    pub parent: Option<TokenId>,
    pub created_by: String,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

/// A revoked token, and the living tokens that came from it and do not end with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Revocation {
    pub token: Token,
    /// The newest 100. They have been revoked too if that was asked for.
    pub descendants: Vec<Token>,
    pub descendant_count: u64,
}

#[derive(Clone)]
pub struct IssuedToken {
    /// Only its hash is stored, so it cannot be shown again.
    pub secret: String,
    pub token: Token,
}

impl IssuedToken {
    /// How a one-time code begins, where one is given in place of the secret.
    pub const CODE_PREFIX: &str = "wlc_";
    pub const CODE_LIFE: Duration = Duration::from_secs(5 * 60);
}

impl fmt::Debug for IssuedToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IssuedToken").field("token", &self.token).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

    use super::*;

    const PATTERNS: [&str; 6] = ["*", "a", "a*", "ab", "ab*", "b"];
    const NAMES: [&str; 7] = ["a", "a*", "aa", "ab", "abc", "b", "ba"];

    fn rights() -> impl Strategy<Value = Rights> {
        let parts = (subsequence(Scope::ALL, 1..3), subsequence(&PATTERNS, 0..3), 0..3u128);
        parts.prop_map(|(scopes, hosts, job)| Rights {
            scopes,
            hosts: hosts.iter().map(|pattern| pattern.parse().unwrap()).collect(),
            job: (job > 0).then(|| uuid::Uuid::from_u128(job).into()),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn covered_rights_allow_nothing_more(parent in rights(), child in rights()) {
            prop_assert!(parent.covers(&parent));
            if parent.covers(&child) {
                for scope in Scope::ALL {
                    prop_assert!(!child.has(*scope) || parent.has(*scope));
                }
                for host in NAMES.map(|name| name.parse().unwrap()) {
                    prop_assert!(!child.reaches(&host) || parent.reaches(&host));
                }
                prop_assert!(parent.job.is_none() || parent.job == child.job);
            }
        }
    }

    #[test]
    fn a_pattern_is_a_whole_name_or_a_start() {
        let reached = |pattern: &str| {
            let rights =
                Rights { hosts: vec![pattern.parse().unwrap()], ..Rights::of(Scope::Host) };
            NAMES
                .into_iter()
                .filter(|name| rights.reaches(&name.parse().unwrap()))
                .collect::<Vec<_>>()
        };
        assert_eq!(reached("ab"), ["ab"]);
        assert_eq!(reached("ab*"), ["ab", "abc"]);
        assert_eq!(reached("*"), NAMES);
        assert!("a*b".parse::<HostPattern>().is_err() && "**".parse::<HostPattern>().is_err());
    }
}
