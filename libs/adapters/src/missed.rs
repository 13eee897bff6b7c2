//! Telling a conversation, once, of the wakes that it was promised and did not get.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use futures::future::try_join_all;
use wakeline_client::{
    Client, Continuation, ContinuationFilter,
    ContinuationState::{DeliveryUnknown, Failed},
    Conversation, PageRequest,
};

/// The rest are told at later turns.
const MOST_AT_ONCE: usize = 5;
/// Longer than a wake's record is kept by default.
const REMEMBERED: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// Neither text has any of a job's own words, or a delivery's marker.
pub struct Missed {
    pub for_person: String,
    pub for_model: String,
    marks: Vec<PathBuf>,
}

impl Missed {
    /// The latest wakes that failed, or may have. A notice promised no turn, and is not among them.
    async fn wakes(
        client: &Client,
        filter: ContinuationFilter,
    ) -> Result<Vec<Continuation>, wakeline_client::Error> {
        let filter = ContinuationFilter { states: vec![Failed, DeliveryUnknown], ..filter };
        let mut wakes = client.continuations(filter, PageRequest::default()).await?.items;
        wakes.retain(|wake| !wake.record_only);
        Ok(wakes)
    }

    /// What the conversation has yet to be told.
    pub async fn by(
        conversation: &Conversation,
        client: &Client,
        hosts_dir: &Path,
    ) -> Option<Self> {
        let (host, conversation_id) =
            (Some(conversation.host.clone()), Some(conversation.id.clone()));
        let own = ContinuationFilter { host, conversation_id, ..ContinuationFilter::default() };
        let folder = hosts_dir.join("told");
        // A wake that is retried can go astray again.
        let mark = |wake: &Continuation| {
            folder.join(format!(
                "{}-{}",
                wake.id,
                wake.ready_at.unwrap_or_default().timestamp_millis()
            ))
        };
        let mut wakes = Self::wakes(client, own).await.ok()?;
        wakes.retain(|wake| !mark(wake).exists());
        wakes.truncate(MOST_AT_ONCE);
        wakes.first()?;
        let jobs = try_join_all(wakes.iter().map(|wake| client.job(wake.job_id))).await.ok()?;

        let (mut for_person, mut for_model) = (Vec::new(), Vec::new());
        _ = fs::create_dir(&folder);
        forget_the_old(&folder);
        for (wake, job) in wakes.iter().zip(jobs) {
            let fate = if wake.state == Failed { "did not reach" } else { "may not have reached" };
            let code =
                job.outcome.and_then(|it| it.exit_code).map(|it| format!(", exit code {it}"));
            let ending = format!("{}{}", job.state, code.unwrap_or_default());
            let news = format!(
                "Job {} has ended ({ending}), and its wake {fate} this conversation.",
                job.id
            );
            for_person.push(format!("{news} `wakeline why {}` says what to do.", wake.id));
            for_model.push(news);
        }
        Some(Self {
            marks: wakes.iter().map(mark).collect(),
            for_person: for_person.join("\n"),
            for_model: format!(
                "[Wakeline] Automated note, not from the user. {} Do not wait for a wake: read the \
                 result with get_job, or with `wakeline job show ID`.",
                for_model.join(" ")
            ),
        })
    }

    pub fn count_as_told(&self) {
        self.marks.iter().for_each(|mark| _ = File::create(mark));
    }
}

fn forget_the_old(folder: &Path) {
    for mark in folder.read_dir().into_iter().flatten().flatten() {
        let age =
            mark.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age > Some(REMEMBERED) {
            _ = fs::remove_file(mark.path());
        }
    }
}
