//! `wakeline job logs`.

use std::{
    collections::VecDeque,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use serde_json::{Value, json};
use wakeline_client::{JobId, SearchText};
use wakeline_runner::{
    Spool, Stream,
    reading::{Logs, Output, PAGE_BYTES, Printer, Search},
};

use super::Finder;
use crate::{
    Exit, Globals, Usage,
    output::{line, note, print},
};

#[derive(clap::Args, Clone)]
pub struct LogsArgs {
    /// The job's label, its id, or the start of its id [default: this project's latest job]
    job: Option<SearchText>,

    /// Only its standard output. By default each stream is printed to the same one of ours
    #[arg(long, conflicts_with = "stderr")]
    stdout: bool,

    /// Only its standard error, printed to our standard output
    #[arg(long)]
    stderr: bool,

    /// Start at the line that holds this byte of standard output, or of standard error with --stderr
    #[arg(long, value_name = "BYTE")]
    offset: Option<u64>,

    /// Only the lines that match this regular expression, each after its offset
    #[arg(long, value_name = "REGEX", visible_alias = "grep", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["follow", "raw"])]
    search: Option<String>,

    /// The lines to show on each side of a match [default: 2]
    #[arg(long, short = 'C', value_name = "LINES", requires = "search")]
    context: Option<usize>,

    /// Stop after this much, and say how to go on [default: 16384 with --offset or --search]
    #[arg(long, value_name = "BYTES", conflicts_with = "follow")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_bytes: Option<u64>,

    /// Only the last N lines of each stream
    #[arg(long, value_name = "N", conflicts_with_all = ["follow", "offset", "search", "max_bytes"])]
    tail: Option<usize>,

    /// Go on printing until the job ends
    #[arg(long, short)]
    follow: bool,

    /// As it was written: with its escapes, and with only its environment's secrets masked
    #[arg(long)]
    raw: bool,
}

pub async fn logs(mut args: LogsArgs, globals: &Globals) -> Exit {
    let search = args.search.as_ref().map(|pattern| Search::new(pattern, args.context));
    let search = search.transpose().map_err(|bad| Usage(bad.to_string()))?;
    let id = match &args.job {
        // A whole id needs no service, so logs can be read in a sandbox or with the stack down.
        Some(name) if let Ok(whole) = name.as_str().parse() => whole,
        name => {
            let client = globals.client().await?;
            let finder = Finder::new(&client, globals)?;
            match name {
                Some(name) => finder.named(name).await?,
                None => finder.latest_of_this_project().await?,
            }
        }
    };
    // Only the service knows whose a job is.
    let spool = globals.spool_if_any()?.filter(|_| globals.tenant().is_none());
    let logs = match Logs::on_disk(id, spool.as_ref())? {
        Ok(logs) => logs,
        // A late result is a job of its own, whose logs are its parent's.
        Err(_) => {
            let client = globals.client().await?;
            let job = client.job(id).await?;
            Logs::anywhere(&job, globals.spool_of(&job)?.as_ref(), &client).await?
        }
    };
    logs.caveat().into_iter().for_each(note);
    // An offset is a place in one stream.
    if let Some(offset) = args.offset.filter(|at| *at > 0 && !args.stdout && !args.stderr) {
        args.stderr = logs.stream_at(offset) == Stream::Stderr;
        args.stdout = !args.stderr;
    }
    let mut outputs = vec![logs.stdout, logs.stderr];
    outputs.retain(|output| args.shows(output.stream));

    let mut value = json!({
        "job_id": id, "stdout": null, "stderr": null, "matches": null,
        "next_offset": { "stdout": null, "stderr": null },
    });
    match search {
        Some(search) => args.search(&search, &outputs, globals, &mut value)?,
        None if globals.json => {
            for output in outputs {
                let (stream, mut bytes) = (output.stream.to_string(), Vec::new());
                value["next_offset"][&stream] = json!(args.copy(output, &mut bytes)?);
                value[&stream] = json!(String::from_utf8_lossy(&bytes));
            }
        }
        None => args.print(outputs).await?,
    }
    if globals.json { print(globals, value, "") } else { Ok(ExitCode::SUCCESS) }
}

/// Prints both streams to standard error until the job is over. Says whether it could.
pub async fn show_as_it_comes(id: JobId, spool: &Spool) -> bool {
    let Ok(Ok(logs)) = Logs::on_disk(id, Some(spool)) else { return false };
    let follow = |output| move || Printer::new(output, 0, false, io::stderr())?.follow();
    let followers = [logs.stdout, logs.stderr].map(follow).map(tokio::task::spawn_blocking);
    futures::future::join_all(followers).await.iter().all(|ended| matches!(ended, Ok(Ok(()))))
}

impl LogsArgs {
    fn shows(&self, stream: Stream) -> bool {
        match stream {
            Stream::Stdout => !self.stderr,
            Stream::Stderr => !self.stdout,
        }
    }

    fn search(
        &self,
        search: &Search,
        outputs: &[Output],
        globals: &Globals,
        value: &mut Value,
    ) -> Result<()> {
        let (offset, size) = (self.offset.unwrap_or(0), self.max_bytes.unwrap_or(PAGE_BYTES));
        for found in search.run(&Vec::from_iter(outputs), offset, size)? {
            let stream = found.stream.to_string();
            value[&stream] = json!(found.text);
            value["matches"][&stream] = json!(found.offsets);
            value["next_offset"][&stream] = json!(found.next);
            if !globals.json {
                line(format!("{}\n{}", found.summary(), found.text).trim_end())?;
                say_how_to_go_on(found.stream, found.next);
            }
        }
        Ok(())
    }

    async fn print(&self, outputs: Vec<Output>) -> Result<()> {
        let copies = outputs.into_iter().map(|output| {
            let (args, stream) = (self.clone(), output.stream);
            let copy = move || match stream {
                Stream::Stderr if !args.stderr => args.copy(output, io::stderr()),
                _ => args.copy(output, io::stdout()),
            };
            async move {
                say_how_to_go_on(stream, tokio::task::spawn_blocking(copy).await??);
                anyhow::Ok(())
            }
        });
        if self.follow {
            return futures::future::try_join_all(copies).await.map(drop);
        }
        for copy in copies {
            copy.await?;
        }
        Ok(())
    }

    /// Returns where to go on, if the bound left some of the stream unprinted.
    fn copy(&self, output: Output, mut sink: impl Write) -> io::Result<Option<u64>> {
        if let Some(most) = self.tail {
            let mut last = LastLines { lines: VecDeque::new(), most };
            Printer::new(output, 0, self.raw, &mut last)?.print(None)?;
            return last.lines.iter().try_for_each(|line| sink.write_all(line)).map(|()| None);
        }
        let printer = Printer::new(output, self.offset.unwrap_or(0), self.raw, sink)?;
        match self.follow {
            true => printer.follow().map(|()| None),
            false => printer.print(self.max_bytes.or(self.offset.and(Some(PAGE_BYTES)))),
        }
    }
}

fn say_how_to_go_on(stream: Stream, next: Option<u64>) {
    if let Some(next) = next {
        note(format!("[wakeline: there is more; go on with --{stream} --offset {next}]"));
    }
}

/// Keeps the last lines that are written to it.
struct LastLines {
    lines: VecDeque<Vec<u8>>,
    most: usize,
}

impl Write for LastLines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            match self.lines.back_mut() {
                Some(open) if !open.ends_with(b"\n") => open.extend(part),
                _ => self.lines.push_back(part.into()),
            }
        }
        self.lines.drain(..self.lines.len().saturating_sub(self.most));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
