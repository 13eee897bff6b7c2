//! The TenantService calls.

use tonic::{Request, Response, Status};
use wakeline_domain::{IdPrefix, PageRequest, Quota, QuotaChange, Rights, Tenant};
use wakeline_proto::{
    BadField, if_set, optional, parse,
    v1::{tenant_service_server::TenantService, *},
};
use wakeline_server::{ApiError, Caller, Context, OrStatus, Secret};
use wakeline_store::{Paging, in_time};

use crate::tenants::{quotas, roll, tokens};

type Answer<T> = Result<Response<T>, Status>;

pub struct Tenants(pub Context);

fn tenant_of(caller: &Caller, named: &str) -> Result<Tenant, ApiError> {
    caller.acting_in(optional(named, "tenant")?)
}

fn described(token: &wakeline_domain::Token) -> String {
    let Rights { scopes, hosts, job } = &token.rights;
    let scopes = Vec::from_iter(scopes.iter().map(|scope| scope.as_str())).join(",");
    let on = hosts
        .iter()
        .map(|host| format!(" on {host}"))
        .chain(job.map(|it| format!(" for job {it}")));
    format!("{}: {scopes}{}", token.name, String::from_iter(on))
}

impl Tenants {
    /// This replica need not wait for the sweep, as the others do.
    async fn apply_here(&self) {
        _ = self.0.tokens.recheck().await;
    }
}

#[tonic::async_trait]
impl TenantService for Tenants {
    async fn create_token(
        &self,
        request: Request<CreateTokenRequest>,
    ) -> Answer<CreateTokenResponse> {
        let (caller, request) = Caller::of(request)?;
        let as_code = request.as_code;
        let new = request.try_into().or_status()?;
        let issued = in_time(tokens::create(&self.0.database, &caller, new, as_code)).await?;
        let token = &issued.token;
        caller.audit_with("create_token", &token.tenant, token.id, described(token));
        Ok(Response::new(issued.into()))
    }

    async fn redeem_code(&self, request: Request<RedeemCodeRequest>) -> Answer<RedeemCodeResponse> {
        let code = Secret::code_in(request.metadata().as_ref());
        let code =
            code.ok_or_else(|| BadField::new("authorization", "must be a code")).or_status()?;
        let secret = in_time(tokens::redeem(&self.0.database, code)).await?;
        Ok(Response::new(RedeemCodeResponse { secret: secret.reveal() }))
    }

    async fn list_tokens(&self, request: Request<ListTokensRequest>) -> Answer<ListTokensResponse> {
        let (caller, request) = Caller::of(request)?;
        let tenant = tenant_of(&caller, &request.tenant)?;
        let prefix: Option<IdPrefix> = optional(&request.id_prefix, "id_prefix").or_status()?;
        let page = PageRequest { size: request.page_size, token: request.page_token };
        let paging = Paging::new(&page).or_status()?;
        let list = tokens::page(&self.0.database, &tenant, prefix.as_ref(), &paging);
        let page = in_time(list).await.or_status()?;
        Ok(Response::new(ListTokensResponse {
            tokens: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next_token.unwrap_or_default(),
        }))
    }

    async fn revoke_token(
        &self,
        request: Request<RevokeTokenRequest>,
    ) -> Answer<RevokeTokenResponse> {
        let (caller, request) = Caller::of(request)?;
        let tenant = tenant_of(&caller, &request.tenant)?;
        let id = parse(&request.token_id, "token_id").or_status()?;
        let revoke =
            tokens::revoke(&self.0.database, &caller, &tenant, id, request.with_descendants);
        let revocation = in_time(revoke).await?;
        let fate = if request.with_descendants { "revoked too" } else { "left alive" };
        let (token, count) = (described(&revocation.token), revocation.descendant_count);
        caller.audit_with(
            "revoke_token",
            &tenant,
            id,
            format!("{token}; descendants {fate}: {count}"),
        );
        for token in revocation.descendants.iter().filter(|_| request.with_descendants) {
            let detail = format!("{}; a descendant of {id}", described(token));
            caller.audit_with("revoke_token", &tenant, token.id, detail);
        }
        self.apply_here().await;
        Ok(Response::new(revocation.into()))
    }

    async fn get_tenant(&self, request: Request<GetTenantRequest>) -> Answer<GetTenantResponse> {
        let (caller, request) = Caller::of(request)?;
        let status = quotas::status(&self.0.database, tenant_of(&caller, &request.tenant)?);
        let status = Some(in_time(status).await.or_status()?.into());
        let caller_rights = Some(Rights::clone(&caller.rights).into());
        Ok(Response::new(GetTenantResponse { status, caller_rights }))
    }

    async fn update_tenant(
        &self,
        request: Request<UpdateTenantRequest>,
    ) -> Answer<UpdateTenantResponse> {
        let (caller, request) = Caller::of(request)?;
        let tenant = tenant_of(&caller, &request.tenant)?;
        let change: Option<QuotaChange> = if_set(request.quota, "quota").or_status()?;
        let changed = quotas::change(&self.0.database, &tenant, change.unwrap_or_default());
        in_time(changed).await.or_status()?;
        self.apply_here().await;
        let status = in_time(quotas::status(&self.0.database, tenant)).await.or_status()?;
        let Quota { open_jobs, open_wakes, open_calls, log_mib } = status.quota;
        let [jobs, wakes, calls, logs] = [open_jobs, open_wakes, open_calls, log_mib]
            .map(|most| most.map_or("none".into(), |most| most.to_string()));
        let limits =
            format!("open_jobs {jobs}, open_wakes {wakes}, open_calls {calls}, log_mib {logs}");
        caller.audit_with("set_quota", &status.name, &status.name, limits);
        Ok(Response::new(UpdateTenantResponse { status: Some(status.into()) }))
    }

    async fn list_tenants(
        &self,
        request: Request<ListTenantsRequest>,
    ) -> Answer<ListTenantsResponse> {
        let after = optional(&request.get_ref().page_token, "page_token").or_status()?;
        let page = roll::page(&self.0.database, after).await.or_status()?;
        Ok(Response::new(ListTenantsResponse {
            tenants: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next_token.unwrap_or_default(),
        }))
    }

    async fn delete_tenant(
        &self,
        request: Request<DeleteTenantRequest>,
    ) -> Answer<DeleteTenantResponse> {
        let (caller, request) = Caller::of(request)?;
        let tenant: Tenant = parse(&request.tenant, "tenant").or_status()?;
        if tenant == caller.tenant {
            let problem = "cannot be the deployment's own";
            return Err(BadField::new("tenant", problem)).or_status();
        }
        // First, since a call that fails may have deleted some of it.
        caller.audit_with("delete_tenant", &tenant, &tenant, "asked for");
        let (deleted, done) = roll::delete(&self.0, &tenant).await.or_status()?;
        caller.audit_with("delete_tenant", &tenant, &tenant, format!("records deleted: {deleted}"));
        Ok(Response::new(DeleteTenantResponse { done, deleted }))
    }
}
