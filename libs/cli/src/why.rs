//! `wakeline why`: a timeline, what its subject waits for, and what moves it.

use anyhow::{Result, bail};
use chrono::Utc;
use serde_json::{Value, json};
use wakeline_client::{
    Attempt, Client, Continuation, ContinuationFilter, ContinuationId, ContinuationState,
    Conversation, IdPrefix, Job, PageRequest, Reason, SearchText, TraceContext, advice::Advice,
};

use crate::{
    Exit, Globals, continuation,
    ids::{self, Named},
    job,
    output::{if_any, print, short, state},
    session,
    story::{Moment, Story},
    wake::with_real_name,
};

#[derive(clap::Args)]
pub struct WhyArgs {
    /// A job's label, a conversation, or the start of the id of a job, a wake or a session
    id: SearchText,
}

pub async fn why(WhyArgs { id }: WhyArgs, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let prefix = id.as_str().parse::<IdPrefix>().ok();
    let mut named = match prefix.as_ref().filter(|it| it.is_distinctive()) {
        Some(prefix) => ids::job_or_continuation(&client, prefix).await?,
        None => None,
    };
    if named.is_none() {
        named = job::Finder::new(&client, globals)?.labelled(&id).await?.map(Named::Job);
    }
    if let (None, Some(prefix)) = (named, prefix.filter(|it| !it.is_distinctive())) {
        named = ids::job_or_continuation(&client, &prefix).await?;
    }
    if named.is_none() {
        if let Some(found) = session::find(id.as_str(), &client, globals).await? {
            return session::why(&found, globals);
        }
        named = wake_of_conversation(id.as_str(), &client, globals).await?.map(Named::Continuation);
    }
    let Some(named) = named else {
        bail!(
            "no job has the label {:?}, and no job, wake or session has an id that starts so; see `{}`",
            id.as_str(),
            globals.hint("ps")
        );
    };
    let (job, wakes) = match named {
        Named::Job(id) => {
            let job = client.job(id).await?;
            let wakes = continuation::of_job(&client, &job).await?;
            (job, wakes)
        }
        Named::Continuation(id) => {
            let record = client.continuation(id).await?;
            (client.job(record.job_id).await?, vec![record])
        }
    };
    let mut timeline = job_moments(&job);
    timeline.extend(wakes.iter().flat_map(wake_moments));
    for wake in wakes.iter().filter(|wake| wake.reason.as_deref() == Some(Reason::Paused.as_str()))
    {
        let status = client.conversation(&wake.conversation).await?;
        let paused = by(&format!("{} paused", wake.conversation), &status.paused_by);
        timeline.extend(status.paused_at.map(|at| (at, paused)));
    }

    let of_job = (Named::Job(job.id), job.status(), job.advice(!wakes.is_empty()), &job.trace);
    let mut standings = vec![of_job];
    standings.extend(wakes.iter().map(|wake| {
        let mut advice = continuation::advice(wake);
        let said = wake.troubled_turn().map_or(&wake.detail, |turn| &turn.detail);
        if wake.state != ContinuationState::Cancelled && !advice.meaning.contains(said.as_str()) {
            advice.meaning += &format!(" The cause: {said}");
        }
        advice.steps.retain(|step| step.command != format!("wakeline why {}", short(wake.job_id)));
        (Named::Continuation(wake.id), wake.state.as_str(), advice, &wake.trace)
    }));

    let mut story = Story::of(timeline);
    let tell = |(subject, word, advice, trace): (Named, &str, Advice, &Option<TraceContext>)| {
        let (kind, id) = match subject {
            Named::Job(id) => ("job", id.0),
            Named::Continuation(id) => ("continuation", id.0),
        };
        let mut value = story.tell(&subject.to_string(), word, advice, globals.tenant());
        (value["kind"], value["id"]) = (json!(kind), json!(id));
        value["trace_id"] = json!(trace.as_ref().map(TraceContext::trace_id));
        value
    };
    let mut all: Vec<Value> = standings.into_iter().map(tell).collect();
    let mut value = all.remove(usize::from(matches!(named, Named::Continuation(_))));
    if let Some(trace) = value["trace_id"].as_str() {
        story.text += &format!("\n\nIts trace is {trace}.");
    }
    (value["related"], value["timeline"]) = (all.into(), story.timeline);
    print(globals, value, story.text)
}

/// The one that most needs a person, or else the newest.
async fn wake_of_conversation(
    typed: &str,
    client: &Client,
    globals: &Globals,
) -> Result<Option<ContinuationId>> {
    let named = typed.parse().ok().map(|it| with_real_name(it, globals)).transpose()?;
    let (host, conversation_id) = match named {
        Some(Conversation { host, id }) => (Some(host), id),
        None if let Ok(id) = typed.parse() => (None, id),
        None => return Ok(None),
    };
    let filter =
        ContinuationFilter { host, conversation_id: Some(conversation_id), ..Default::default() };
    let (wakes, now) =
        (client.continuations(filter, PageRequest::default()).await?.items, Utc::now());
    let troubled =
        wakes.iter().filter_map(|wake| Some((wake.trouble(now)?, wake.id))).min_by_key(|it| it.0);
    Ok(troubled.map(|(_, id)| id).or(wakes.first().map(|wake| wake.id)))
}

fn job_moments(job: &Job) -> Vec<Moment> {
    let checked_in = |it: &Job| {
        let detail = it.outcome.as_ref().map_or("", |outcome| &outcome.detail);
        let what = format!("job {} checked in as {}", short(it.work_id()), state(it.status()));
        (it.known_since(), with(what, detail))
    };
    if job.check_in().is_some() {
        return vec![checked_in(job)];
    }
    let ending = job.outcome.as_ref().map(|outcome| with(job::ending(outcome), &outcome.detail));
    let ended = if job.parent.is_some() { "its result came late" } else { "job ended" };
    let place = if_any(&job.folder).map(|folder| format!(" in {folder}")).unwrap_or_default();
    let moments = [
        (
            Some(job.created_at),
            with(format!("job {} created{place}", short(job.work_id())), &job.label),
        ),
        (job.started_at, "job started".into()),
        (job.stop_requested_at, by("stop asked for", &job.stop_requested_by)),
        (job.ended_at, format!("{ended} as {}", ending.unwrap_or_default())),
    ];
    let notes = job.notes.iter().map(|note| {
        let what = match job.news_from(note) {
            Some(news) => format!("late result, passed on as job {}", short(news.id)),
            None => "late result, kept as a note".to_owned(),
        };
        let ending = with(job::ending(&note.outcome), &note.outcome.detail);
        (note.created_at, format!("{what}: {ending}"))
    });
    let moments = moments.into_iter().filter_map(|(at, what)| Some((at?, what)));
    moments.chain(job.check_ins().map(checked_in)).chain(notes).collect()
}

fn wake_moments(wake: &Continuation) -> Vec<Moment> {
    let (id, whom) = (short(wake.id), &wake.conversation);
    let mut moments = vec![(wake.created_at, format!("wake {id} registered for {whom}"))];
    for attempt in &wake.attempts {
        let delivery = short(attempt.delivery_id);
        moments.push((attempt.claimed_at, format!("wake {id} offered in delivery {delivery}")));
        moments.extend(
            attempt.settled_at.map(|at| (at, format!("delivery {delivery} {}", answer(attempt)))),
        );
    }
    if wake.updated_at > wake.created_at {
        let reason = wake.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let became = format!("wake {id} became {}{reason}", state(wake.state));
        moments.push((wake.updated_at, with(became, &wake.detail)));
    }
    moments
}

fn answer(attempt: &Attempt) -> String {
    let said = match (&attempt.resolved_by, &attempt.reason) {
        (Some(person), _) => format!("resolved as {} by {person}", attempt.state),
        (None, Some(reason)) => format!("{} ({reason})", attempt.state),
        (None, None) => attempt.state.to_string(),
    };
    match &attempt.turn {
        Some(turn) => with(format!("{said}; its turn is {}", turn.state), &turn.detail),
        None => with(said, &attempt.detail),
    }
}

fn by(what: &str, who: &str) -> String {
    if who.is_empty() { what.into() } else { format!("{what} by {who}") }
}

fn with(words: String, detail: &str) -> String {
    if detail.is_empty() { words } else { format!("{words}: {detail}") }
}
