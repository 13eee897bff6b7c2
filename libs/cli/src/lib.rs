//! The commands that a person or an agent types, and how they print. They reach the services
//! through the public SDK alone.

mod acp;
mod adopt;
mod bridges;
mod conformance;
mod connect;
mod continuation;
mod conversation;
mod demo;
mod doctor;
mod drain;
mod exec;
mod health;
mod hook;
mod ids;
mod internal;
mod job;
mod lists;
mod log_reader;
mod mcp;
mod output;
mod patience;
mod project;
mod ps;
mod recycle;
mod remark;
mod rules;
mod run;
mod session;
mod setup;
mod shell_shim;
mod stack;
mod status_line;
mod story;
mod tenant;
mod token;
mod wait;
mod wake;
mod web;
mod why;

pub use acp::{AcpArgs, acp};
pub use conformance::{ConformanceArgs, conformance};
pub use connect::Globals;
pub use demo::{DemoArgs, demo};
pub use internal::{Internal, internal};
pub use output::{Exit, Usage, print, report_failure};
pub use shell_shim::leave_if_run_as_a_shell;
pub use stack::up;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a command as a job, and wake the calling agent when it ends
    Run(run::RunArgs),
    /// Run a command in CI, and report it as a job that was created elsewhere
    ///
    /// Its input, output and exit code pass through. It runs and ends the same if Wakeline is down.
    Exec(exec::ExecArgs),
    /// Block until a job ends, print its result, and exit with its code
    ///
    /// The code is 128 plus the signal for a job that was killed, and 125 if there is none.
    Wait(job::Named),
    /// Show what is running and what has just ended, with each job's wake
    Ps(ps::PsArgs),
    /// Print or search a job's output
    Logs(job::LogsArgs),
    /// Stop a job and all its processes
    Stop(job::Named),
    /// Observe and stop jobs, or report one that runs elsewhere
    #[command(subcommand)]
    Job(job::JobCommand),
    /// Register, observe and steer wakes
    #[command(subcommand)]
    Continuation(continuation::ContinuationCommand),
    /// Pause, resume, cancel or hand on all of a conversation's wakes
    #[command(subcommand)]
    Conversation(conversation::ConversationCommand),
    /// See what holds each session, and close one
    #[command(subcommand)]
    Session(session::SessionCommand),
    /// Say whether any session is busy
    Health(health::HealthArgs),
    /// Fence a runtime, and wait until it is safe to restart
    Drain(drain::DrainArgs),
    /// Give a runtime a new process, and end the old one once it is idle
    Recycle(recycle::RecycleArgs),
    /// Explain a job, a wake or a session, and say what moves it on
    Why(why::WhyArgs),
    /// Open the web console, signed in
    Console(web::ConsoleArgs),
    /// Make, list and revoke tenants' tokens
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// List and delete tenants, and see and set their quotas
    #[command(subcommand)]
    Tenant(tenant::TenantCommand),
    /// Connect your agents to Wakeline. It shows each change, and asks
    Setup(setup::SetupArgs),
    /// Take Wakeline out of every agent, stop the stack, and offer to delete its data
    Uninstall(setup::UninstallArgs),
    /// Serve the Model Context Protocol on standard input and output
    Mcp(mcp::McpArgs),
    /// Take an agent's hook event on standard input. `setup` makes the agent run this
    Hook(hook::HookArgs),
    /// Stand in for an agent's shell
    #[command(hide = true)]
    Shell(shell_shim::ShellArgs),
    /// Show the local stack's processes and addresses
    Status,
    /// Stop the local stack. Jobs go on, and their results wait on disk
    Down,
    /// Check the set-up, and name the remedy for each problem
    Doctor,
}

impl Command {
    /// False for one that acts on this machine, whose jobs and agents are its own token's tenant's.
    pub fn takes_a_tenant(&self) -> bool {
        use Command::*;
        !matches!(
            self,
            Run(_)
                | Exec(_)
                | Setup(_)
                | Uninstall(_)
                | Mcp(_)
                | Hook(_)
                | Shell(_)
                | Status
                | Down
                | Doctor
        )
    }

    pub async fn run(self, globals: &Globals) -> Exit {
        match self {
            Self::Run(args) => run::run(args, globals).await,
            Self::Exec(args) => exec::exec(args, globals).await,
            Self::Wait(args) => wait::wait(args, globals).await,
            Self::Ps(args) => ps::ps(args, globals).await,
            Self::Logs(args) => job::logs(args, globals).await,
            Self::Stop(named) => job::stop(named, job::SHORTEST_ID_TO_STOP, globals).await,
            Self::Job(command) => command.run(globals).await,
            Self::Continuation(command) => command.run(globals).await,
            Self::Conversation(command) => command.run(globals).await,
            Self::Session(command) => command.run(globals).await,
            Self::Health(args) => health::health(args, globals).await,
            Self::Recycle(args) => recycle::recycle(args, globals).await,
            Self::Drain(args) => drain::drain(args, globals).await,
            Self::Why(args) => why::why(args, globals).await,
            Self::Console(args) => web::console(args, globals).await,
            Self::Token(command) => command.run(globals).await,
            Self::Tenant(command) => command.run(globals).await,
            Self::Setup(args) => setup::setup(args, globals).await,
            Self::Uninstall(args) => setup::uninstall(args, globals).await,
            Self::Mcp(args) => mcp::mcp(args, globals).await,
            Self::Hook(args) => hook::hook(args, globals).await,
            Self::Shell(args) => shell_shim::shell(args, globals).await,
            Self::Status => stack::status(globals),
            Self::Down => stack::down(globals).await,
            Self::Doctor => doctor::doctor(globals).await,
        }
    }
}
