//! A job as one of Claude Code's MCP tasks. Claude Code shows its model none of our answer then, and
//! starts a turn when the task ends. Hooks make up for both.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};
use wakeline_domain::JobId;

use super::Claude;
use crate::{
    Env, Hook, ToolCall,
    hooked::{Hooked, call::Note},
    transcribed::Transcribed,
};

/// With either, the model would wait in its call until the job had ended.
const NO_BACKGROUND: [&str; 2] =
    ["CLAUDE_CODE_DISABLE_MCP_TASK_BACKGROUND", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"];
const NOTIFICATION: &str = "<task-notification>";
const CLOSING: &str = "</task-notification>";
const NOTHING_TO_DO: &str =
    "This notice needs no action. The job's wake, past or to come, is a message of its own.";

/// Gives nothing if the call cannot have a task. A sub-agent, too, would wait in its call.
pub fn leave_answer(call: ToolCall, words: &str) -> Option<()> {
    let may_leave_it = NO_BACKGROUND.iter().all(|name| call.env.get(name).is_none());
    let note = Note::of::<Claude>(call).filter(|note| may_leave_it && !note.is_sub_agent)?;
    fs::write(answer_file(note.pid, &Claude::call_name(call)?, call.env)?, words).ok()
}

/// For the hook that follows the call.
pub fn take_answer(Hook { pid, event, env }: Hook) -> Option<Value> {
    let file = answer_file(pid, event[Claude::CALL_NAME_IN_HOOKS].as_str()?, env)?;
    let words = fs::read_to_string(&file).ok()?;
    _ = fs::remove_file(file);
    Some(
        json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "additionalContext": words } }),
    )
}

fn answer_file(pid: u32, call: &str, env: &Env) -> Option<PathBuf> {
    let call = call.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    Some(Claude::profile_of(env).ok()?.open_sessions().file(pid, &format!("{call}.answer")))
}

/// The result of a job's task. A model sees it if the hook has failed, and when a session is resumed.
pub fn task_ending(job: JobId, headline: &str) -> String {
    format!("Wakeline task {job}: {headline}\n{NOTHING_TO_DO}")
}

/// The answer that drops a prompt, if it is nothing but the ends of jobs' tasks.
pub fn silence(prompt: &str) -> Option<Value> {
    let headline = |notification: &str| {
        let (about, _) =
            notification.trim_start().strip_prefix(NOTIFICATION)?.split_once(NOTHING_TO_DO)?;
        let (claudes_own, ours) = about.split_once("Wakeline task ")?;
        let (job, headline) = ours.split_once(": ")?;
        // A sub-agent's report, for one, may only quote our words.
        let is_the_task = claudes_own.contains(&format!("<summary>MCP task {job} "));
        is_the_task.then(|| format!("Wakeline: {}", headline.trim()))
    };
    let notifications = prompt.trim_end().strip_suffix(CLOSING)?.split(CLOSING);
    let lines = notifications.map(headline).collect::<Option<Vec<_>>>()?;
    let manner = json!({ "hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": true });
    Some(json!({ "decision": "block", "reason": lines.join("\n"), "hookSpecificOutput": manner }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_prompt_of_nothing_but_our_tasks_is_dropped() {
        let job = JobId::random();
        let notice = |summary: &str, result: &str| {
            format!(
                "{NOTIFICATION}\n<summary>{summary}</summary>\n<result>\n{result}\n</result>\n{CLOSING}"
            )
        };
        let ending = task_ending(job, "`a <b>` failed");
        let ours = notice(&format!("MCP task {job} (wakeline/start_job) completed."), &ending);
        let dropped = silence(&format!("{ours}\n{ours}")).unwrap();
        assert_eq!(dropped["reason"], "Wakeline: `a <b>` failed\nWakeline: `a <b>` failed");

        let quoting = notice("Agent finished", &ending);
        let wake = format!("{NOTIFICATION}{CLOSING}{ending}");
        for prompt in
            [&quoting, &wake, &ending, &format!("{ours}{quoting}"), &format!("Why? {ours}")]
        {
            assert_eq!(silence(prompt), None, "{prompt}");
        }
    }
}
