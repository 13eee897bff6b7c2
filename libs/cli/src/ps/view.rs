//! How `ps` prints.

use console::{measure_text_width, truncate_str};
use serde_json::{Value, json};
use wakeline_client::{Continuation, advice::built_in};

use super::rows::{Listing, Row};
use crate::{
    continuation, job,
    output::{self, if_any, short, since, span, state},
};

const HEADING: [&str; 8] = ["JOB", "NAME", "PROJECT", "AGENT", "STATE", "AGE", "WAKE", "LAST LINE"];
/// With less room than this for the last line, it goes under its row.
const LEAST_ROOM: usize = 24;
const WIDEST_LINE: usize = 120;

pub fn json(Row { job, wakes, project, last_line }: &Row) -> Value {
    let mut value = job::json(job);
    value["project"] = json!(if_any(&project.to_string_lossy()));
    value["last_line"] = json!(last_line);
    value["continuations"] =
        wakes.as_ref().map(|all| Value::from_iter(all.iter().map(continuation::json))).into();
    value
}

/// `width` is the terminal's, if there is one.
pub fn table(Listing { rows, is_whole }: &Listing, width: Option<usize>) -> String {
    if rows.is_empty() {
        return "No job is running, and none has just ended. `wakeline job list` has the older ones."
            .into();
    }
    let cut = |text: &str, width: usize| truncate_str(text, width, "…").into_owned();
    let [facts @ .., last] = HEADING;
    let facts = output::table(facts, rows.iter().map(cells));
    let taken = facts.lines().map(measure_text_width).max().unwrap_or(0) + 2;
    let room = width.map_or(WIDEST_LINE, |width| width.saturating_sub(taken));
    let last = console::style(last).dim().to_string();
    let said =
        rows.iter().map(|row| row.last_line.as_deref().unwrap_or_default().replace('\t', " "));
    let mut lines = Vec::new();
    for (place, (facts, said)) in facts.lines().zip([last].into_iter().chain(said)).enumerate() {
        if room >= LEAST_ROOM {
            let facts = console::pad_str(facts, taken, console::Alignment::Left, None);
            lines.push(format!("{facts}{}", cut(&said, room)).trim_end().to_owned());
        } else {
            lines.push(facts.to_owned());
            let under = cut(&format!("  └ {said}"), width.unwrap_or(WIDEST_LINE));
            lines.extend((place > 0 && !said.is_empty()).then_some(under));
        }
    }
    lines.extend((!is_whole).then(|| "There are more; `wakeline job list` has them all.".into()));
    lines.join("\n")
}

/// As many lines as a screen holds.
pub fn fitted(text: &str, height: usize) -> String {
    let mut lines = Vec::from_iter(text.lines());
    if lines.len() >= height {
        lines.truncate(height.saturating_sub(2));
        lines.push("…");
    }
    lines.join("\n") + "\n"
}

fn cells(Row { job, wakes, project, .. }: &Row) -> [String; 7] {
    let cut = |text: &str, width| truncate_str(text, width, "…").into_owned();
    let or_dash = |text: String| if text.is_empty() { "-".into() } else { text };
    let of_each = |word: fn(&Continuation) -> String| match wakes {
        Some(wakes) => {
            let mut words = Vec::from_iter(wakes.iter().map(word));
            words.sort();
            words.dedup();
            or_dash(words.join(", "))
        }
        None => "?".into(),
    };
    [
        short(job.id),
        cut(job.name(), 28),
        or_dash(cut(&project.file_name().unwrap_or_default().to_string_lossy(), 20)),
        cut(&of_each(agent), 20),
        job::status(job.result()),
        span(since(job.created_at)),
        of_each(wake_status),
    ]
}

fn agent(wake: &Continuation) -> String {
    let host = &wake.conversation.host;
    built_in(host).map_or(host.as_str(), |(agent, _)| agent).to_owned()
}

fn wake_status(wake: &Continuation) -> String {
    match wake.troubled_turn() {
        Some(turn) => format!("{} (turn {})", state(wake.state), turn.state),
        None => continuation::status(wake),
    }
}
