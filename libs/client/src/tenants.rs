//! Calls about tokens and quotas. A `tenant` of `None` is the caller's own, and only the
//! deployment's token may name another.

use tonic::transport::Channel;
use wakeline_domain::IdPrefix;
use wakeline_proto::{
    items, required,
    v1::{self, tenant_service_client::TenantServiceClient},
};

use crate::{
    Client, Error, IssuedToken, NewToken, Page, PageRequest, QuotaChange, Revocation, Rights,
    Tenant, TenantStatus, Token, TokenId,
};

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Client {
    fn tenant_service(&self) -> TenantServiceClient<Channel> {
        TenantServiceClient::new(self.job_events.channel())
    }

    /// A token that is no admin's can make only narrower ones, which expire, and end with it.
    pub async fn create_token(&self, token: NewToken) -> Result<IssuedToken, Error> {
        let response = self.tenant_service().create_token(self.request(token.into())).await?;
        Ok(response.into_inner().try_into()?)
    }

    /// As [`Self::create_token`], but `secret` is a code for [`Self::redeem_code`], which works
    /// once and only for [`IssuedToken::CODE_LIFE`]. It can go where a token must not, as in a link.
    pub async fn create_code(&self, token: NewToken) -> Result<IssuedToken, Error> {
        let request = self.request(v1::CreateTokenRequest { as_code: true, ..token.into() });
        let response = self.tenant_service().create_token(request).await?;
        let issued: IssuedToken = response.into_inner().try_into()?;
        if !issued.secret.starts_with(IssuedToken::CODE_PREFIX) {
            return Err(Error::Settings("this deployment makes no codes; upgrade it".into()));
        }
        Ok(issued)
    }

    /// The secret of the token that a code stands for. This client's own token plays no part.
    pub async fn redeem_code(&self, code: &str) -> Result<String, Error> {
        let request = self.with_token(code)?.request(v1::RedeemCodeRequest {});
        Ok(self.tenant_service().redeem_code(request).await?.into_inner().secret)
    }

    /// One page of tokens, newest first.
    pub async fn tokens(
        &self,
        tenant: Option<&Tenant>,
        id_prefix: Option<&IdPrefix>,
        page: PageRequest,
    ) -> Result<Page<Token>, Error> {
        let request = self.request(v1::ListTokensRequest {
            tenant: text(tenant),
            id_prefix: text(id_prefix),
            page_size: page.size,
            page_token: page.token,
        });
        let response = self.tenant_service().list_tokens(request).await?.into_inner();
        Ok(Page {
            items: items(response.tokens, "tokens", usize::MAX)?,
            next_token: Some(response.next_page_token).filter(|token| !token.is_empty()),
        })
    }

    /// Ends a token, its children and their streams.
    pub async fn revoke_token(&self, tenant: Option<&Tenant>, id: TokenId) -> Result<Token, Error> {
        Ok(self.revoke(tenant, id, false).await?.token)
    }

    /// The same, and names the other living tokens that came from it. `with_descendants` ends those too.
    pub async fn revoke(
        &self,
        tenant: Option<&Tenant>,
        id: TokenId,
        with_descendants: bool,
    ) -> Result<Revocation, Error> {
        let request = v1::RevokeTokenRequest {
            tenant: text(tenant),
            token_id: id.to_string(),
            with_descendants,
        };
        let response = self.tenant_service().revoke_token(self.request(request)).await?;
        Ok(response.into_inner().try_into()?)
    }

    /// One page of tenants, by name. It needs the deployment's token, and ignores the page's size.
    pub async fn tenants(&self, page: PageRequest) -> Result<Page<TenantStatus>, Error> {
        let request = self.request(v1::ListTenantsRequest { page_token: page.token });
        let response = self.tenant_service().list_tenants(request).await?.into_inner();
        Ok(Page {
            items: items(response.tenants, "tenants", usize::MAX)?,
            next_token: Some(response.next_page_token).filter(|token| !token.is_empty()),
        })
    }

    /// Deletes all that a tenant has, and returns how many records that was. It needs the deployment's
    /// token. After a failure, call it again for the rest.
    pub async fn delete_tenant(&self, tenant: &Tenant) -> Result<u64, Error> {
        let mut deleted = 0;
        loop {
            let request = self.request(v1::DeleteTenantRequest { tenant: tenant.to_string() });
            let response = self.tenant_service().delete_tenant(request).await?.into_inner();
            deleted += response.deleted;
            if response.done {
                return Ok(deleted);
            }
        }
    }

    pub async fn tenant(&self, tenant: Option<&Tenant>) -> Result<TenantStatus, Error> {
        let request = self.request(v1::GetTenantRequest { tenant: text(tenant) });
        let response = self.tenant_service().get_tenant(request).await?;
        Ok(required(response.into_inner().status, "status")?)
    }

    /// The tenant that this client acts in, and what it may do there.
    pub async fn whoami(&self) -> Result<(TenantStatus, Rights), Error> {
        let request = self.request(v1::GetTenantRequest::default());
        let response = self.tenant_service().get_tenant(request).await?.into_inner();
        Ok((
            required(response.status, "status")?,
            required(response.caller_rights, "caller_rights")?,
        ))
    }

    /// Only the deployment's token may.
    pub async fn set_quota(
        &self,
        tenant: Option<&Tenant>,
        change: QuotaChange,
    ) -> Result<TenantStatus, Error> {
        let request = v1::UpdateTenantRequest { tenant: text(tenant), quota: Some(change.into()) };
        let response = self.tenant_service().update_tenant(self.request(request)).await?;
        Ok(required(response.into_inner().status, "status")?)
    }
}
