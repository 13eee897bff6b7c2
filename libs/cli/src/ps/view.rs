//! How `ps` prints.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};
use serde_json::{Value, json};
use wakeline_client::{Continuation, advice::built_in};

use super::rows::{Listing, Row};
use crate::{
    continuation, job,
    output::{self, if_any, short, since, span, state},
};

/// With less room than this for the last line, each job takes two lines.
const LEAST_ROOM: usize = 24;
const WIDEST_LINE: usize = 120;
const WIDEST_NAME: usize = 28;
const NARROWEST_NAME: usize = 10;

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
    let cells = Vec::from_iter(rows.iter().map(Cells::of));
    let mut lines = on_one_line(&cells, width)
        .unwrap_or_else(|| on_two_lines(&cells, width.unwrap_or(WIDEST_LINE)));
    lines.extend((!is_whole).then(|| "There are more; `wakeline job list` has them all.".into()));
    lines.join("\n")
}

fn cut(text: &str, width: usize) -> String {
    truncate_str(text, width, "…").into_owned()
}

fn widest(table: &str) -> usize {
    table.lines().map(measure_text_width).max().unwrap_or(0)
}

fn on_one_line(cells: &[Cells], width: Option<usize>) -> Option<Vec<String>> {
    let rows = cells.iter().cloned().map(|it| {
        [it.id, cut(&it.name, WIDEST_NAME), it.project, it.agent, it.state, it.age, it.wake]
    });
    let facts = output::table(["JOB", "NAME", "PROJECT", "AGENT", "STATE", "AGE", "WAKE"], rows);
    let taken = widest(&facts) + 2;
    let room = width.map_or(WIDEST_LINE, |width| width.saturating_sub(taken));
    let heading = style("LAST LINE").dim().to_string();
    let said = [heading].into_iter().chain(cells.iter().map(|it| cut(&it.last_line, room)));
    let join = |(facts, said)| {
        format!("{}{said}", pad_str(facts, taken, Alignment::Left, None)).trim_end().into()
    };
    (room >= LEAST_ROOM).then(|| facts.lines().zip(said).map(join).collect())
}

fn on_two_lines(cells: &[Cells], width: usize) -> Vec<String> {
    let facts = |name_width| {
        let rows = cells
            .iter()
            .cloned()
            .map(|it| [it.id, cut(&it.name, name_width), it.state, it.age, it.wake]);
        output::table(["JOB", "NAME", "STATE", "AGE", "WAKE"], rows)
    };
    let fitting = (NARROWEST_NAME..=WIDEST_NAME).rev().map(facts).find(|it| widest(it) <= width);
    let facts = fitting.unwrap_or_else(|| facts(NARROWEST_NAME));
    let under = cells.iter().map(|Cells { project, agent, last_line, .. }| {
        let known =
            [project, agent, last_line].into_iter().filter(|it| !["", "-"].contains(&it.as_str()));
        let words = Vec::from_iter(known.map(String::as_str)).join(" · ");
        (!words.is_empty()).then(|| style(format!("  └ {words}")).dim().to_string())
    });
    let pairs = facts.lines().zip([None].into_iter().chain(under));
    pairs
        .flat_map(|(facts, under)| [Some(facts.to_owned()), under])
        .flatten()
        .map(|line| cut(&line, width))
        .collect()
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

#[derive(Clone)]
struct Cells {
    id: String,
    name: String,
    project: String,
    agent: String,
    state: String,
    age: String,
    wake: String,
    last_line: String,
}

impl Cells {
    fn of(Row { job, wakes, project, last_line }: &Row) -> Self {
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
        Self {
            id: short(job.id),
            name: job.name().into(),
            project: or_dash(cut(&project.file_name().unwrap_or_default().to_string_lossy(), 20)),
            agent: cut(&of_each(agent), 20),
            state: job::status(job.result()),
            age: span(since(job.created_at)),
            wake: of_each(wake_status),
            last_line: last_line.as_deref().unwrap_or_default().replace('\t', " "),
        }
    }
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
