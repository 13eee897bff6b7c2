//! `wakeline token`.

use std::time::Duration;

use serde_json::{Value, json};
use wakeline_client::{
    HostPattern, IdPrefix, NewToken, Revocation, Rights, Scope, Token, TokenName,
};

use crate::{
    Exit, Globals, ids,
    lists::Limit,
    output::{ago, note, print, short, span, table, until},
};

const HEADING: [&str; 6] = ["ID", "NAME", "SCOPES", "FOR", "MADE", "END"];

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Make a token, and print it. It cannot be shown again
    ///
    /// With the deployment's token, `--tenant NAME` makes it for another tenant.
    Create(CreateArgs),
    /// List a tenant's tokens
    List {
        #[command(flatten)]
        limit: Limit,
    },
    /// End a token, the tokens that it made without being an admin's, and their open streams
    Revoke {
        /// The token's id, or the start of it
        id: IdPrefix,
        /// Also end every token that an admin's made, and every token that those made
        #[arg(long)]
        with_descendants: bool,
    },
}

#[derive(clap::Args)]
pub struct CreateArgs {
    /// A label, which is recorded beside what the token does
    name: TokenName,

    /// What it may do: runner, wake, host, runtime, read or admin. Repeat it, or use commas
    #[arg(
        long = "scope",
        value_name = "SCOPE",
        value_delimiter = ',',
        required_unless_present = "job"
    )]
    scopes: Vec<Scope>,

    /// A host that its wake, host and runtime scopes apply to. A last * matches the rest of a name
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<HostPattern>,

    /// Let it only report and read this job: its id, or the start of it
    #[arg(long, value_name = "ID")]
    job: Option<IdPrefix>,

    /// How long it lasts. The default is 7d for a job's token, or if yours is no admin's, and
    /// otherwise for ever. It never outlasts yours
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
}

impl TokenCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        let client = globals.client().await?;
        match self {
            Self::Create(CreateArgs { name, mut scopes, hosts, job, expires }) => {
                if scopes.is_empty() {
                    scopes.push(Scope::Runner);
                }
                let job = match job {
                    Some(prefix) => Some(ids::job(&client, &prefix).await?),
                    None => None,
                };
                let rights = Rights { scopes, hosts, job };
                let new = NewToken { name, tenant: None, rights, life: expires };
                let issued = client.create_token(new).await?;
                let (token, mut value) = (&issued.token, as_json(&issued.token));
                value["token"] = json!(issued.secret);
                if !globals.json {
                    let (id, tenant, ends) = (token.id, &token.tenant, ending(token));
                    note(format!(
                        "Made token {id} of {tenant}, which {ends}. It is shown only now."
                    ));
                }
                print(globals, value, issued.secret)
            }
            Self::List { limit } => {
                let page = async |page| client.tokens(None, None, page).await;
                let tokens = limit.fetch(page).await?;
                let text = match tokens.is_empty() {
                    true => "No tokens. `wakeline token create` makes one.".into(),
                    false => table(HEADING, tokens.iter().map(row)),
                };
                print(globals, tokens.iter().map(as_json).collect(), text)
            }
            Self::Revoke { id, with_descendants } => {
                let id = ids::token(&client, &id).await?;
                let revoked = client.revoke(None, id, with_descendants).await?;
                let mut value = as_json(&revoked.token);
                value["descendants"] = revoked.descendants.iter().map(as_json).collect();
                value["descendant_count"] = revoked.descendant_count.into();
                print(globals, value, revocation(&revoked, with_descendants))
            }
        }
    }
}

fn revocation(
    Revocation { token, descendants, descendant_count }: &Revocation,
    have_ended: bool,
) -> String {
    let mut words = format!("Revoked token {} ({}).", short(token.id), token.name);
    if *descendant_count > 0 {
        let fate = if have_ended { "were revoked with it" } else { "still work" };
        let listed = table(HEADING, descendants.iter().map(row));
        words += &format!(
            "\nTokens that came from it, and {fate}: {descendant_count}.\n{}",
            listed.trim_end()
        );
    }
    if *descendant_count > 0 && !have_ended {
        words += "\nTo end them all, run this command again with --with-descendants.";
    }
    words
}

fn as_json(token: &Token) -> Value {
    json!({
        "id": token.id,
        "tenant": token.tenant,
        "name": token.name,
        "scopes": token.rights.scopes,
        "hosts": token.rights.hosts,
        "job_id": token.rights.job,
        "parent_id": token.parent,
        "created_by": token.created_by,
        "created_at": token.created_at,
        "expires_at": token.expires_at,
        "revoked_at": token.revoked_at,
    })
}

fn ending(token: &Token) -> String {
    match (token.revoked_at, token.expires_at) {
        (Some(at), _) => format!("was revoked {}", ago(at)),
        (None, Some(at)) if at <= chrono::Utc::now() => format!("expired {}", ago(at)),
        (None, Some(at)) => format!("expires in {}", span(until(at))),
        (None, None) => "never expires".into(),
    }
}

fn row(token: &Token) -> [String; 6] {
    let Rights { scopes, hosts, job } = &token.rights;
    let scopes: Vec<_> = scopes.iter().map(|scope| scope.as_str()).collect();
    let hosts: Vec<_> = hosts.iter().map(HostPattern::as_str).collect();
    let target = job.map_or(hosts.join(","), |job| format!("job {}", short(job)));
    let made = ago(token.created_at);
    [short(token.id), token.name.to_string(), scopes.join(","), target, made, ending(token)]
}
