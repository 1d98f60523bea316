//! `psigw send`.

use std::path::PathBuf;

use bytes::Bytes;
use clap::Args;
use http::{Response, header};

use super::input::{decode_text, read_body};
use super::output::{CommandResult, Failure, write_line, write_out};
use super::request_flags::{Sender, Transport};
use crate::body::rowset::Definition;
use crate::body::{DecodeLimits, Payload, Segment, xml};
use crate::connector::{Connector, PreparedRequest, RequestSpec, read_reply};
use crate::model::{Field, MemoryBudget, clip, printable};
use crate::net::{Client, HeaderCase};

/// How much of an HTTP error's page is quoted.
const MAX_QUOTE_LENGTH: usize = 1000;

/// Post one message, print the reply, and exit 1 on an error, even one that came inside HTTP 200
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    psigw send 127.0.0.1:8000 --from PAYROLL --operation PERSON_SYNC.v1 --body person.xml\n  \
    psigw send 127.0.0.1:8000 --connector peoplesoft --from PSFT_FIN --password demo \
        --operation PERSON_SYNC.v1\n  \
    psigw send 127.0.0.1:8000 --connector rest --operation EMPLOYEE.v1 --path employee/KU0007")]
pub(super) struct Send {
    /// A connector's URL, or only the gateway's address
    #[arg(value_parser = crate::connector::whole_url)]
    url: String,
    /// NAME or NAME.version
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    /// The body's file, or - for standard input. Repeat it for segments
    /// [default: a small generated rowset]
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
        let spec = RequestSpec {
            message_id: self.message_id.clone(),
            ..self.sender.clone().request_spec(self.operation.clone())
        };
        let spec = self.transport.apply_to(spec);
        let prepared = spec.address(&self.url).map_err(Failure::Usage)?;
        self.transport.warn_of_unused_path(prepared.connector);
        let bodies = self.read_bodies(prepared.connector, spec.wrapper)?;

        let reply = self.post(&prepared, &bodies).await?;
        write_reply(&reply)
    }

    fn read_bodies(&self, connector: Connector, wrapper: bool) -> Result<Vec<Payload>, Failure> {
        let mut bodies = Vec::new();
        for path in &self.bodies {
            bodies.push(read_body(path)?);
        }

        let carries_segments =
            connector == Connector::PeopleSoft || (connector == Connector::Http && wrapper);
        if bodies.len() > 1 && !carries_segments {
            return Err(Failure::usage(
                "several segments travel in one request only with --connector peoplesoft or \
                 --wrapper",
            ));
        }

        if let Some(operation) = &self.operation
            && bodies.is_empty()
            && connector != Connector::Rest
        {
            bodies.push(self.generate_body(operation));
        }

        if self.non_xml {
            for body in &mut bodies {
                *body = Payload::from_text(xml::wrap_non_xml(&body.text()), None);
            }
        }
        Ok(bodies)
    }

    fn generate_body(&self, operation: &str) -> Payload {
        // A repeat must have the same body.
        let seed = match self.message_id {
            Some(_) => 1,
            None => fastrand::u64(..),
        };
        Payload::from_text(Definition::sample(operation).generate(1, seed), None)
    }

    async fn post(
        &self,
        prepared: &PreparedRequest,
        bodies: &[Payload],
    ) -> Result<Response<Bytes>, String> {
        let mut request = prepared.request(bodies);
        let header_case = HeaderCase::of(Field::header_names()).await;
        header_case.apply(request.extensions_mut());

        let tls = self.transport.tls.config(&prepared.url)?;
        let client = Client::new(tls, self.transport.timeout());
        let max_reply_bytes = DecodeLimits::GENEROUS.wire.whole;
        let mut memory = MemoryBudget::unlimited().reservation();

        let host = prepared.url.authority().map_or("", |host| host.as_str());
        let reply = client.send(request, max_reply_bytes, &mut memory).await;
        reply.map_err(|failure| format!("{host} {failure}"))
    }
}

fn write_reply(reply: &Response<Bytes>) -> CommandResult {
    let segment = match read_reply(reply, DecodeLimits::GENEROUS) {
        Ok(segment) => segment,
        Err(error) => {
            write_line(as_text(reply, &error.body).trim_end())?;
            return Err(match &error.reason {
                Some(reason) => format!("refused as {reason}: {error}").into(),
                None => format!("refused: {error}").into(),
            });
        }
    };
    if !reply.status().is_success() {
        let page = as_text(reply, &segment);
        let quote = printable(&clip(page.trim(), MAX_QUOTE_LENGTH)).into_owned();
        return Err(format!("HTTP {}: {quote}", reply.status()).into());
    }

    let body = decode_text(&segment)
        .map_err(|refusal| format!("the reply cannot be read. {}", refusal.explanation))?;
    // A MIME acknowledgement has no body but itself.
    let mut text = if body.size() == 0 {
        as_text(reply, &segment)
    } else {
        body.in_utf8().text()
    };
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    write_out(text)
}

/// A reply as it came or, if it came compressed, the `body` that `read_reply` found in it.
fn as_text(reply: &Response<Bytes>, body: &Segment) -> String {
    if !reply.headers().contains_key(header::CONTENT_ENCODING) {
        return String::from_utf8_lossy(reply.body()).into_owned();
    }
    decode_text(body).map_or(String::new(), |body| body.in_utf8().text())
}
