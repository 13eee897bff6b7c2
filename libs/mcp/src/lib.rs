//! The MCP server: tools to start and follow jobs, their logs and artifacts as resources, and the
//! job card.
//!
//! It runs outside the agent's sandbox, and a model writes its arguments. So who is calling, and
//! what confines a job, come only from the [`Installation`].

mod card;
mod input;
mod log;
mod outlook;
mod receipts;
mod resources;
mod running;
mod server;
mod tasks;
mod tools;
mod workspace;

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::Result;
use futures::future::BoxFuture;
pub use outlook::{Outlook, Prospect};
pub use running::{note_of_a_twin, running_jobs};
use serde_json::{Map, Value};
pub use server::serve;
use wakeline_adapters::{Order, Shell, Verdict};
use wakeline_client::{Client, Conversation};
use wakeline_runner::{Launch, Spool};

/// One request, as the MCP client sent it.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The name that the client gives itself.
    pub client: &'a str,
    pub meta: &'a Map<String, Value>,
    pub arguments: &'a Map<String, Value>,
}

/// What the host, and not its model, says of a call.
pub struct Caller {
    /// Under its host's real name.
    pub conversation: Option<Conversation>,
    /// The same when the host repeats this call, and different for every other.
    pub call_id: Option<String>,
    /// The folder in which the conversation works.
    pub workspace: PathBuf,
}

/// What the command line knows. Nothing is asked of it before the first tool call.
pub trait Installation: Send + Sync {
    fn caller(&self, call: Call) -> Result<Caller>;

    /// The shell that the caller's own commands get.
    fn shell<'a>(&'a self, call: Call<'a>, workspace: &'a Path) -> BoxFuture<'a, Result<Shell>>;

    /// What the user's rules for that shell say of a job.
    fn judge<'a>(
        &'a self,
        call: Call<'a>,
        workspace: &'a Path,
        order: Order<'a>,
    ) -> BoxFuture<'a, Result<Verdict>>;

    /// Has the stack serve the caller's host, and says whether it can be woken.
    fn enlist<'a>(&'a self, call: Call<'a>, workspace: &'a Path)
    -> BoxFuture<'a, Result<Prospect>>;

    /// Whether the call may be answered with an MCP task. If so, its model gets `words` another way.
    fn answer_beside_a_task(&self, call: Call, words: &str) -> bool;

    /// A client of the stack as it is now, which is started if it is down.
    fn client(&self) -> BoxFuture<'_, Result<Client>>;

    /// A client of the stack if it is up. This starts nothing.
    fn running_client(&self) -> Result<Client>;

    fn spool(&self) -> Result<Spool>;

    /// The secrets that Wakeline itself keeps on disk, as variables.
    fn secrets(&self) -> Result<Vec<(OsString, OsString)>>;

    /// A job with this process's environment.
    fn job(&self, argv: Vec<OsString>) -> Result<Launch>;
}
