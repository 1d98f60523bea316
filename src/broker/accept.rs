//! An asynchronous message: one commit, and then the acknowledgement.

use super::{Broker, Decoded, STUB, Setup};
use crate::connector::{Request, SoapVersion};
use crate::model::{ANONYMOUS, Context, Field, Kind, Reason, Refusal, TransactionId};
use crate::store::{Accepted, Destination, Header, NewMessage, Plan, ReplyPlan};

impl Broker {
    /// Returns the id to acknowledge: `id`, or the first request's if this one is a repeat.
    pub async fn accept(
        &self,
        setup: &Setup,
        decoded: &Decoded,
        request: &Request,
        id: TransactionId,
        scope: &str,
        context: impl FnOnce() -> Context,
    ) -> Result<TransactionId, Refusal> {
        let Some(store) = &self.store else {
            return Ok(id);
        };
        let (catalog, credentials, admitted) = (
            &setup.config.catalog,
            &request.credentials,
            &decoded.admitted,
        );
        let (row, sender) = (&admitted.transaction, &admitted.node.name);
        let given = |field| credentials.get(field).map(str::to_owned);
        let queue = catalog.queue_name(&row.operation);
        // Spaces must neither block nor repeat each other.
        let in_space = |name: &str| {
            if scope.is_empty() {
                name.to_owned()
            } else {
                format!("{scope}\u{1F}{name}")
            }
        };
        let chunk = credentials.chunk();
        let trail = credentials
            .visited()
            .chain([sender.as_str()])
            .filter(|node| *node != ANONYMOUS);
        let header = Header {
            external_name: given(Field::Operation).unwrap_or_default(),
            external_message_id: given(Field::ExternalMessageId).unwrap_or_default(),
            original_node: given(Field::OrigNode).unwrap_or_else(|| sender.clone()),
            destination: credentials.destination().unwrap_or_default().into(),
            publisher: admitted
                .user
                .clone()
                .or_else(|| given(Field::OrigUser))
                .unwrap_or_default(),
            trail: trail
                .collect::<indexmap::IndexSet<_>>()
                .into_iter()
                .collect::<Vec<_>>()
                .join("|"),
            segments: chunk.map_or(decoded.compact.len() as u32, |(_, count)| count),
            plan: plan(decoded, request, id, context),
        };
        let message = NewMessage {
            id,
            operation: row.operation.clone(),
            version: row.version.clone(),
            sender: sender.clone(),
            queue: queue.into(),
            subqueue: decoded.subqueue.clone(),
            lane: catalog
                .queue(queue)
                .ordered
                .then(|| in_space(&decoded.subqueue)),
            header,
            segments: decoded.compact.clone(),
            chunk,
            key: credentials
                .duplicate_key()
                .map(|key| (in_space(key), decoded.digest.clone())),
        };
        match store.accept(message).await {
            Ok(Accepted::As(id)) => Ok(id),
            Ok(Accepted::Conflict(first, difference)) => {
                let key = credentials.duplicate_key().unwrap_or_default();
                let explanation = format!(
                    "The key {key} belongs to the message {first}, and {difference}. Give each new message its own ExternalMessageID."
                );
                Err(Refusal::new(Reason::Duplicate, explanation))
            }
            Err(error) if error.is_about_the_data() => Err(Refusal::new(
                Reason::TooLarge,
                "The store cannot hold this message. Shorten its names, or send its body in segments.",
            )
            .with_hint(format!("The cause: {error}."))),
            Err(error) => Err(Refusal::new(
                Reason::Busy,
                "The store cannot be written just now, so the message is not acknowledged. Send it again later.",
            )
            .with_hint(format!("The cause: {error}."))),
        }
    }
}

fn plan(
    decoded: &Decoded,
    request: &Request,
    id: TransactionId,
    context: impl FnOnce() -> Context,
) -> Plan {
    let admitted = &decoded.admitted;
    let operation = admitted.operation.as_ref().filter(|_| admitted.stops_here);
    let handlers = operation
        .into_iter()
        .flat_map(|operation| operation.handlers.keys().map(String::as_str));
    let handlers: Vec<_> = handlers.chain(admitted.has_stub.then_some(STUB)).collect();
    let reply = operation
        .filter(|operation| operation.async_reply)
        .map(|_| ReplyPlan {
            relates_to: request
                .credentials
                .get(Field::AddressingId)
                .map_or_else(|| id.to_string(), Into::into),
            addressing: request
                .soap
                .as_ref()
                .and_then(|soap| soap.addressing.clone()),
            soap_12: request
                .soap
                .as_ref()
                .is_some_and(|soap| soap.version == SoapVersion::V12),
        });
    let publications = admitted.targets.iter().map(|row| Destination {
        kind: Kind::Publication,
        target: row.node.clone(),
        routing: row.routing_name(),
    });
    let subscriptions = handlers.iter().map(|name| Destination {
        kind: Kind::Subscription,
        target: (*name).into(),
        routing: admitted.transaction.routing_name(),
    });
    // Headers can hold keys, so only those that somebody will read are stored.
    let has_endpoint = handlers.len() > usize::from(admitted.has_stub);
    let needed = |mut context: Context| {
        context.headers.retain(|(name, _)| {
            if name == "cookie" {
                has_endpoint
            } else {
                admitted.has_stub
            }
        });
        context
    };
    Plan {
        destinations: publications.chain(subscriptions).collect(),
        context: (!handlers.is_empty() || !admitted.variables.is_empty())
            .then(context)
            .map(needed),
        reply,
    }
}
