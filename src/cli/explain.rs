use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, read_input, table, write_json, write_out};
use super::request_flags::Sender;
use super::saved_request::{Saved, read_saved};
use crate::body::Segment;
use crate::broker::{Explanation, explain};
use crate::connector::{Connector, Request, Wire};
use crate::model::{Field, FieldSource, MemoryBudget, printable};

/// Show a request's credentials and its transaction, with no server. Exits 1 if it would be refused
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw explain --from PAYROLL --operation person_sync\n  psigw explain --config psigw.toml request.http"
)]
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
        let config = super::catalog::load(self.config)?;
        let limits = config.settings.limits.for_bodies();
        let saved = self
            .request
            .as_deref()
            .map(|path| read_input(Some(path)).and_then(read_saved))
            .transpose()?;
        let (path, query) = saved.as_ref().map_or(("", ""), |saved| {
            saved.url.split_once('?').unwrap_or((&saved.url, ""))
        });
        let (mut request, mut opened) = (Request::new(Connector::Http), Ok(()));
        match &saved {
            Some(Saved {
                method,
                headers,
                body,
                ..
            }) => {
                let (connector, tail) =
                    Connector::locate(path).ok_or_else(|| Connector::explain_unknown(path))?;
                request = Request::new(connector);
                opened = request.open(
                    Wire {
                        method,
                        tail,
                        query,
                        headers,
                        body: body.clone(),
                    },
                    limits,
                    &mut MemoryBudget::unlimited().reservation(),
                );
            }
            None => request.segments.push(Segment::default()),
        }
        self.sender
            .request_spec(self.operation)
            .ib_info()
            .iter()
            .for_each(|given| {
                request
                    .ib_info
                    .set_if_absent(given.field, &given.value, FieldSource::Flag)
            });
        // Asked by flags alone, the question is about resolving.
        let node = request
            .ib_info
            .get(Field::Node)
            .and_then(|name| config.catalog.node(name));
        if let Some(password) = node
            .and_then(|node| node.password.as_ref())
            .filter(|_| saved.is_none())
        {
            request
                .ib_info
                .set_if_absent(Field::Password, password.reveal(), FieldSource::Assumed);
        }
        let explanation = explain(&config, &request, opened);
        if self.json {
            write_json(&explanation)
        } else {
            write_out(in_words(&explanation))
        }?;
        Ok(explanation.reason.is_none())
    }
}

fn in_words(explanation: &Explanation) -> String {
    let ib_info = explanation.ib_info.iter().map(|given| {
        let source = if given.source == FieldSource::Assumed {
            "taken to be right".into()
        } else {
            format!("from the {}", given.source)
        };
        vec![
            String::new(),
            given.field.to_string(),
            printable(&given.value).into(),
            source,
        ]
    });
    let candidates = explanation.candidates.iter().map(|verdict| {
        let row = &verdict.transaction;
        let judgement = verdict
            .objection
            .as_ref()
            .map_or("MATCHES".into(), |objection| {
                format!("no: {}", printable(objection))
            });
        vec![
            String::new(),
            row.to_string(),
            format!("node {}", row.node),
            format!("effective {}", row.effective),
            judgement,
        ]
    });
    let or_none = |text: String| {
        if text.is_empty() {
            "  none\n".into()
        } else {
            text
        }
    };
    let verdict = match (
        explanation.reason.zip(explanation.explanation.as_ref()),
        &explanation.transaction,
    ) {
        (Some((reason, why)), _) => format!("Refused as {reason}. {why}"),
        (None, None) => "Accepted as a ping.".into(),
        (None, Some(row)) if explanation.targets.is_empty() => {
            format!("Accepted as {row}, for the local node.")
        }
        (None, Some(row)) => format!(
            "Accepted as {row}, and routed to {}.",
            explanation.targets.join(", ")
        ),
    };
    format!(
        "Credentials\n{}\nInbound transactions of that name\n{}\n{verdict}\n",
        or_none(table(ib_info)),
        or_none(table(candidates))
    )
}
