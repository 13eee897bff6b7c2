//! `wakeline continuation`.

mod resolve;
mod view;

use anyhow::bail;
pub use view::{advice, json, status, summary};
use wakeline_client::{
    Client, Continuation, ContinuationFilter, ContinuationState, HostName, IdPrefix, Job,
    PageRequest, SearchText,
};

use crate::{
    Exit, Globals, Usage, ids,
    job::Finder,
    lists::Limit,
    output::{print, short},
    wake::{self, WakeArgs},
};

#[derive(clap::Subcommand)]
pub enum ContinuationCommand {
    /// Wake a conversation when a job ends, or now if it has
    Add {
        /// The job's label, its id, or the start of its id
        job: SearchText,
        #[command(flatten)]
        wake: WakeArgs,
    },
    /// List wakes
    List(ListArgs),
    /// Show a wake, what it waits for, and its attempts
    Show(Named),
    /// Drop a wake for good. Its job goes on
    Cancel(Named),
    /// Try a failed wake again
    Retry(Named),
    /// Settle an unknown delivery, and every wake in it, on your word
    Resolve(resolve::ResolveArgs),
}

#[derive(clap::Args)]
pub struct Named {
    /// The wake's id, or the start of it
    #[arg(value_name = "WAKE")]
    continuation: IdPrefix,
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only those in these states
    #[arg(long, value_delimiter = ',')]
    state: Vec<ContinuationState>,
    /// Only this job's
    #[arg(long)]
    job: Option<IdPrefix>,
    /// Only this host's
    #[arg(long)]
    host: Option<HostName>,
    /// Only this conversation's
    #[arg(long, value_name = "HOST:CONVERSATION", conflicts_with = "host")]
    conversation: Option<wakeline_client::Conversation>,
    #[command(flatten)]
    limit: Limit,
}

impl ContinuationCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        match self {
            Self::Add { job, wake } => add(&job, &wake, globals).await,
            Self::List(args) => list(args, globals).await,
            Self::Show(named) => show(named, globals).await,
            Self::Cancel(named) => cancel(named, globals).await,
            Self::Retry(named) => retry(named, globals).await,
            Self::Resolve(args) => resolve::resolve(args, globals).await,
        }
    }
}

async fn add(job: &SearchText, wake: &WakeArgs, globals: &Globals) -> Exit {
    let Some(wish) = wake.enlist(globals).await? else {
        bail!(Usage(
            "no agent is calling; name the conversation with --wake HOST:CONVERSATION".into()
        ));
    };
    let client = globals.client().await?;
    let job = Finder::new(&client, globals)?.named(job).await?;
    let registered = client.register_continuation(job, wish.spec).await?;
    let (id, state) = (registered.id, registered.state);
    let value = serde_json::json!({
        "continuation_id": id, "job_id": job, "state": state, "created": registered.created,
    });
    let words = match registered.created {
        true => format!("Registered wake {id}. It is {state}."),
        false => {
            format!("That job and conversation already have wake {id}. It is {state}.")
        }
    };
    print(globals, value, words)
}

async fn list(args: ListArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let named = args.conversation.map(|named| wake::with_real_name(named, globals)).transpose()?;
    let (host, conversation_id) = named.map(|named| (named.host, named.id)).unzip();
    let filter = ContinuationFilter {
        states: args.state,
        job_id: match &args.job {
            Some(prefix) => Some(ids::job(&client, prefix).await?),
            None => None,
        },
        host: host.or(args.host).map(|host| wake::real_name(&host, globals)).transpose()?,
        conversation_id,
        ..ContinuationFilter::default()
    };
    let records =
        args.limit.fetch(async |page| client.continuations(filter.clone(), page).await).await?;
    print(globals, records.iter().map(json).collect(), view::list(&records))
}

async fn show(named: Named, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let record =
        client.continuation(ids::continuation(&client, &named.continuation).await?).await?;
    print(globals, json(&record), view::show(&record, globals))
}

async fn cancel(named: Named, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let id = ids::continuation(&client, &named.continuation).await?;
    let record = client.cancel_continuation(id).await?;
    let words = match record.state {
        ContinuationState::Cancelled => format!("Cancelled wake {}.", short(id)),
        state => format!(
            "Wake {} is {state}, so its turn may have begun. It is cancelled if none did.",
            short(id)
        ),
    };
    print(globals, json(&record), words)
}

async fn retry(named: Named, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let id = ids::continuation(&client, &named.continuation).await?;
    let record = client.retry_continuation(id).await?;
    print(globals, json(&record), format!("Wake {} will be offered again.", short(id)))
}

/// The wakes of a job, and then those of its news.
pub async fn of_job(
    client: &Client,
    job: &Job,
) -> Result<Vec<Continuation>, wakeline_client::Error> {
    let mut wakes = Vec::new();
    for job in [job].into_iter().chain(&job.news) {
        let filter = ContinuationFilter { job_id: Some(job.id), ..ContinuationFilter::default() };
        wakes.extend(client.continuations(filter, PageRequest::default()).await?.items);
    }
    Ok(wakes)
}
