//! `wakeline console`.

use std::time::Duration;

use anyhow::ensure;
use serde_json::json;
use url::Url;
use wakeline_client::{IssuedToken, NewToken, Rights, Scope};

use crate::{
    Exit, Globals,
    output::{note, print, span},
};

/// Of the token that the link's code stands for.
const LIFE: Duration = Duration::from_secs(12 * 3600);
const LIFE_TO_STEER: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub struct ConsoleArgs {
    /// Only print the link
    #[arg(long)]
    no_open: bool,

    /// Let the page stop jobs and steer wakes, with your own rights, for an hour
    #[arg(long)]
    steer: bool,

    /// The console's address, if the deployment's URL does not lead to it
    #[arg(long, env = "WAKELINE_CONSOLE_URL", value_name = "URL")]
    console_url: Option<Url>,
}

pub async fn console(args: ConsoleArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    globals.note_an_empty_tenant(&client).await;
    let mut link = match (args.console_url, globals.remote()) {
        (Some(url), _) => url,
        (None, Some(remote)) => remote.url.parse()?,
        (None, None) => globals.stack().await?.http_url.parse()?,
    };
    let (rights, life, verb) = match args.steer {
        true => (client.whoami().await?.1, LIFE_TO_STEER, "shows and changes"),
        false => (Rights::of(Scope::Read), LIFE, "shows"),
    };
    ensure!(rights.has(Scope::Read), "the console needs a token with the read scope");
    let new = NewToken { name: "console".parse()?, tenant: None, rights, life: Some(life) };
    // Never the token itself: the link goes on the browser's command line, and into its history.
    let issued = client.create_code(new).await?;
    link.set_fragment(Some(&format!("code={}", issued.secret)));

    let value = json!({ "url": link.as_str(), "expires_at": issued.token.expires_at });
    if args.no_open || globals.json {
        return print(globals, value, link);
    }
    let (within, tenant, life) = (span(IssuedToken::CODE_LIFE), issued.token.tenant, span(life));
    note(format!(
        "This link works once, within {within}. It {verb} {tenant}'s records for up to {life}."
    ));
    let exit = print(globals, value, &link);
    if webbrowser::open(link.as_str()).is_err() {
        note("No browser could be started; open the link in one.");
    }
    exit
}
