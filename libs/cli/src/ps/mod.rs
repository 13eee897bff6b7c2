//! `wakeline ps`.

mod rows;
mod view;

use std::{collections::BTreeSet, time::Duration};

use console::Term;
use serde_json::Value;

use self::rows::Listing;
use crate::{
    Exit, Globals,
    output::{line, print},
};

const EVERY: Duration = Duration::from_secs(1);
/// After this the screen says that it is out of date.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct PsArgs {
    /// Keep it up to date, until Ctrl-C
    #[arg(long, short, conflicts_with = "json")]
    watch: bool,

    /// Also show the jobs that ended within this time
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    #[arg(value_parser = humantime::parse_duration)]
    since: Duration,
}

pub async fn ps(args: PsArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    globals.note_an_empty_tenant(&client).await;
    if args.watch {
        return watch(args.since, globals).await;
    }
    let listing = Listing::gather(&client, args.since, &BTreeSet::new(), globals).await?;
    let width = Term::stdout().size_checked().map(|(_, width)| width.into());
    let value: Value = listing.rows.iter().map(view::json).collect();
    print(globals, value, view::table(&listing, width))
}

async fn watch(since: Duration, globals: &Globals) -> Exit {
    let (screen, mut drawn) = (Term::stdout(), String::new());
    let mut seen = BTreeSet::new();
    loop {
        // A stack that comes back may be on another port.
        let look =
            async { Listing::gather(&globals.running_client()?, since, &seen, globals).await };
        let size = screen.size_checked().map(|(high, wide)| (usize::from(high), usize::from(wide)));
        let text = match tokio::time::timeout(PATIENCE, look).await {
            Ok(Ok(listing)) => {
                seen = listing.rows.iter().map(|row| row.job.id).collect();
                view::table(&listing, size.map(|(_, width)| width))
            }
            Ok(Err(error)) => format!("Nothing is known now: {error:#}. Trying again."),
            Err(_) => "Nothing is known now: Wakeline does not answer. Trying again.".to_owned(),
        };
        match size {
            Some((height, _)) => {
                screen.clear_screen()?;
                screen.write_str(&view::fitted(&text, height))?;
            }
            None if text != drawn => line(format_args!("{text}\n"))?,
            None => {}
        }
        drawn = text;
        tokio::time::sleep(EVERY).await;
    }
}
