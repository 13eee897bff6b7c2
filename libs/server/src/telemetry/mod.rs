//! Logs to standard error, metrics at `/metrics`, and both spans and metrics over OTLP once an
//! `OTEL_*` setting asks for them. Nothing here ever waits for a collector, and no setting stops
//! the process: what cannot be used is logged, and left out.

mod calls;
mod census;
mod logs;
mod metrics;
mod otlp;
mod traces;

use std::{env, ops::RangeInclusive, time::Duration};

pub(crate) use calls::Call;
pub use census::{Figure, Reading, take_census};
pub(crate) use logs::AUDIT;
pub use metrics::{LabelledCounter, latency, meter};
pub(crate) use metrics::{scrape, watch_database};
use opentelemetry::KeyValue;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::{Resource, metrics::SdkMeterProvider, trace::SdkTracerProvider};
use tokio::{task::spawn_blocking, time::timeout};
pub use traces::{Step, is_tracing, within};

/// How long a process that is ending waits for its last exports.
const FAREWELL: Duration = Duration::from_secs(1);

/// Sends what remains when it is told to finish.
#[must_use]
pub struct Telemetry(Option<SdkTracerProvider>, SdkMeterProvider);

impl Telemetry {
    pub async fn finish(self) {
        let Self(traces, metrics) = self;
        let traces = spawn_blocking(move || traces.map(|provider| provider.shutdown()));
        let metrics = spawn_blocking(move || metrics.shutdown());
        _ = timeout(FAREWELL, futures::future::join(traces, metrics)).await;
    }
}

pub fn start(service_name: &'static str) -> anyhow::Result<Telemetry> {
    logs::start()?;
    let resource = resource(service_name);
    let spans = if_wanted("TRACES", |signal| otlp::exporter!(SpanExporter, signal));
    let metrics = if_wanted("METRICS", |signal| otlp::exporter!(MetricExporter, signal));
    let traces = spans.map(|exporter| traces::start(resource.clone(), exporter));
    Ok(Telemetry(traces, metrics::start(resource, metrics)?))
}

pub fn logs_only() -> anyhow::Result<()> {
    logs::start()
}

fn if_wanted<T>(signal: &str, exporter: impl FnOnce(&str) -> anyhow::Result<T>) -> Option<T> {
    let complain = |error: &anyhow::Error| {
        let signal = signal.to_lowercase();
        tracing::warn!("{signal} are not exported: {error:#}; check OTEL_EXPORTER_OTLP_*");
    };
    is_wanted(signal).then(|| exporter(signal))?.inspect_err(complain).ok()
}

/// The SDK takes any number, though with some it spins, or asks for more memory than there is.
fn number(name: &str, sane: RangeInclusive<u32>, usual: u32) -> u32 {
    let given = env::var(name).unwrap_or_default();
    given.trim().parse().ok().filter(|number| sane.contains(number)).unwrap_or_else(|| {
        if !given.is_empty() {
            let (least, most) = sane.into_inner();
            tracing::warn!("{name} must be from {least} to {most}, so {usual} is used");
        }
        usual
    })
}

fn period(name: &str, usual_millis: u32) -> Duration {
    Duration::from_millis(number(name, 1..=u32::MAX, usual_millis).into())
}

/// The specification's default is to export to localhost, which on a laptop is only noise.
fn is_wanted(signal: &str) -> bool {
    let is = |name: &str, value| env::var(name).is_ok_and(|set| set.eq_ignore_ascii_case(value));
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let exporter = format!("OTEL_{signal}_EXPORTER");
    let asked = is(&exporter, "otlp")
        || is_set("OTEL_EXPORTER_OTLP_ENDPOINT")
        || is_set(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"));
    asked && !is("OTEL_SDK_DISABLED", "true") && !is(&exporter, "none")
}

/// What the `OTEL_*` settings say, and then our defaults.
fn resource(service_name: &'static str) -> Resource {
    let given = Resource::builder().build();
    let defaults = [
        KeyValue::new("service.name", service_name),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        // Without one, the counters of two replicas would be taken for the same.
        KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()),
    ];
    let is_missing = |default: &KeyValue| {
        given.get(&default.key).is_none_or(|value| value.as_str().starts_with("unknown_service"))
    };
    Resource::builder().with_attributes(defaults.into_iter().filter(is_missing)).build()
}
