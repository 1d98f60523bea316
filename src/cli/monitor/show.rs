//! The admin API's answers, as a person reads them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cli::output::{plain, plain_lines, table};
use crate::model::Status;

fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A status by its label, and a time to the second.
fn cell(key: &str, value: &Value) -> String {
    let text = plain(value);
    match (key, text.parse::<jiff::Timestamp>()) {
        ("status", _) => text
            .parse()
            .map_or(text, |status: Status| status.label().into()),
        (_, Ok(time)) => time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        _ => text,
    }
}

fn columns(rows: &[Value], keys: &[&str]) -> String {
    if rows.is_empty() {
        return "Nothing matches.\n".into();
    }
    let header = keys.iter().map(|key| key.to_uppercase()).collect();
    table(
        [header].into_iter().chain(
            rows.iter()
                .map(|row| keys.iter().map(|key| cell(key, &row[key])).collect()),
        ),
    )
}

fn facts(object: &Value, keys: &[&str]) -> String {
    let rows = keys.iter().map(|key| {
        vec![
            String::new(),
            key.replace('_', " "),
            cell(key, &object[key]),
        ]
    });
    table(rows.filter(|row| !row[2].is_empty()))
}

pub(super) fn items(rows: &[Value]) -> String {
    columns(
        rows,
        &[
            "id",
            "kind",
            "status",
            "operation",
            "sender",
            "target",
            "queue",
            "retries",
            "created",
        ],
    )
}

pub(super) fn calls(rows: &[Value]) -> String {
    if rows.is_empty() {
        return "Nothing matches. A call is logged only if its transaction has log = \"header\" or \"detail\".\n"
            .into();
    }
    columns(
        rows,
        &[
            "id",
            "status",
            "operation",
            "version",
            "sender",
            "target",
            "started",
        ],
    )
}

pub(super) fn actions(reply: &Value) -> String {
    columns(
        each(&reply["actions"]),
        &["at", "by", "action", "subject", "detail"],
    )
}

pub(super) fn acted(reply: &Value) -> String {
    let changed = each(&reply["changed"]);
    match changed.first() {
        None if each(&reply["refused"]).is_empty() => "Nothing matches.\n".into(),
        Some(first) if changed.len() > 20 => {
            format!(
                "{} items are now {}\n",
                reply["count"],
                cell("status", &first["status"])
            )
        }
        _ => changed
            .iter()
            .map(|item| {
                format!(
                    "{} is now {}\n",
                    plain(&item["id"]),
                    cell("status", &item["status"])
                )
            })
            .collect(),
    }
}

pub(super) fn archived(reply: &Value) -> String {
    format!(
        "messages archived, or deleted where their queue has archive = false: {}\npurged from the archive: {}\nlogged calls purged: {}\n",
        reply["archived"], reply["purged"], reply["calls_purged"]
    )
}

fn findings(findings: &Value) -> String {
    let finding = |finding: &Value| {
        let command = finding["command"]
            .as_str()
            .map(|_| format!("    {}\n", plain(&finding["command"])))
            .unwrap_or_default();
        format!("{}\n{command}", plain(&finding["explanation"]))
    };
    each(findings).iter().map(finding).collect()
}

pub(super) fn why(reply: &Value) -> String {
    findings(&reply["why"])
}

fn events(owner: &Value) -> String {
    let errors = each(&owner["errors"]).iter().map(|error| {
        (
            error,
            format!(
                "error ({},{}): {}",
                error["set"],
                error["number"],
                plain(&error["explanation"])
            ),
        )
    });
    let actions = each(&owner["actions"]).iter().map(|action| {
        (
            action,
            format!(
                "{} by {}; {}",
                plain(&action["action"]),
                plain(&action["by"]),
                plain(&action["detail"])
            ),
        )
    });
    let mut events: Vec<_> = errors.chain(actions).collect();
    events.sort_by_key(|(event, _)| plain(&event["at"]).parse::<jiff::Timestamp>().ok());
    events
        .iter()
        .map(|(event, text)| format!("  {}  {text}\n", cell("at", &event["at"])))
        .collect()
}

fn body(title: &str, body: &Value) -> String {
    let Some(text) = body["text"].as_str() else {
        return String::new();
    };
    let more = if body["truncated"] == true {
        "\n... `psigw monitor body ID` prints all of it"
    } else {
        ""
    };
    format!(
        "\n{title} ({} bytes)\n{}{more}\n",
        body["size"],
        plain_lines(text)
    )
}

pub(super) fn message(message: &Value) -> String {
    let mut instance = message["instance"].clone();
    instance.as_object_mut().into_iter().for_each(|instance| {
        instance.extend(message["header"].as_object().cloned().unwrap_or_default())
    });
    let keys = [
        "status",
        "operation",
        "version",
        "sender",
        "publisher",
        "destination",
        "external_message_id",
        "queue",
        "subqueue",
        "sequence",
        "segments",
        "created",
    ];
    let archived = if instance["archived"] == true {
        " (archived)"
    } else {
        ""
    };
    let mut text = format!(
        "Instance {}{archived}\n{}{}",
        plain(&instance["id"]),
        facts(&instance, &keys),
        events(&instance)
    );
    for contract in each(&message["contracts"])
        .iter()
        .filter(|contract| message["id"] == instance["id"] || message["id"] == contract["id"])
    {
        let kind = if contract["kind"] == "publication" {
            "Publication"
        } else {
            "Subscription"
        };
        text += &format!(
            "\n{kind} contract {}\n{}{}",
            plain(&contract["id"]),
            facts(
                contract,
                &["status", "target", "routing", "retries", "updated"]
            ),
            events(contract)
        );
    }
    text + &body("Body", &message["body"])
}

pub(super) fn call(reply: &Value) -> String {
    let facts = facts(
        &reply["call"],
        &[
            "status",
            "operation",
            "version",
            "type",
            "sender",
            "target",
            "started",
            "ended",
        ],
    );
    format!(
        "Call {}\n{facts}{}{}{}",
        plain(&reply["call"]["id"]),
        events(reply),
        body("Request", &reply["request"]),
        body("Response", &reply["response"])
    )
}

pub(super) fn health(health: &Value) -> String {
    let mut text = if health["ok"] == true {
        "Nothing needs a person.\n".into()
    } else {
        format!(
            "Needs a person, the oldest first:\n\n{}",
            findings(&health["problems"])
        )
    };
    let mut backlog: BTreeMap<_, [i64; 3]> = BTreeMap::new();
    for count in each(&health["counts"]) {
        let column = match plain(&count["status"]).parse::<Status>() {
            Ok(Status::Error | Status::Timeout) => 0,
            Ok(Status::Retry) => 1,
            Ok(status) if !status.is_finished() => 2,
            _ => continue,
        };
        let node = if count["kind"] == "publication" {
            format!("to {}", plain(&count["target"]))
        } else {
            format!("from {}", plain(&count["sender"]))
        };
        backlog
            .entry((plain(&count["operation"]), node))
            .or_default()[column] += count["count"].as_i64().unwrap_or(0);
    }
    if !backlog.is_empty() {
        let header = ["OPERATION", "NODE", "ERRORS", "RETRIES", "WAITING"]
            .map(String::from)
            .to_vec();
        let rows = backlog.into_iter().map(|((operation, node), counts)| {
            [operation, node]
                .into_iter()
                .chain(counts.map(|count| count.to_string()))
                .collect()
        });
        text += &format!("\n{}", table([header].into_iter().chain(rows)));
    }
    let pauses: Vec<_> = each(&health["pauses"])
        .iter()
        .map(|pause| {
            format!("{} {}", plain(&pause["scope"]), plain(&pause["name"]))
                .trim_end()
                .to_owned()
        })
        .collect();
    if pauses.is_empty() {
        text
    } else {
        format!("{text}\nPaused: {}\n", pauses.join(", "))
    }
}
