//! A timeline with advice, as `wakeline why` tells it.

use serde_json::{Value, json};
use wakeline_client::{Tenant, Timestamp, advice::Advice};

use crate::output::{ago, columns, quoted, state};

pub type Moment = (Timestamp, String);

/// The answer, for people and for programs.
pub struct Story {
    pub text: String,
    pub timeline: Value,
}

impl Story {
    pub fn of(mut moments: Vec<Moment>) -> Self {
        moments.sort_by_key(|moment| moment.0);
        let rows: Vec<_> = moments.iter().map(|(at, what)| [ago(*at), what.clone()]).collect();
        let moment =
            |(at, what): &Moment| json!({ "at": at, "what": console::strip_ansi_codes(what) });
        Self { text: columns(&rows), timeline: moments.iter().map(moment).collect() }
    }

    /// Adds how one subject stands, and gives that as JSON.
    pub fn tell(
        &mut self,
        subject: &str,
        word: &str,
        advice: Advice,
        tenant: Option<&Tenant>,
    ) -> Value {
        let advice = advice.in_tenant(tenant, quoted);
        let commands = Vec::from_iter(advice.steps.iter().map(|step| &step.command));
        let verb = if ["succeeded", "failed"].contains(&word) { "has" } else { "is" };
        let verdict = format!("\n\nThe {subject} {verb} {}. {}", state(word), advice.meaning);
        self.text += verdict.trim_end();
        self.text += &steps(&advice);
        json!({ "state": word, "why": advice.meaning, "commands": commands })
    }
}

/// Each command on a line of its own, and under it what comes of it.
pub fn steps(advice: &Advice) -> String {
    let lines = advice.steps.iter().map(|step| match step.effect {
        "" => format!("\n    {}", step.command),
        effect => format!("\n    {}\n        {}", step.command, console::style(effect).dim()),
    });
    lines.collect()
}
