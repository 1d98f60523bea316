//! The admin API's answers, as a person reads them.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::Timestamp;

use crate::admin::api;
use crate::cli::output::{indented_table, plain_lines, table};
use crate::model::{Kind, Status, printable};

pub(super) const NOTHING_MATCHES: &str = "Nothing matches.\n";

/// The unfinished items of one operation and node.
#[derive(Default)]
struct Backlog {
    errors: i64,
    retries: i64,
    waiting: i64,
}

pub(super) fn items(items: &[api::Item]) -> String {
    let header = "ID KIND STATUS OPERATION SENDER TARGET QUEUE RETRIES CREATED";
    let rows = items.iter().map(|item| {
        cells(&[
            &item.id,
            &item.kind,
            &item.status.label(),
            &item.operation,
            &item.sender,
            &item.target,
            &item.queue,
            &item.retries,
            &time(item.created),
        ])
    });
    listing(header, rows.collect())
}

pub(super) fn calls(calls: &[api::Call]) -> String {
    if calls.is_empty() {
        return "Nothing matches. A call is logged only if its transaction has log = \"header\" or \
                \"detail\".\n"
            .into();
    }

    let header = "ID STATUS OPERATION VERSION SENDER TARGET STARTED";
    let rows = calls.iter().map(|call| {
        cells(&[
            &call.id,
            &call.status.label(),
            &call.operation,
            &call.version,
            &call.sender,
            &call.target,
            &time(call.started),
        ])
    });
    listing(header, rows.collect())
}

pub(super) fn actions(reply: &api::Actions) -> String {
    let rows = reply.actions.iter().map(|record| {
        let count = record.items.map(|count| format!("items: {count}"));
        cells(&[
            &time(record.at),
            &record.by,
            &record.action,
            &record.subject,
            count.as_ref().unwrap_or(&record.detail),
        ])
    });
    listing("AT BY ACTION SUBJECT DETAIL", rows.collect())
}

pub(super) fn findings(findings: &[api::Finding]) -> String {
    let mut text = String::new();
    for finding in findings {
        text += &format!("{}\n", printable(&finding.explanation));
        if let Some(command) = &finding.command {
            text += &format!("    {}\n", printable(command));
        }
    }
    text
}

/// The instance, with the contract that was asked for, or with all if the instance was.
pub(super) fn message(message: &api::Message, start_of_body: Option<&api::Body>) -> String {
    let mut text = instance(&message.instance, &message.header);
    for history in &message.contracts {
        if message.id == message.instance.item.id || message.id == history.item.id {
            text += &contract(history);
        }
    }
    text + &body("Body", start_of_body)
}

pub(super) fn call(detail: &api::CallDetail) -> String {
    let call = &detail.call;
    let facts = facts(&[
        ("status", &call.status.label()),
        ("operation", &call.operation),
        ("version", &call.version),
        ("type", &call.routing_type),
        ("sender", &call.sender),
        ("target", &call.target),
        ("started", &time(call.started)),
        ("ended", &time(call.ended)),
    ]);

    let mut text = format!("Call {}\n{facts}", call.id);
    text += &events(&detail.errors, &[]);
    text += &body("Request", detail.request.as_ref());
    text + &body("Response", detail.response.as_ref())
}

pub(super) fn health(health: &api::HealthReport) -> String {
    let mut text = if health.ok {
        "Nothing needs a person.\n".into()
    } else {
        let problems = findings(&health.problems);
        format!("Needs a person, the oldest first:\n\n{problems}")
    };

    let backlog = backlog_rows(&health.counts);
    if !backlog.is_empty() {
        text.push('\n');
        text += &listing("OPERATION NODE ERRORS RETRIES WAITING", backlog);
    }

    if !health.pauses.is_empty() {
        let pauses: Vec<String> = health.pauses.iter().map(ToString::to_string).collect();
        text += &format!("\nPaused: {}\n", pauses.join(", "));
    }
    for notice in health.notices.iter().filter(|notice| notice.fix.is_none()) {
        text += &format!("\n{}\n", printable(&notice.explanation));
    }
    text
}

fn backlog_rows(counts: &[api::Count]) -> Vec<Vec<String>> {
    let mut backlogs: BTreeMap<(&str, String), Backlog> = BTreeMap::new();
    for count in counts.iter().filter(|count| !count.status.is_finished()) {
        let node = match count.kind {
            Kind::Publication => format!("to {}", count.target),
            Kind::Instance | Kind::Subscription => format!("from {}", count.sender),
        };
        let backlog = backlogs.entry((&count.operation, node)).or_default();
        match count.status {
            Status::Error | Status::Timeout => backlog.errors += count.count,
            Status::Retry => backlog.retries += count.count,
            _ => backlog.waiting += count.count,
        }
    }

    let rows = backlogs.iter().map(|((operation, node), backlog)| {
        cells(&[
            operation,
            node,
            &backlog.errors,
            &backlog.retries,
            &backlog.waiting,
        ])
    });
    rows.collect()
}

fn instance(history: &api::History, header: &api::Header) -> String {
    let item = &history.item;
    let facts = facts(&[
        ("status", &item.status.label()),
        ("operation", &item.operation),
        ("version", &item.version),
        ("sender", &item.sender),
        ("publisher", &header.publisher),
        ("destination", &header.destination),
        ("external message id", &header.external_message_id),
        (
            "replay of",
            &header.replay_of.map(|id| id.text()).unwrap_or_default(),
        ),
        ("queue", &item.queue),
        ("subqueue", &item.subqueue),
        ("sequence", &item.sequence),
        ("segments", &header.segments),
        ("created", &time(item.created)),
    ]);

    let archived = if item.archived { " (archived)" } else { "" };
    let events = events(&history.errors, &history.actions);
    format!("Instance {}{archived}\n{facts}{events}", item.id)
}

fn contract(history: &api::History) -> String {
    let item = &history.item;
    let facts = facts(&[
        ("status", &contract_status(history)),
        ("filtered", &history.filtered.as_deref().unwrap_or_default()),
        ("target", &item.target),
        ("routing", &item.routing),
        ("retries", &item.retries),
        ("updated", &time(item.updated)),
    ]);

    let kind = match item.kind {
        Kind::Publication => "Publication",
        Kind::Instance | Kind::Subscription => "Subscription",
    };
    let events = events(&history.errors, &history.actions);
    format!("\n{kind} contract {}\n{facts}{events}", item.id)
}

/// Done alone would say that the target has all of the message.
pub(super) fn contract_status(history: &api::History) -> &'static str {
    match (history.item.status, &history.filtered) {
        (Status::Done, Some(_)) => "Done, filtered",
        (status, _) => status.label(),
    }
}

/// Errors and actions together, in the order of time.
fn events(errors: &[api::ErrorRecord], actions: &[api::ActionRecord]) -> String {
    let mut events = Vec::new();
    for error in errors {
        let text = format!(
            "error ({},{}): {}",
            error.set, error.number, error.explanation
        );
        events.push((error.at, text));
    }
    for record in actions {
        let text = format!("{} by {}; {}", record.action, record.by, record.detail);
        events.push((record.at, text));
    }

    events.sort_by_key(|(at, _)| *at);
    events
        .iter()
        .map(|(at, text)| format!("  {}  {}\n", time(*at), printable(text)))
        .collect()
}

fn body(title: &str, body: Option<&api::Body>) -> String {
    let Some(body) = body else {
        return String::new();
    };

    let mut text = format!(
        "\n{title} ({} bytes)\n{}\n",
        body.size,
        plain_lines(&body.text)
    );
    if body.truncated {
        text += "... `psigw monitor body ID` prints all of it\n";
    }
    text
}

/// `header` has the columns' names, with spaces between them.
fn listing(header: &str, mut rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return NOTHING_MATCHES.into();
    }
    rows.insert(0, header.split(' ').map(Into::into).collect());
    table(rows)
}

/// Labels and values, without those that are empty.
fn facts(facts: &[(&str, &dyn Display)]) -> String {
    let rows = facts.iter().map(|(label, value)| cells(&[label, value]));
    indented_table(rows.filter(|row| !row[1].is_empty()))
}

/// Values as a terminal may show them.
pub(super) fn cells(values: &[&dyn Display]) -> Vec<String> {
    let cell = |value: &&dyn Display| printable(&value.to_string()).into_owned();
    values.iter().map(cell).collect()
}

/// To the second.
pub(super) fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}
