//! An asynchronous message: one commit, and then the acknowledgement.

use super::{Broker, ConfigSnapshot, Decoded, STUB};
use crate::connector::{Request, SoapVersion};
use crate::model::{ANONYMOUS, Field, Kind, Reason, Refusal, RequestContext, TransactionId};
use crate::store::{Accepted, Destination, Header, NewMessage, Plan, ReplyPlan};

impl Broker {
    /// Returns the id to acknowledge: `id`, or the first request's if this one is a repeat.
    pub async fn accept(
        &self,
        setup: &ConfigSnapshot,
        decoded: &Decoded,
        request: &Request,
        id: TransactionId,
        scope: &str,
        context: impl FnOnce() -> RequestContext,
    ) -> Result<TransactionId, Refusal> {
        let Some(store) = &self.store else {
            return Ok(id);
        };
        let (catalog, ib_info, admitted) =
            (&setup.config.catalog, &request.ib_info, &decoded.admitted);
        let (row, sender) = (&admitted.transaction, &admitted.node.name);
        let given = |field| ib_info.get(field).map(str::to_owned);
        let queue = catalog.queue_name(&row.operation);
        // Spaces must neither block nor repeat each other.
        let in_space = |name: &str| {
            if scope.is_empty() {
                name.to_owned()
            } else {
                format!("{scope}\u{1F}{name}")
            }
        };
        let chunk = ib_info.chunk();
        let trail = ib_info
            .visited()
            .chain([sender.as_str()])
            .filter(|node| *node != ANONYMOUS);
        let header = Header {
            external_name: given(Field::Operation).unwrap_or_default(),
            external_message_id: given(Field::ExternalMessageId).unwrap_or_default(),
            original_node: given(Field::OrigNode).unwrap_or_else(|| sender.clone()),
            destination: ib_info.destination().unwrap_or_default().into(),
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
            key: ib_info
                .duplicate_key()
                .map(|key| (in_space(key), decoded.digest.clone())),
        };
        match store.accept(message).await {
            Ok(Accepted::As(id)) => Ok(id),
            Ok(Accepted::Conflict(first, difference)) => {
                let key = ib_info.duplicate_key().unwrap_or_default();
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
    context: impl FnOnce() -> RequestContext,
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
                .ib_info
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
    let needed = |mut context: RequestContext| {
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
