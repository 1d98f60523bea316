//! `/metrics`: the gateway's counters, read at each scrape and written as Prometheus text.

use std::collections::BTreeMap;
use std::fmt;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType::{Counter, Gauge, Histogram};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;

use super::AdminState;
use super::backlog_metrics::BacklogScrape;
use crate::model::{Kind, Status};

/// The metrics, as a reply.
pub(super) struct PrometheusText(String);

type Labels = [(&'static str, &'static str); 2];

/// The figures at the time of one scrape.
#[derive(Debug)]
struct Scrape {
    requests: Vec<(Labels, u64)>,
    /// Each bucket's bound in seconds, and its own count.
    durations: Vec<(f64, u64)>,
    total_seconds: f64,
    body_memory_bytes: usize,
    /// `None` with no store.
    is_store_up: Option<bool>,
    items: BTreeMap<(Kind, Status), i64>,
}

pub(super) async fn scrape(State(state): State<AdminState>) -> PrometheusText {
    let metrics = &state.handler.metrics;
    let requests = metrics.requests().into_iter().map(|requests| {
        let connector = requests.connector.word();
        let outcome = requests.refusal.map_or("accepted", |reason| reason.word());
        (
            [("connector", connector), ("outcome", outcome)],
            requests.count,
        )
    });

    let store = state.broker.store();
    let scrape = Scrape {
        requests: requests.collect(),
        durations: metrics.durations(),
        total_seconds: metrics.total_seconds(),
        body_memory_bytes: state.broker.memory().used(),
        is_store_up: store.map(|store| store.last_error().is_none()),
        items: state.monitor.item_counts().await.unwrap_or_default(),
    };

    let mut registry = Registry::with_prefix("psigw");
    registry.register_collector(Box::new(scrape));
    registry.register_collector(Box::new(BacklogScrape::read(&state).await));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("a string takes every write");

    // The library writes the smallest bound with an exponent. To Prometheus 2 another spelling is
    // another series, so the released one is kept.
    PrometheusText(text.replace("le=\"5e-05\"", "le=\"0.00005\""))
}

impl IntoResponse for PrometheusText {
    fn into_response(self) -> Response {
        ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], self.0).into_response()
    }
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        self.encode_requests(&mut out)?;
        self.encode_durations(&mut out)?;

        let help = "The part of limits.memory that is in use.";
        out.encode_descriptor("body_memory_bytes", help, None, Gauge)?
            .encode_gauge(&(self.body_memory_bytes as i64))?;

        if let Some(is_up) = self.is_store_up {
            let help = "1 while the store can be written.";
            out.encode_descriptor("store_up", help, None, Gauge)?
                .encode_gauge(&i64::from(is_up))?;
            self.encode_items(&mut out)?;
        }
        Ok(())
    }
}

impl Scrape {
    fn encode_requests(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Requests from senders, by connector and by reason of refusal.";
        let mut family = out.encode_descriptor("requests", help, None, Counter)?;

        for (labels, count) in &self.requests {
            ConstCounter::new(*count).encode(family.encode_family(labels)?)?;
        }
        Ok(())
    }

    fn encode_durations(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "From a request's head to its reply.";
        let count = self.durations.iter().map(|(_, count)| count).sum();
        out.encode_descriptor("request_duration_seconds", help, None, Histogram)?
            .encode_histogram::<NoLabelSet>(self.total_seconds, count, &self.durations, None)
    }

    fn encode_items(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Instances and contracts in the live tables.";
        let mut family = out.encode_descriptor("items", help, None, Gauge)?;

        for ((kind, status), count) in &self.items {
            let labels = [("kind", kind.word()), ("status", status.word())];
            family.encode_family(&labels)?.encode_gauge(count)?;
        }
        Ok(())
    }
}
