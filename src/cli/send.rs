use std::path::PathBuf;

use clap::Args;

use super::output::{CommandResult, Failure, write_out};
use super::request_flags::{Sender, Transport, read_body};
use crate::body::rowset::Definition;
use crate::body::{self, DecodeLimits, Expect, Payload, xml};
use crate::connector::{Connector, RequestSpec, read_reply};
use crate::model::{Field, MemoryBudget, clip, printable};
use crate::net::{Client, HeaderCase};

/// Post one message, print the reply, and exit 1 on an error, even one that came inside HTTP 200
#[derive(Args)]
#[command(
    after_help = "Examples:\n  psigw send 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1 --body person.xml\n  \
    psigw send 127.0.0.1:8000 --connector peoplesoft --from PSFT_FIN --password demo --operation PERSON_SYNC.v1\n  \
    psigw send 127.0.0.1:8000 --connector rest --operation EMPLOYEE.v1 --path employee/KU0007"
)]
pub(super) struct Send {
    /// A connector's URL, or only the gateway's address
    #[arg(value_parser = crate::connector::whole_url)]
    url: String,
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// The body's file, or - for standard input. Repeat it for segments [default: a small generated rowset]
    #[arg(long = "body", value_name = "FILE")]
    bodies: Vec<PathBuf>,
    /// Wrap the body in <data PsNonXml="Yes">
    #[arg(long)]
    non_xml: bool,
    /// The ExternalMessageID, by which a repeat is known
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    #[command(flatten)]
    sender: Sender,
    #[command(flatten)]
    transport: Transport,
}

impl Send {
    pub async fn run(self) -> CommandResult {
        let request_spec = RequestSpec {
            message_id: self.message_id,
            ..self
                .transport
                .carry(self.sender.request_spec(self.operation))
        };
        let addressed = request_spec.address(&self.url).map_err(Failure::Usage)?;
        let mut bodies = self
            .bodies
            .iter()
            .map(|path| read_body(path))
            .collect::<Result<Vec<_>, _>>()?;
        if bodies.len() > 1
            && addressed.connector != Connector::PeopleSoft
            && !(addressed.connector == Connector::Http && request_spec.wrapper)
        {
            return Err(Failure::Usage(
                "several segments travel in one request only with --connector peoplesoft or --wrapper".into(),
            ));
        }
        if let Some(name) = request_spec
            .operation
            .as_ref()
            .filter(|_| bodies.is_empty() && addressed.connector != Connector::Rest)
        {
            // A repeat has the same body.
            let seed = if request_spec.message_id.is_some() {
                1
            } else {
                fastrand::u64(..)
            };
            bodies.push(Payload::from_text(
                Definition::sample(name).generate(1, seed),
                None,
            ));
        }
        if self.non_xml {
            bodies = bodies
                .iter()
                .map(|body| Payload::from_text(xml::wrap_non_xml(&body.text()), None))
                .collect();
        }
        let mut request = addressed.request(&bodies);
        HeaderCase::of(Field::header_names())
            .await
            .apply(request.extensions_mut());
        let (client, limits) = (
            Client::new(
                self.transport.tls.config(&addressed.url)?,
                self.transport.timeout.0,
            ),
            DecodeLimits::GENEROUS,
        );
        let mut lease = MemoryBudget::unlimited().reservation();
        let host = addressed
            .url
            .authority()
            .map_or("", |authority| authority.as_str());
        let reply = client
            .send(request, limits.wire.whole, &mut lease)
            .await
            .map_err(|failure| format!("{host} {failure}"))?;
        let raw = String::from_utf8_lossy(reply.body());
        match read_reply(&reply, limits) {
            Err(rejection) => {
                write_out(format!("{}\n", raw.trim_end()))?;
                let reason = rejection
                    .reason
                    .as_ref()
                    .map(|reason| format!(" as {reason}"))
                    .unwrap_or_default();
                Err(format!("refused{reason}: {rejection}").into())
            }
            Ok(_) if !reply.status().is_success() => Err(format!(
                "HTTP {}: {}",
                reply.status(),
                printable(&clip(raw.trim(), 1000))
            )
            .into()),
            Ok(segment) => {
                let body = body::decode(&segment, Expect::AnyText, limits, &mut lease, |_| Ok(()))
                    .map_err(|refusal| {
                        format!("the reply cannot be read. {}", refusal.explanation)
                    })?;
                // A MIME acknowledgement has no body but itself.
                let text = if body.size() == 0 {
                    raw.into_owned()
                } else {
                    body.in_utf8().text()
                };
                write_out(if text.is_empty() || text.ends_with('\n') {
                    text
                } else {
                    text + "\n"
                })
            }
        }
    }
}
