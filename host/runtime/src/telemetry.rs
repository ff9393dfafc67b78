//! Logs, and optionally a trace for each pass.

use std::io::{self, IsTerminal};

use anyhow::Context;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use pintle_model::{call, text};
use tracing::{Level, Metadata, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt,
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const MAX_PLUGIN_LINE_BYTES: usize = 8192;

#[derive(Clone, Copy)]
pub enum LogFormat {
    Text,
    Json,
}

/// Holds the exporter, whose last spans [`Telemetry::flush`] sends.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    pub fn start(format: LogFormat, level: LevelFilter, otlp_endpoint: Option<&url::Url>) -> anyhow::Result<Self> {
        // Libraries may log what they send, so they never get to say more than a warning, whatever the level.
        let events = Targets::new().with_default(level.min(LevelFilter::WARN)).with_targets([
            ("pintle", level),
            ("plugin", level),
            ("kube_client", LevelFilter::OFF),
        ]);
        let filter = filter_fn(move |metadata| {
            is_our_span(metadata) || metadata.is_event() && events.would_enable(metadata.target(), metadata.level())
        })
        .with_max_level_hint(level.max(LevelFilter::INFO));
        let logs = match format {
            LogFormat::Text => {
                let coloured =
                    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
                fmt::layer().with_writer(io::stderr).with_ansi(coloured).with_target(false).boxed()
            }
            LogFormat::Json => {
                fmt::layer().json().flatten_event(true).with_span_list(false).with_writer(io::stderr).boxed()
            }
        };

        let provider = otlp_endpoint.map(export_to).transpose()?;
        let traces = provider.as_ref().map(|provider| {
            let in_a_pass = |metadata: &Metadata| {
                if metadata.is_span() {
                    is_our_span(metadata) && metadata.name() == "pass"
                } else {
                    metadata.target().starts_with("pintle") && *metadata.level() <= Level::INFO
                }
            };
            let filter = filter_fn(in_a_pass).with_max_level_hint(Level::INFO);
            tracing_opentelemetry::layer().with_tracer(provider.tracer("pintle")).with_filter(filter)
        });
        tracing_subscriber::registry().with(logs.with_filter(filter)).with(traces).try_init()?;
        Ok(Self(provider))
    }

    pub async fn flush(self) {
        if let Some(provider) = self.0
            && let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await
        {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn is_our_span(metadata: &Metadata) -> bool {
    metadata.is_span() && metadata.target().starts_with("pintle")
}

fn export_to(endpoint: &url::Url) -> anyhow::Result<SdkTracerProvider> {
    let mut endpoint = endpoint.clone();
    if endpoint.path() == "/" {
        endpoint.set_path("/v1/traces");
    }
    let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint).build().context("--otlp-endpoint")?;
    let resource = Resource::builder().with_service_name("pintle").build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}

/// Logs a line that a plugin wrote, under the target `plugin`.
pub fn log_for_plugin(level: call::Level, line: &str) {
    let line = text::one_line(line, MAX_PLUGIN_LINE_BYTES);
    match level {
        call::Level::Trace => tracing::trace!(target: "plugin", "{line}"),
        call::Level::Debug => tracing::debug!(target: "plugin", "{line}"),
        call::Level::Info => tracing::info!(target: "plugin", "{line}"),
        call::Level::Warn => tracing::warn!(target: "plugin", "{line}"),
        call::Level::Error => tracing::error!(target: "plugin", "{line}"),
    }
}
