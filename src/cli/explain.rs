//! `psigw explain`.

use std::path::PathBuf;

use clap::Args;

use super::input::{load_config, read_if_given};
use super::output::{CommandResult, indented_table, write_json, write_out};
use super::request_flags::Sender;
use super::saved_request::{Saved, read_saved};
use crate::body::Segment;
use crate::broker::{Explanation, explain};
use crate::catalog::Candidate;
use crate::config::Config;
use crate::connector::{Connector, Request, Wire};
use crate::model::{Field, FieldSource, MemoryBudget, Refusal, printable};

/// Show a request's credentials and its transaction, with no server. Exits 1 if it would be refused
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw explain --from PAYROLL --operation person_sync\n  \
    psigw explain --config psigw.toml request.http")]
pub(super) struct Explain {
    /// A saved HTTP request, or only its body; - for standard input. Flags fill in what it lacks
    #[arg(value_name = "REQUEST", required_unless_present_any = ["operation", "mode"])]
    request: Option<PathBuf>,
    /// The config [default: the demo catalog]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    #[command(flatten)]
    sender: Sender,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self) -> CommandResult {
        let config = load_config(self.config.as_deref(), None)?;
        let saved = self.read_request()?;
        let (mut request, opened) = match &saved {
            Some(saved) => open(saved, &config)?,
            None => (request_without_body(), Ok(())),
        };

        let flags = self.sender.request_spec(self.operation).ib_info();
        for given in flags.iter() {
            let ib_info = &mut request.ib_info;
            ib_info.set_if_absent(given.field, &given.value, FieldSource::Flag);
        }
        // Asked by flags alone, the question is about resolving.
        if saved.is_none() {
            assume_password(&mut request, &config);
        }

        let explanation = explain(&config, &request, opened);
        if self.json {
            write_json(&explanation)?;
        } else {
            write_out(in_words(&explanation))?;
        }
        Ok(explanation.reason.is_none())
    }

    fn read_request(&self) -> Result<Option<Saved>, String> {
        let Some(file) = read_if_given(self.request.as_deref())? else {
            return Ok(None);
        };

        let flags_make_a_request = self.operation.is_some() || self.sender.mode.is_some();
        if file.trim_ascii().is_empty() && !flags_make_a_request {
            return Err("the saved request is empty. Give another file, or --operation.".into());
        }
        read_saved(file).map(Some)
    }
}

/// Returns as much of the request as could be read, and why the rest could not.
fn open(saved: &Saved, config: &Config) -> Result<(Request, Result<(), Refusal>), String> {
    let (path, query) = saved.url.split_once('?').unwrap_or((&saved.url, ""));
    let (connector, tail) =
        Connector::locate(path).ok_or_else(|| Connector::explain_unknown(path))?;
    let wire = Wire {
        method: &saved.method,
        tail,
        query,
        headers: &saved.headers,
        body: saved.body.clone(),
    };

    let limits = config.settings.limits.for_bodies();
    let mut request = Request::new(connector);
    let opened = request.open(wire, limits, &mut MemoryBudget::unlimited().reservation());
    Ok((request, opened))
}

fn request_without_body() -> Request {
    let mut request = Request::new(Connector::Http);
    request.segments.push(Segment::default());
    request
}

fn assume_password(request: &mut Request, config: &Config) {
    let ib_info = &mut request.ib_info;
    if let Some(name) = ib_info.get(Field::Node)
        && let Some(node) = config.catalog.node(name)
        && let Some(password) = &node.password
    {
        ib_info.set_if_absent(Field::Password, password.reveal(), FieldSource::Assumed);
    }
}

fn in_words(explanation: &Explanation) -> String {
    let fields = explanation.ib_info.iter().map(|given| {
        let source = match given.source {
            FieldSource::Assumed => "taken to be right".into(),
            source => format!("from the {source}"),
        };
        vec![
            given.field.to_string(),
            printable(&given.value).into(),
            source,
        ]
    });
    let candidates = explanation.candidates.iter().map(candidate_row);

    format!(
        "Credentials\n{}\nInbound transactions of that name\n{}\n{}\n",
        table_or_none(fields.collect()),
        table_or_none(candidates.collect()),
        verdict(explanation)
    )
}

fn candidate_row(candidate: &Candidate) -> Vec<String> {
    let routing = &candidate.transaction;
    let judgement = match &candidate.objection {
        Some(objection) => format!("no: {}", printable(objection)),
        None => "MATCHES".into(),
    };
    vec![
        routing.to_string(),
        format!("node {}", routing.node),
        format!("effective {}", routing.effective),
        judgement,
    ]
}

fn table_or_none(rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return "  none\n".into();
    }
    indented_table(rows)
}

fn verdict(explanation: &Explanation) -> String {
    if let (Some(reason), Some(why)) = (explanation.reason, &explanation.explanation) {
        return format!("Refused as {reason}. {why}");
    }

    let targets = explanation.targets.join(", ");
    let accepted = match &explanation.transaction {
        None => "Accepted as a ping.".into(),
        Some(routing) if targets.is_empty() && !explanation.filtered.is_empty() => {
            format!("Accepted as {routing}, and sent to no node.")
        }
        Some(routing) if targets.is_empty() => {
            format!("Accepted as {routing}, for the local node.")
        }
        Some(routing) => format!("Accepted as {routing}, and routed to {targets}."),
    };
    [&[accepted], &explanation.filtered[..]].concat().join("\n")
}
