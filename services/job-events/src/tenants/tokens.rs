//! Making, redeeming, listing and revoking tenants' tokens.

use std::time::Duration;

use uuid::Uuid;
use wakeline_domain::{
    IdPrefix, IssuedToken, NewToken, Page, Revocation, Tenant, Timestamp, Token, TokenId, limits,
};
use wakeline_server::{ApiError, Caller, Credential, Secret};
use wakeline_store::{Database, Paging, StoreError, Tx, column, interval, parsed, rights, sql};

const DAY: u64 = 24 * 3600;
/// Of a child, or of a token for one job, that was given no life.
const USUAL_LIFE: Duration = Duration::from_secs(7 * DAY);
const DESCENDANTS_NAMED: i64 = 100;
const PRUNED_AT_ONCE: u64 = 1000;

struct TokenRow {
    tenant: String,
    id: Uuid,
    name: String,
    scopes: Vec<String>,
    hosts: Vec<String>,
    job_id: Option<Uuid>,
    parent_id: Option<Uuid>,
    created_by: String,
    created_at: Timestamp,
    expires_at: Option<Timestamp>,
    revoked_at: Option<Timestamp>,
}

impl TokenRow {
    fn read(self) -> Result<Token, StoreError> {
        Ok(Token {
            id: self.id.into(),
            tenant: parsed(&self.tenant)?,
            name: parsed(&self.name)?,
            rights: rights(&self.scopes, &self.hosts, self.job_id)?,
            parent: self.parent_id.map(Into::into),
            created_by: self.created_by,
            created_at: self.created_at,
            expires_at: self.expires_at,
            revoked_at: self.revoked_at,
        })
    }
}

/// The caller's own token, if it is no admin's: it can make and revoke only that one's children.
fn as_parent(caller: &Caller) -> Option<Uuid> {
    match caller.credential {
        Credential::Token { id, .. } if !caller.rights.is_admin() => Some(id.0),
        _ => None,
    }
}

fn check_may_make(caller: &Caller, new: &NewToken) -> Result<(), ApiError> {
    let days = limits::CHILD_TOKEN_DAYS;
    Err(ApiError::NotDelegable(match caller.credential {
        // Nothing would end a wider one when the workload's rule is taken away.
        Credential::Workload { .. } if new.rights.job.is_none() => {
            "a workload identity can make only tokens for one job".into()
        }
        Credential::Deployment | Credential::Token { .. } if caller.rights.is_admin() => {
            return Ok(());
        }
        Credential::Token { is_child: true, .. } => {
            "without the admin scope, a token that another made can make none".into()
        }
        _ if !caller.rights.covers(&new.rights) => {
            "without the admin scope, a token can give only the scopes and hosts that it has".into()
        }
        _ if new.life > Some(Duration::from_secs(days * DAY)) => {
            format!("this token can make only ones that expire within {days} days")
        }
        _ => return Ok(()),
    }))
}

/// What a new token takes from the one that makes it.
#[derive(Default)]
struct Descent {
    makers: Vec<Uuid>,
    latest_expiry: Option<Timestamp>,
}

async fn descent(tx: &mut Tx, caller: &Caller) -> Result<Descent, ApiError> {
    let (tenant, name) = (caller.tenant.as_str(), &*caller.name);
    let siblings = match (as_parent(caller), &caller.credential) {
        (Some(parent_id), _) => {
            sql!(tokens::count_children, parent_id).fetch_one(&mut **tx).await?.living
        }
        (_, Credential::Workload { .. }) => {
            sql!(tokens::count_made_by, tenant, name).fetch_one(&mut **tx).await?.living
        }
        _ => 0,
    };
    if siblings >= limits::TOKEN_CHILDREN as i64 {
        return Err(ApiError::TokenFull);
    }
    let Credential::Token { id, .. } = caller.credential else { return Ok(Descent::default()) };
    let maker = sql!(tokens::lock_maker, tenant, id = id.0).fetch_optional(&mut **tx).await?;
    let maker = maker.ok_or(ApiError::Revoked)?;
    if maker.makers.len() >= limits::TOKEN_GENERATIONS {
        let problem =
            "too many admins' tokens have each made the next; start again from the deployment's";
        return Err(ApiError::NotDelegable(problem.into()));
    }
    Ok(Descent { makers: [maker.makers, vec![id.0]].concat(), latest_expiry: maker.expires_at })
}

pub async fn create(
    database: &Database,
    caller: &Caller,
    new: NewToken,
    as_code: bool,
) -> Result<IssuedToken, ApiError> {
    let (tenant, parent) = (caller.acting_in(new.tenant.clone())?, as_parent(caller));
    check_may_make(caller, &new)?;
    let life = new.life.or((parent.is_some() || new.rights.job.is_some()).then_some(USUAL_LIFE));
    let secret = if as_code { Secret::random_code() } else { Secret::random() }.map_err(refused)?;
    let mut tx = database.begin().await?;
    let Descent { makers, latest_expiry } = descent(&mut tx, caller).await?;
    let row = sql!(
        tokens::insert as TokenRow,
        tenant = tenant.as_str(),
        id = TokenId::random().0,
        hash = secret.hash(),
        name = new.name.as_str(),
        scopes = column(&new.rights.scopes, |scope| scope.as_str()),
        hosts = column(&new.rights.hosts, |host| host.as_str()),
        job_id = new.rights.job.map(|job| job.0),
        parent_id = parent,
        makers,
        created_by = &*caller.name,
        life = life.map(interval),
        latest_expiry,
    )
    .fetch_one(&mut *tx)
    .await?;
    tx.commit().await?;
    Ok(IssuedToken { token: row.read()?, secret: secret.reveal() })
}

pub async fn redeem(database: &Database, code: Secret) -> Result<Secret, ApiError> {
    let secret = Secret::random().map_err(refused)?;
    let code_life = interval(IssuedToken::CODE_LIFE);
    let redeem = sql!(tokens::redeem, code_hash = code.hash(), new_hash = secret.hash(), code_life);
    if database.execute(redeem).await? == 1 { Ok(secret) } else { Err(ApiError::Unauthenticated) }
}

fn refused(cause: impl ToString) -> StoreError {
    StoreError::Refused(cause.to_string())
}

pub async fn page(
    database: &Database,
    tenant: &Tenant,
    id_prefix: Option<&IdPrefix>,
    paging: &Paging,
) -> Result<Page<Token>, StoreError> {
    let ((before_time, before_id), (first_id, last_id)) = (paging.before(), Paging::ids(id_prefix));
    let (tenant, most) = (tenant.as_str(), paging.rows());
    let list =
        sql!(tokens::list as TokenRow, tenant, before_time, before_id, first_id, last_id, most);
    let rows = database.fetch(list).await?;
    let tokens = rows.into_iter().map(TokenRow::read).collect::<Result<_, _>>()?;
    Ok(paging.page(tokens, |token: &Token| (token.created_at, token.id.0)))
}

pub async fn revoke(
    database: &Database,
    caller: &Caller,
    tenant: &Tenant,
    TokenId(id): TokenId,
    with_descendants: bool,
) -> Result<Revocation, ApiError> {
    let is_workload = matches!(caller.credential, Credential::Workload { .. });
    if is_workload && !caller.rights.is_admin() {
        return Err(ApiError::TokenNotFound(id.into()));
    }
    let (tenant, mut tx) = (tenant.as_str(), database.begin().await?);
    let revoke = sql!(tokens::revoke as TokenRow, tenant, id, parent_id = as_parent(caller));
    let token = revoke.fetch_optional(&mut *tx).await?.ok_or(ApiError::TokenNotFound(id.into()))?;
    let named = sql!(tokens::descendants as TokenRow, tenant, id, most = DESCENDANTS_NAMED);
    let named = named.fetch_all(&mut *tx).await?;
    let mut descendant_count = 0;
    if with_descendants {
        // Each round may have waited for a descendant that was making another.
        while let revoked @ 1.. =
            sql!(tokens::revoke_descendants, tenant, id).execute(&mut *tx).await?.rows_affected()
        {
            descendant_count += revoked;
        }
    } else {
        let counted = sql!(tokens::count_descendants, tenant, id).fetch_one(&mut *tx).await?;
        descendant_count = counted.living.unsigned_abs();
    }
    tx.commit().await?;
    let token = token.read()?;
    let revoked_at = token.revoked_at.filter(|_| with_descendants);
    let descendants = named.into_iter().map(|row| TokenRow { revoked_at, ..row }.read());
    Ok(Revocation { token, descendants: descendants.collect::<Result<_, _>>()?, descendant_count })
}

/// Forgets tokens that ended at least `age` ago, and says whether there may be more.
pub async fn prune_some(database: &Database, age: Duration) -> Result<bool, StoreError> {
    let prune = sql!(tokens::prune, age = interval(age), most = PRUNED_AT_ONCE.cast_signed());
    Ok(database.execute(prune).await? == PRUNED_AT_ONCE)
}
