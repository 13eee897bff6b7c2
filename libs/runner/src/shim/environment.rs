//! The variables that a job never has, and those that keep it from waiting for a person.

use std::{env, ffi::OsString};

use super::protocol::Plan;
use crate::shell::is_among;

/// With these a job could act as its caller.
pub const WAKELINES_OWN: [&str; 3] =
    ["WAKELINE_TOKEN", "WAKELINE_TOKEN_FILE", "WAKELINE_ACP_SOCKET"];
/// `true` accepts the text as it is offered. Git's own variable outranks its settings.
const EDITORS: [&str; 3] = ["EDITOR", "VISUAL", "GIT_EDITOR"];
/// It is never set, as it would outrank a command's own `-c sequence.editor` or `GIT_EDITOR`.
const SEQUENCE_EDITOR: &str = "GIT_SEQUENCE_EDITOR";
/// A caller that names one of these as its editor means it to run.
const UNATTENDED_EDITORS: &str = ": awk cat cp echo false perl printf sed tee true";
const SET: [(&str, &str); 5] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
];
/// Each would outrank `EDITOR` or `PAGER` for its program.
const OUTRANKING: &str = "AWS_PAGER BAT_PAGER GH_EDITOR HGEDITOR JJ_EDITOR KUBE_EDITOR MANPAGER \
                          PSQL_EDITOR PSQL_PAGER SUDO_EDITOR SVN_EDITOR SYSTEMD_PAGER";

pub fn removed(plan: &Plan) -> impl Iterator<Item = &str> {
    let always = WAKELINES_OWN.into_iter().chain(OUTRANKING.split(' ')).chain([SEQUENCE_EDITOR]);
    plan.withheld.iter().map(String::as_str).chain(always.filter(|_| !plan.is_verbatim))
}

pub fn set() -> impl Iterator<Item = (&'static str, OsString)> {
    let is_unattended = |editor: &OsString| {
        let program = editor.as_encoded_bytes().split(|&byte| byte == b' ').next();
        let name = program.and_then(|path| path.rsplit(|&byte| byte == b'/').next());
        name.is_some_and(|name| is_among(name, UNATTENDED_EDITORS))
    };
    let chosen = move |name| env::var_os(name).filter(is_unattended);
    let editors = EDITORS.map(|name| (name, chosen(name).unwrap_or("true".into())));
    let for_rebases = chosen(SEQUENCE_EDITOR).map(|editor| (SEQUENCE_EDITOR, editor));
    editors.into_iter().chain(for_rebases).chain(SET.map(|(name, value)| (name, value.into())))
}
