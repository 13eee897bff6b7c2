//! `wakeline tenant`.

use std::str::FromStr;

use anyhow::bail;
use bytesize::ByteSize;
use serde_json::{Value, json};
use wakeline_client::{Client, QuotaChange, Tenant, TenantStatus};

use crate::{
    Exit, Globals, Usage,
    lists::Limit,
    output::{fields, print, table},
};

#[derive(clap::Subcommand)]
pub enum TenantCommand {
    /// List the tenants, with the deployment's token
    List {
        #[command(flatten)]
        limit: Limit,
    },
    /// Delete a tenant's tokens, jobs, wakes and sessions for good, with the deployment's token
    Delete {
        /// The tenant to delete
        tenant: Tenant,
        /// Go ahead. Without it, nothing is deleted
        #[arg(long)]
        yes: bool,
    },
    /// Show a tenant's quota, and how much of it is in use
    Show {
        /// Your token's, if left out
        tenant: Option<Tenant>,
    },
    /// Change a tenant's quota, with the deployment's token. Limits that are left out stay as they are
    Set {
        /// Whose quota it is
        tenant: Tenant,
        #[command(flatten)]
        limits: Limits,
    },
}

#[derive(clap::Args)]
#[group(required = true)]
pub struct Limits {
    /// The most jobs that have not ended, or `none`
    #[arg(long, value_name = "N")]
    open_jobs: Option<Most>,

    /// The most wakes that are not yet delivered, failed or cancelled, or `none`
    #[arg(long, value_name = "N")]
    open_wakes: Option<Most>,

    /// The most calls and streams in progress at each replica, or `none`
    #[arg(long, value_name = "N")]
    open_calls: Option<Most>,

    /// The most mebibytes that the copies of its jobs' logs may take, compressed, or `none`
    #[arg(long, value_name = "N")]
    log_mib: Option<Most>,
}

#[derive(Clone, Copy)]
struct Most(Option<u32>);

impl FromStr for Most {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self(None));
        }
        text.parse()
            .map(|most| Self(Some(most)))
            .map_err(|_| "write a number, or none for no limit")
    }
}

impl TenantCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        let client = globals.client().await?;
        let status = match self {
            Self::List { limit } => return list(&client, limit, globals).await,
            Self::Delete { tenant, yes } => return delete(&client, &tenant, yes, globals).await,
            Self::Show { tenant } => client.tenant(tenant.as_ref()).await?,
            Self::Set { tenant, limits } => {
                let given =
                    [limits.open_jobs, limits.open_wakes, limits.open_calls, limits.log_mib];
                let [open_jobs, open_wakes, open_calls, log_mib] = given.map(|it| Some(it?.0));
                let change = QuotaChange { open_jobs, open_wakes, open_calls, log_mib };
                client.set_quota(Some(&tenant), change).await?
            }
        };
        let [name, jobs, wakes, logs] = row(&status);
        let calls = status.quota.open_calls.map(|most| format!("at most {most} at each replica"));
        let text = fields([
            ("tenant", name),
            ("open jobs", jobs),
            ("open wakes", wakes),
            ("open calls", calls.unwrap_or("no limit".into())),
            ("logs", logs),
        ]);
        print(globals, as_json(&status), text)
    }
}

async fn list(client: &Client, limit: Limit, globals: &Globals) -> Exit {
    let tenants = limit.fetch(async |page| client.tenants(page).await).await?;
    let text = match tenants.is_empty() {
        true => "No tenant has anything yet.".into(),
        false => table(["TENANT", "OPEN JOBS", "OPEN WAKES", "LOGS"], tenants.iter().map(row)),
    };
    print(globals, tenants.iter().map(as_json).collect(), text)
}

async fn delete(client: &Client, tenant: &Tenant, is_sure: bool, globals: &Globals) -> Exit {
    if !is_sure {
        let TenantStatus { open_jobs, open_wakes, .. } = client.tenant(Some(tenant)).await?;
        bail!(Usage(format!(
            "this would delete all that {tenant} has, for good (open jobs: {open_jobs}, open wakes: \
             {open_wakes}); to go ahead, add --yes"
        )));
    }
    let deleted = client.delete_tenant(tenant).await?;
    if deleted == 0 {
        bail!("there is no tenant {tenant}, so nothing was deleted");
    }
    let words = format!("Deleted the tenant {tenant}. Records deleted: {deleted}.");
    print(globals, json!({ "tenant": tenant, "deleted": deleted }), words)
}

fn as_json(TenantStatus { name, quota, open_jobs, open_wakes, log_bytes }: &TenantStatus) -> Value {
    json!({
        "tenant": name,
        "open_jobs": open_jobs,
        "open_wakes": open_wakes,
        "log_bytes": log_bytes,
        "quota": {
            "open_jobs": quota.open_jobs,
            "open_wakes": quota.open_wakes,
            "open_calls": quota.open_calls,
            "log_mib": quota.log_mib,
        },
    })
}

fn row(
    TenantStatus { name, quota, open_jobs, open_wakes, log_bytes }: &TenantStatus,
) -> [String; 4] {
    let used = |open: u32, most: Option<u32>| match most {
        Some(most) => format!("{open} of {most}"),
        None if open >= TenantStatus::COUNTED => format!("at least {open}, with no limit"),
        None => format!("{open}, with no limit"),
    };
    let room = quota.log_mib.map_or(", with no limit".into(), |most| format!(" of {most} MiB"));
    let logs = format!("{}{room}", ByteSize(*log_bytes));
    [name.to_string(), used(*open_jobs, quota.open_jobs), used(*open_wakes, quota.open_wakes), logs]
}
