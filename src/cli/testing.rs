//! The harness from a shell script.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::api::{Api, whoever};
use super::output::{CommandResult, plain, plain_lines, read_input_text, write_json, write_line};
use crate::model::{HumanDuration, Reason, Status};
use crate::stub::ConnectionFault;

/// The gateway then says what is wrong with such a name.
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'-')
    .remove(b'.')
    .remove(b':');

fn in_space(space: &Option<String>, path: &str) -> String {
    space.as_ref().map_or_else(
        || path.into(),
        |space| format!("/s/{}{path}", utf8_percent_encode(space, NOT_IN_A_PATH)),
    )
}

/// Check what a running gateway received. Exits 1 if it does not hold
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw verify --operation PERSON_SYNC --xpath \"//EMPLID = 'KU0007'\" --count 1 --within 5s\n  \
    psigw verify --order CREATE_ORDER,SHIP_ORDER --no-refusals"
)]
pub(super) struct Verify {
    /// Count the accepted requests of this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME", required_unless_present_any = ["order", "no_refusals"])]
    operation: Option<String>,
    /// Only those from this node
    #[arg(long)]
    node: Option<String>,
    /// Only those of this version
    #[arg(long)]
    version: Option<String>,
    /// Only those whose body makes this XPath true
    #[arg(long)]
    xpath: Option<String>,
    /// Exactly this many [default: at least one]
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    /// Exactly this many different messages; a repeat with the same ExternalMessageID is the same one
    #[arg(long, value_name = "N")]
    messages: Option<usize>,
    /// Each has reached this status, such as Done
    #[arg(long)]
    status: Option<Status>,
    /// These operations came in this order
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    order: Vec<String>,
    /// Nothing was refused
    #[arg(long)]
    no_refusals: bool,
    /// Wait up to this long
    #[arg(long, value_name = "DURATION")]
    within: Option<HumanDuration>,
    /// The space to look in
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    api: Api,
}

impl Verify {
    pub async fn run(self) -> CommandResult {
        let order: Vec<_> = self
            .order
            .iter()
            .map(|operation| json!({ "operation": operation }))
            .collect();
        let expected = json!({
            "operation": self.operation, "node": self.node, "version": self.version, "xpath": self.xpath, "count": self.count,
            "messages": self.messages, "status": self.status, "order": order, "no_refusals": self.no_refusals, "within": self.within,
        });
        let verdict = self
            .api
            .post(&in_space(&self.space, "/api/verify"), expected)
            .await?;
        verdict["warning"]
            .as_str()
            .inspect(|warning| eprintln!("warning: {warning}"));
        match verdict["explanation"].as_str() {
            _ if self.api.json => write_json(&verdict),
            Some(explanation) => write_line(plain_lines(explanation)),
            None => write_line(format!("ok: {} matched", verdict["count"])),
        }?;
        Ok(verdict["ok"] == true)
    }
}

/// Make a running gateway misbehave on purpose
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw fault --break lose-ack --times 1\n  psigw fault --operation PERSON_SYNC --error busy --share 0.1 --seed 7"
)]
#[command(group = ArgGroup::new("effect").required(true).multiple(true))]
pub(super) struct Fault {
    /// Refuse with this reason's PeopleSoft error, such as no-transaction
    #[arg(long, value_name = "REASON", group = "effect")]
    error: Option<Reason>,
    /// reset, cut-off, garble or lose-ack
    #[arg(long = "break", value_name = "HOW", group = "effect")]
    breakage: Option<ConnectionFault>,
    /// Hold the reply back: 200ms, or a random 100ms..2s
    #[arg(long, group = "effect")]
    delay: Option<String>,
    /// Only for this operation, as NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// Only for this requesting node
    #[arg(long)]
    node: Option<String>,
    /// Strike this many times [default: until `psigw reset`]
    #[arg(long, value_name = "N")]
    times: Option<u64>,
    /// Strike this share of the calls, from 0 to 1
    #[arg(long)]
    share: Option<f64>,
    /// The same seed strikes the same calls
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The space to strike in
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    api: Api,
}

impl Fault {
    pub async fn run(self) -> CommandResult {
        let fault = json!({
            "error": self.error, "break": self.breakage, "delay": self.delay, "operation": self.operation, "node": self.node,
            "times": self.times, "share": self.share, "seed": self.seed,
        });
        let added = self
            .api
            .post(&in_space(&self.space, "/api/faults"), fault)
            .await?;
        added["warning"]
            .as_str()
            .inspect(|warning| eprintln!("warning: {warning}"));
        if self.api.json {
            write_json(&added)
        } else {
            write_line(format!("added the fault {}", added["id"]))
        }
    }
}

/// Make a running gateway forget its journal, and the stubs and faults that were added
#[derive(Args)]
#[command(after_help = "Example:\n  psigw reset --space checkout")]
pub(super) struct Reset {
    /// The space to reset. Only a named one also forgets its ExternalMessageIDs
    #[arg(long, value_name = "NAME")]
    space: Option<String>,
    #[command(flatten)]
    api: Api,
}

impl Reset {
    pub async fn run(self) -> CommandResult {
        let done = self
            .api
            .post(&in_space(&self.space, "/api/reset"), json!({}))
            .await?;
        if self.api.json {
            write_json(&done)
        } else {
            write_line("reset")
        }
    }
}

/// Have a running gateway publish a message to its targets, as PeopleSoft would
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw publish --operation PERSON_SYNC.v1 --rows 3\n  psigw publish --operation PERSON_SYNC.v1 --to BADGES --body person.xml"
)]
pub(super) struct Publish {
    /// NAME or NAME.version. It needs an outbound transaction
    #[arg(long, value_name = "NAME")]
    operation: String,
    /// Only to this node [default: along every outbound transaction]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
    /// The body's file, or - for standard input [default: generated from the operation's rowset or schema]
    #[arg(long, value_name = "FILE", conflicts_with = "rows")]
    body: Option<PathBuf>,
    /// How many Transactions to generate
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    #[command(flatten)]
    api: Api,
}

impl Publish {
    pub async fn run(self) -> CommandResult {
        let body = self
            .body
            .as_deref()
            .map(|path| read_input_text(Some(path)))
            .transpose()?;
        let publication = json!({ "operation": self.operation, "to": self.to, "body": body, "rows": self.rows, "by": whoever(None) });
        let published = self.api.post("/api/publish", publication).await?;
        let targets: Vec<_> = published["targets"]
            .as_array()
            .into_iter()
            .flatten()
            .map(plain)
            .collect();
        match &published["reply"] {
            _ if self.api.json => write_json(&published),
            Value::String(reply) => write_line(plain_lines(reply)),
            _ => write_line(format!(
                "published {} to {}",
                plain(&published["transaction_id"]),
                targets.join(", ")
            )),
        }
    }
}
