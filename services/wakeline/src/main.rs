//! The one binary: it parses arguments and wires the parts.

mod help;
mod serve;
mod watch;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use tokio::{
    runtime,
    signal::unix::{SignalKind, signal},
};
use wakeline_cli::{AcpArgs, ConformanceArgs, DemoArgs, Exit, Globals, Internal, Usage};
use wakeline_server::{Timings, given_as_flags, telemetry, termination};
use wakeline_session_health::SessionTimings;

/// Wakes an agent's conversation once when its job ends.
#[derive(Parser)]
#[command(name = "wakeline", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    User(wakeline_cli::Command),
    /// Stand between an ACP client and its agent, to add wakes and session health
    Acp(AcpArgs),
    /// Start the local stack, and return when it is ready
    #[command(next_help_heading = "Timings")]
    Up(AllTimings),
    /// Show the whole story in a scratch home: a real stack, a real job, one wake
    Demo(DemoArgs),
    /// Put a host through lost messages and crashes, and name each rule that it breaks
    ///
    /// The host must attach to WAKELINE_URL with WAKELINE_TOKEN, keep its ledger at WAKELINE_LEDGER,
    /// and start a turn by posting the wake's text to WAKELINE_AGENT_URL. The agent replies with 200
    /// if it took the message, and with 503 if it is busy. Any other reply leaves that in doubt.
    Conformance(ConformanceArgs),
    /// Print the script that makes a shell complete this command
    Completions {
        /// Your shell
        shell: clap_complete::Shell,
    },
    /// Run a service in the foreground
    Serve(Box<serve::ServeArgs>),
    /// Report the Kubernetes Jobs whose annotation names a conversation to wake
    WatchKubernetes(watch::WatchArgs),
    /// Apply the schema to the database at WAKELINE_DATABASE_URL
    Migrate(serve::MigrateArgs),
    #[command(subcommand, hide = true)]
    Internal(Internal),
}

#[derive(clap::Args)]
struct AllTimings {
    #[command(flatten)]
    of_every_service: Timings,
    #[command(flatten)]
    of_sessions: SessionTimings,
}

fn main() -> ExitCode {
    if let Some(code) = Internal::run_if_bare() {
        return code;
    }
    if let Err(error) = wakeline_cli::leave_if_run_as_a_shell() {
        return wakeline_cli::report_failure(&error.into());
    }
    let matches = Arguments::command()
        .try_get_matches()
        .unwrap_or_else(|_| help::laid_out(Arguments::command()).get_matches());
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut runtime = match &arguments.command {
        Command::Serve(args) => args.runtime(),
        _ => runtime::Builder::new_current_thread(),
    };
    let exit = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(run(arguments, &matches));
        // A thread that is blocked on a read must not keep the process.
        runtime.shutdown_background();
        exit
    });
    exit.unwrap_or_else(|error| wakeline_cli::report_failure(&error))
}

async fn run(Arguments { command, globals }: Arguments, matches: &ArgMatches) -> Exit {
    // A caller may have left SIGCHLD ignored, and then no child could be waited for.
    let _children = signal(SignalKind::child())?;
    if globals.tenant().is_some() && !matches!(&command, Command::User(it) if it.takes_a_tenant()) {
        let why = "this command cannot take --tenant; give it a token of that tenant instead";
        return Err(Usage(why.into()).into());
    }
    match command {
        Command::User(command) => command.run(&globals).await,
        Command::Acp(args) => {
            telemetry::logs_only()?;
            wakeline_cli::acp(args, &globals, termination()?).await
        }
        Command::Up(_) => {
            let given = matches.subcommand().map(|(_, up)| given_as_flags::<AllTimings>(up));
            wakeline_cli::up(given.unwrap_or_default(), &globals).await
        }
        Command::Demo(args) => wakeline_cli::demo(args, &globals, termination()?).await,
        Command::Conformance(args) => {
            wakeline_cli::conformance(args, &globals, termination()?).await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut visible(&Arguments::command()),
                "wakeline",
                &mut script,
            );
            Ok(io::stdout().write_all(&script).map(|()| ExitCode::SUCCESS)?)
        }
        Command::Serve(args) => serve::serve(*args, &globals).await,
        Command::WatchKubernetes(args) => watch::watch(args, &globals).await,
        Command::Migrate(args) => serve::migrate(args, &globals).await,
        Command::Internal(command) => {
            telemetry::logs_only()?;
            wakeline_cli::internal(command, &globals, termination()?).await
        }
    }
}

/// The scripts would offer hidden commands too.
fn visible(whole: &clap::Command) -> clap::Command {
    let shown = whole.get_subcommands().filter(|command| !command.is_hide_set());
    let root = clap::Command::new("wakeline").version(env!("CARGO_PKG_VERSION"));
    root.args(whole.get_arguments()).subcommands(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn every_command_and_argument_has_help() {
        let (mut commands, mut bare) = (vec![visible(&Arguments::command())], Vec::new());
        while let Some(command) = commands.pop() {
            let arguments = command.get_arguments().filter(|it| it.get_help().is_none());
            let commands_in_it = command.get_subcommands().filter(|it| it.get_about().is_none());
            let names = arguments.filter(|it| !it.is_hide_set()).map(|it| it.get_id().as_str());
            let names = names.chain(commands_in_it.map(clap::Command::get_name));
            bare.extend(names.map(|name| format!("{} {name}", command.get_name())));
            commands.extend(command.get_subcommands().cloned());
        }
        assert_eq!(bare, [""; 0]);
    }
}
