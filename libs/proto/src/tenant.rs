use std::time::Duration;

use wakeline_domain::{
    IssuedToken, NewToken, Quota, QuotaChange, Revocation, Rights, TenantStatus, Token, limits,
};

use crate::{field::*, v1};

const LIVES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(10 * 366 * 24 * 3600);

same_enum!(Scope { Runner, Wake, Host, Runtime, Read, Admin });

impl From<Rights> for v1::Rights {
    fn from(rights: Rights) -> Self {
        Self {
            scopes: rights.scopes.into_iter().map(v1::Scope::encode).collect(),
            hosts: rights.hosts.iter().map(ToString::to_string).collect(),
            job_id: text_or_empty(rights.job),
        }
    }
}

impl TryFrom<v1::Rights> for Rights {
    type Error = BadField;

    fn try_from(message: v1::Rights) -> Result<Self, BadField> {
        let scopes = message.scopes.iter().map(|scope| v1::Scope::decode(*scope, "scopes"));
        let scopes: std::collections::BTreeSet<_> = scopes.collect::<Result<_, _>>()?;
        Ok(Self {
            scopes: scopes.into_iter().collect(),
            hosts: parse_all(&message.hosts, "hosts", limits::TOKEN_HOSTS)?,
            job: optional(&message.job_id, "job_id")?,
        })
    }
}

impl From<NewToken> for v1::CreateTokenRequest {
    fn from(token: NewToken) -> Self {
        Self {
            tenant: text_or_empty(token.tenant),
            name: token.name.to_string(),
            rights: Some(token.rights.into()),
            life: token.life.map(from_duration),
            as_code: false,
        }
    }
}

impl TryFrom<v1::CreateTokenRequest> for NewToken {
    type Error = BadField;

    fn try_from(message: v1::CreateTokenRequest) -> Result<Self, BadField> {
        let rights: Rights = required(message.rights, "rights")?;
        rights.check().at("rights")?;
        let life = duration(message.life, "life")?;
        if life.is_some_and(|life| !LIVES.contains(&life)) {
            return Err(BadField::new("life", "must be from 1 s to 10 years"));
        }
        let tenant = optional(&message.tenant, "tenant")?;
        Ok(Self { name: parse(&message.name, "name")?, tenant, rights, life })
    }
}

impl From<Token> for v1::Token {
    fn from(token: Token) -> Self {
        Self {
            token_id: token.id.to_string(),
            tenant: token.tenant.to_string(),
            name: token.name.to_string(),
            rights: Some(token.rights.into()),
            parent_token_id: text_or_empty(token.parent),
            created_by: token.created_by,
            create_time: Some(from_time(token.created_at)),
            expire_time: token.expires_at.map(from_time),
            revoke_time: token.revoked_at.map(from_time),
        }
    }
}

impl TryFrom<v1::Token> for Token {
    type Error = BadField;

    fn try_from(message: v1::Token) -> Result<Self, BadField> {
        Ok(Self {
            id: parse(&message.token_id, "token_id")?,
            tenant: parse(&message.tenant, "tenant")?,
            name: parse(&message.name, "name")?,
            rights: required(message.rights, "rights")?,
            parent: optional(&message.parent_token_id, "parent_token_id")?,
            created_by: message.created_by,
            created_at: required_time(message.create_time, "create_time")?,
            expires_at: time(message.expire_time),
            revoked_at: time(message.revoke_time),
        })
    }
}

impl From<IssuedToken> for v1::CreateTokenResponse {
    fn from(issued: IssuedToken) -> Self {
        Self { token: Some(issued.token.into()), secret: issued.secret }
    }
}

impl TryFrom<v1::CreateTokenResponse> for IssuedToken {
    type Error = BadField;

    fn try_from(message: v1::CreateTokenResponse) -> Result<Self, BadField> {
        Ok(Self { token: required(message.token, "token")?, secret: message.secret })
    }
}

impl From<Revocation> for v1::RevokeTokenResponse {
    fn from(Revocation { token, descendants, descendant_count }: Revocation) -> Self {
        Self { token: Some(token.into()), descendants: all(descendants), descendant_count }
    }
}

impl TryFrom<v1::RevokeTokenResponse> for Revocation {
    type Error = BadField;

    fn try_from(message: v1::RevokeTokenResponse) -> Result<Self, BadField> {
        Ok(Self {
            token: required(message.token, "token")?,
            descendants: items(message.descendants, "descendants", usize::MAX)?,
            descendant_count: message.descendant_count,
        })
    }
}

impl From<QuotaChange> for v1::Quota {
    fn from(change: QuotaChange) -> Self {
        let limit = |most| v1::Limit { most };
        Self {
            open_jobs: change.open_jobs.map(limit),
            open_wakes: change.open_wakes.map(limit),
            open_calls: change.open_calls.map(limit),
            log_mib: change.log_mib.map(limit),
        }
    }
}

impl TryFrom<v1::Quota> for QuotaChange {
    type Error = BadField;

    fn try_from(message: v1::Quota) -> Result<Self, BadField> {
        let limit = |limit: Option<v1::Limit>, field| match limit.map(|limit| limit.most) {
            Some(Some(most)) if most > limits::QUOTA => {
                Err(BadField::new(field, format!("must be at most {}", limits::QUOTA)))
            }
            change => Ok(change),
        };
        Ok(Self {
            open_jobs: limit(message.open_jobs, "open_jobs")?,
            open_wakes: limit(message.open_wakes, "open_wakes")?,
            open_calls: limit(message.open_calls, "open_calls")?,
            log_mib: limit(message.log_mib, "log_mib")?,
        })
    }
}

impl From<TenantStatus> for v1::TenantStatus {
    fn from(TenantStatus { name, quota, open_jobs, open_wakes, log_bytes }: TenantStatus) -> Self {
        let whole = QuotaChange {
            open_jobs: Some(quota.open_jobs),
            open_wakes: Some(quota.open_wakes),
            open_calls: Some(quota.open_calls),
            log_mib: Some(quota.log_mib),
        };
        Self {
            tenant: name.to_string(),
            quota: Some(whole.into()),
            open_jobs,
            open_wakes,
            log_bytes,
        }
    }
}

impl TryFrom<v1::TenantStatus> for TenantStatus {
    type Error = BadField;

    fn try_from(message: v1::TenantStatus) -> Result<Self, BadField> {
        let limits = message.quota.unwrap_or_default();
        let [open_jobs, open_wakes, open_calls, log_mib] =
            [limits.open_jobs, limits.open_wakes, limits.open_calls, limits.log_mib]
                .map(|limit| limit?.most);
        Ok(Self {
            name: parse(&message.tenant, "tenant")?,
            quota: Quota { open_jobs, open_wakes, open_calls, log_mib },
            open_jobs: message.open_jobs,
            open_wakes: message.open_wakes,
            log_bytes: message.log_bytes,
        })
    }
}
