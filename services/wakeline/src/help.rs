//! How `--help` is laid out.

use std::fmt::Write;

use clap::Command;

/// Every command that is not hidden is in one.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Start here", &["setup", "run", "ps", "logs", "stop", "why", "console", "doctor"]),
    ("Jobs and wakes", &["wait", "job", "continuation", "conversation", "exec"]),
    ("This machine", &["demo", "up", "down", "status", "completions", "uninstall"]),
    ("Sessions", &["session", "health", "drain", "recycle"]),
    ("A deployment", &["serve", "migrate", "token", "tenant", "watch-kubernetes"]),
    ("For agents to run", &["mcp", "hook", "acp"]),
    ("For authors of hosts", &["conformance"]),
];
/// The settings are what these are about.
const WITH_SETTINGS: [&str; 2] = ["serve", "migrate"];

/// This builds the whole tree of commands, so it is only for when help or an error is to be printed.
pub fn laid_out(mut root: Command) -> Command {
    root.build();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n{}\n{heading}Settings, for any command:{heading:#}\n{{options}}",
        groups(&root),
        heading = root.get_styles().get_header(),
    );
    let root = root.help_template(template).mut_args(|it| it.help_heading(None::<&str>));
    root.mut_subcommands(|it| {
        if WITH_SETTINGS.contains(&it.get_name()) { it } else { without_settings(it) }
    })
}

fn groups(root: &Command) -> String {
    let (heading, name_style) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut text = String::new();
    for (title, names) in GROUPS {
        _ = writeln!(text, "\n{heading}{title}:{heading:#}");
        for name in names {
            let about = root.find_subcommand(name).and_then(Command::get_about);
            let about = about.map(ToString::to_string).unwrap_or_default();
            _ = writeln!(text, "  {name_style}{name:<16}{name_style:#}  {about}");
        }
    }
    text
}

fn without_settings(command: Command) -> Command {
    let is_a_setting = |it: &clap::Arg| it.is_global_set() && it.get_id() != "json";
    command
        .mut_args(|it| match it.is_global_set() {
            true if is_a_setting(&it) => it.hide(true).hide_short_help(false),
            true => it.help_heading(None::<&str>),
            false => it,
        })
        .after_help("`wakeline --help` lists the settings that choose a deployment and a tenant.")
        .mut_subcommands(without_settings)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group_and_fits_on_a_line() {
        let root = crate::Arguments::command();
        let shown = root.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name);
        let mut shown = Vec::from_iter(shown);
        let mut grouped =
            Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
        let plain = root.styles(clap::builder::Styles::plain());
        let text = groups(&plain);
        assert_eq!(Vec::from_iter(text.lines().filter(|line| line.len() > 100)), [""; 0]);
    }
}
