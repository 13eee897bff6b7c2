//! `wakeline continuation resolve`.

use anyhow::bail;
use serde_json::json;
use wakeline_client::{IdPrefix, Resolution};

use crate::{
    Exit, Globals, ids,
    output::{print, short},
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("finding").required(true))]
pub struct ResolveArgs {
    /// The wake's id, or the start of it
    #[arg(value_name = "WAKE")]
    continuation: IdPrefix,

    /// Its message is in the conversation
    #[arg(long, group = "finding")]
    delivered: bool,

    /// It is not, and should be sent again
    #[arg(long, group = "finding")]
    not_delivered: bool,

    /// Send it again though no ledger has fenced it. If it did arrive, that is a second turn
    #[arg(long, conflicts_with = "delivered")]
    force: bool,

    /// Your name, for the record
    #[arg(long, env = "USER", default_value = "", hide_default_value = true, value_name = "NAME")]
    by: String,
}

pub async fn resolve(args: ResolveArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let id = ids::continuation(&client, &args.continuation).await?;
    let before = client.continuation(id).await?;
    let Some(delivery) = before.attempts.last().map(|attempt| attempt.delivery_id) else {
        bail!("wake {} is {}, and has no delivery to resolve", short(id), before.state);
    };
    let resolution = match args.delivered {
        true => Resolution::Delivered,
        false => Resolution::NotDelivered { force: args.force },
    };
    let members = match client.resolve_delivery(delivery, resolution, &args.by).await {
        Err(error) if error.reason() == Some("NEEDS_FORCE") => bail!(
            "no ledger has said that this delivery never started, so sending it again may cause a \
             second turn. If {} is not in the conversation, add --force",
            delivery.marker()
        ),
        members => members?,
    };

    let record = client.continuation(id).await?;
    let mut value = super::json(&record);
    value["resolved"] = json!(members);
    let mut words = format!("Wake {} is {}.", short(id), record.state);
    if members.len() > 1 {
        words += &format!(" The {} others in its delivery are settled too.", members.len() - 1);
    }
    print(globals, value, words)
}
