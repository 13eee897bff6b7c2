//! `WAKELINE_LOG` filters the logs, in the syntax of `RUST_LOG`, and `WAKELINE_LOG_FORMAT` shapes them.

use std::{
    collections::HashSet,
    env, fmt,
    io::{self, IsTerminal},
    sync::{Mutex, PoisonError},
};

use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{
    EnvFilter,
    fmt::{
        FmtContext, FormatEvent, FormatFields,
        format::{Format, Json, JsonFields, Writer},
    },
    layer::{Context, Layer},
    prelude::*,
    registry::LookupSpan,
};
use wakeline_proto::trace::active_in;

/// The target of the audit trail's records. Only a filter that names it can leave them out.
pub const AUDIT: &str = "wakeline::audit";
const USUAL_FILTER: &str = "warn,wakeline=info";
/// Bounds the memory of [`SaidOnce`], since a collector's answers may all differ.
const MOST_COMPLAINTS: usize = 64;

pub fn start() -> anyhow::Result<()> {
    let filter = env::var("WAKELINE_LOG").unwrap_or_else(|_| USUAL_FILTER.into());
    let audit = if filter.contains(AUDIT) { String::new() } else { format!(",{AUDIT}=info") };
    let (filter, bad_filter) = match EnvFilter::try_new(filter + &audit) {
        Ok(filter) => (filter, None),
        Err(error) => (EnvFilter::new(USUAL_FILTER), Some(error)),
    };
    let format = env::var("WAKELINE_LOG_FORMAT").unwrap_or_default().trim().to_lowercase();
    let logs = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let logs = if format == "json" {
        let json = Format::default().json().flatten_event(true).with_span_list(false);
        logs.fmt_fields(JsonFields::new()).event_format(WithTrace(json)).boxed()
    } else {
        logs.with_ansi(io::stderr().is_terminal()).with_target(false).boxed()
    };
    tracing_subscriber::registry().with(filter).with(SaidOnce::default()).with(logs).try_init()?;
    if let Some(error) = bad_filter {
        tracing::warn!("WAKELINE_LOG is not a log filter, so it is ignored: {error}");
    }
    if !["", "text", "json"].contains(&&*format) {
        tracing::warn!("WAKELINE_LOG_FORMAT must be text or json, not {format:?}");
    }
    Ok(())
}

/// Lets each of OpenTelemetry's complaints through once. It would make them at every export.
#[derive(Default)]
struct SaidOnce(Mutex<HashSet<String>>);

impl<S: Subscriber> Layer<S> for SaidOnce {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let about = event.metadata();
        if *about.level() > Level::WARN || !about.target().starts_with("opentelemetry") {
            return true;
        }
        let mut complaint = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| complaint += &format!("{value:?}"));
        let mut said = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        said.len() < MOST_COMPLAINTS && said.insert(complaint)
    }
}

/// Adds the ids of the current span, under the names that log backends join traces by.
struct WithTrace(Format<Json>);

impl<S, N> FormatEvent<S, N> for WithTrace
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let Some(trace) = opentelemetry::Context::map_current(active_in) else {
            return self.0.format_event(context, writer, event);
        };
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        let ((trace, span, _), fields) = (trace.numbers(), line.trim_start_matches('{'));
        write!(writer, r#"{{"trace_id":"{trace:032x}","span_id":"{span:016x}",{fields}"#)
    }
}
