//! A file from a source, through the same steps as a request, and into the same journal.

use std::sync::Arc;
use std::time::Instant;

use http::{HeaderValue, header};
use jiff::Timestamp;

use super::RequestHandler;
use super::exchange::Exchange;
use super::process::Processed;
use crate::body::Segment;
use crate::broker::ConfigSnapshot;
use crate::config::FolderSource;
use crate::connector::{Connector, Outcome, Request};
use crate::model::{
    Field, FieldSource, MemoryReservation, Mode, Reason, Refusal, Secret, TransactionId,
};

/// A file, as its source hands it over.
pub struct RawFile<'a> {
    pub source: &'a FolderSource,
    pub name: &'a str,
    /// The same whenever this file is offered, and for no other file.
    pub key: &'a str,
    pub body: Result<Segment, Refusal>,
    /// Charged for the body.
    pub reservation: MemoryReservation,
}

impl RequestHandler {
    /// Returns once the file is a stored message. Nothing in a file can change who it is from.
    pub async fn take_file(
        &self,
        snapshot: &Arc<ConfigSnapshot>,
        file: RawFile<'_>,
    ) -> Result<(), Refusal> {
        // Whoever may write to the folder counts as the node.
        let node = snapshot.config.catalog.node(&file.source.node);
        let password = node.and_then(|node| node.password.as_ref());
        let certificate = node.and_then(|node| node.certificates.first());

        // With the name in it, the monitor shows which file a message was.
        let room = Field::ExternalMessageId.longest() - file.key.len() - 1;
        let name: String = file.name.chars().take(room).collect();
        let key = format!("{} {name}", file.key);

        let mut request = Request::new(Connector::Http);
        let fields = [
            (Field::Node, file.source.node.as_str()),
            (Field::Password, password.map_or("", Secret::reveal)),
            (Field::Operation, &file.source.operation),
            (Field::Mode, Mode::Async.word()),
            (Field::ExternalMessageId, &key),
        ];
        for (field, value) in fields {
            request
                .ib_info
                .set_if_absent(field, value, FieldSource::Header);
        }

        let (mut head, ()) = http::Request::new(()).into_parts();
        head.method = http::Method::POST;
        if let Ok(name) = HeaderValue::try_from(file.name) {
            head.headers.insert(header::CONTENT_LOCATION, name);
        }
        let exchange = Exchange {
            handler: self,
            snapshot,
            head: &head,
            peer: None,
            certificate: certificate.map(Vec::as_slice),
            space: Some(self.harness.space("")?),
            id: TransactionId::generate(),
            at: Timestamp::now(),
            started: Instant::now(),
        };

        let processed = match file.body {
            Ok(body) => {
                request.segments.push(body);
                exchange.process(&request, file.reservation).await
            }
            Err(refusal) => Processed::refused(refusal),
        };
        let result = match &processed.outcome {
            // It is offered again and again, and would flood the journal.
            Outcome::Refused(refusal) if refusal.reason == Reason::Busy => {
                return Err(refusal.clone());
            }
            Outcome::Refused(refusal) => Err(refusal.clone()),
            _ => Ok(()),
        };

        let (request, response) = exchange.render(request, &processed).await;
        let Processed {
            outcome,
            trace,
            effects,
        } = processed;
        exchange.report(&request, outcome, trace, &effects, &response);
        result
    }
}
