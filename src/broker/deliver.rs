//! One attempt at one contract.

use jiff::Timestamp;

use super::call::as_handler_error;
use super::{ASYNC_REPLY, Broker, ConfigSnapshot, STUB};
use crate::body::Payload;
use crate::catalog::{Catalog, Node, today};
use crate::connector::{SoapVersion, async_reply};
use crate::cpu_pool;
use crate::model::{
    ANONYMOUS, Field, FieldSource, IbInfo, Kind, Mode, Reason, Refusal, RequestContext,
    RoutingType, TransactionId,
};
use crate::store::{Content, Destination, Item, NO_HANDLER, Store};
use crate::stub::Call;
use crate::target::{DeliveryError, OutboundMessage};

/// What travels with a message, wherever it goes.
pub(super) struct Envelope<'a> {
    pub id: TransactionId,
    pub mode: Mode,
    pub sender: &'a str,
    pub original_node: &'a str,
    pub user: &'a str,
    pub trail: &'a str,
    pub subqueue: &'a str,
    pub created: Timestamp,
}

fn addressed(envelope: &Envelope, name: &str, from: &str, to: &str, trail: &str) -> IbInfo {
    let id = &envelope.id.to_string();
    let fields = [
        (Field::Operation, name),
        (Field::Mode, envelope.mode.word()),
        (Field::Node, from),
        (Field::To, to),
        (Field::TransactionId, id),
        // Lets a gateway at the other end tell a repeat, and join segments.
        (
            Field::ExternalMessageId,
            if envelope.mode == Mode::Async { id } else { "" },
        ),
        (Field::OrigNode, envelope.original_node),
        (Field::OrigUser, envelope.user),
        (
            Field::OrigTimeStamp,
            &envelope
                .created
                .strftime("%Y-%m-%dT%H:%M:%S%.6f+0000")
                .to_string(),
        ),
        (Field::SubQueue, envelope.subqueue),
        (Field::VisitedNodes, trail),
    ];
    let mut ib_info = IbInfo::default();
    fields
        .into_iter()
        .for_each(|(field, value)| ib_info.set_if_absent(field, value, FieldSource::Header));
    ib_info
}

pub(super) fn for_node(envelope: &Envelope, catalog: &Catalog, name: &str, node: &str) -> IbInfo {
    let earlier = envelope
        .trail
        .split('|')
        .filter(|visited| !["", ANONYMOUS, catalog.local_node()].contains(visited));
    let trail: Vec<_> = earlier.chain([catalog.local_node()]).collect();
    addressed(envelope, name, catalog.local_node(), node, &trail.join("|"))
}

/// A handler is part of the local node, so it sees the real sender.
pub(super) fn for_handler(envelope: &Envelope, catalog: &Catalog, name: &str) -> IbInfo {
    addressed(envelope, name, envelope.sender, catalog.local_node(), "")
}

/// On success, the further contract that carries an asynchronous reply, if there is one.
pub(super) type Delivery = Result<Option<(Destination, Payload)>, DeliveryError>;

impl Broker {
    pub(super) async fn deliver(&self, store: &Store, item: &Item) -> Delivery {
        if item.kind == Kind::Subscription && item.target == NO_HANDLER {
            return Ok(None);
        }
        let setup = self.setup();
        let content = store.content(item).await.map_err(|error| {
            DeliveryError::Transient(Refusal::new(
                Reason::Busy,
                format!("The body cannot be read from the store: {error}."),
            ))
        })?;
        let header = &content.header;
        let envelope = Envelope {
            id: item.instance,
            mode: Mode::Async,
            sender: &item.sender,
            original_node: &header.original_node,
            user: &header.publisher,
            trail: &header.trail,
            subqueue: &item.subqueue,
            created: item.created,
        };
        if item.kind == Kind::Publication {
            return publish(&setup, item, &content, &envelope)
                .await
                .map(|()| None);
        }
        let answer = self.subscribe(&setup, item, &content, &envelope).await?;
        let Some((plan, answer)) = header
            .plan
            .reply
            .as_ref()
            .zip(answer.filter(|answer| answer.size() > 0))
        else {
            return Ok(None);
        };
        let version = if plan.soap_12 {
            SoapVersion::V12
        } else {
            SoapVersion::V11
        };
        let action = format!("{}.{}", item.operation, item.version);
        let (plan, id) = (plan.clone(), item.id);
        let body = cpu_pool::run_if_large(answer.size(), move || {
            async_reply(
                version,
                plan.addressing.as_deref(),
                &plan.relates_to,
                &action,
                id,
                &answer,
            )
            .compact()
        })
        .await;
        let destination = Destination {
            kind: Kind::Publication,
            target: item.sender.clone(),
            routing: ASYNC_REPLY.into(),
        };
        Ok(Some((destination, body)))
    }

    async fn subscribe(
        &self,
        setup: &ConfigSnapshot,
        item: &Item,
        content: &Content,
        envelope: &Envelope<'_>,
    ) -> Result<Option<Payload>, DeliveryError> {
        let (catalog, plan) = (&setup.config.catalog, &content.header.plan);
        if let Some(endpoint) = catalog
            .operation(&item.operation)
            .and_then(|operation| operation.handlers.get(&item.target))
        {
            let ib_info = for_handler(
                envelope,
                catalog,
                &format!("{}.{}", item.operation, item.version),
            );
            let parcel = OutboundMessage {
                ib_info,
                segments: &content.segments,
                numbering: numbering(item, content),
                context: plan.context.as_ref(),
                soap_action: None,
                wants_answer: plan.reply.is_some(),
            };
            let attempt = setup
                .client
                .to_endpoint(&format!("The handler {}", item.target), endpoint, &parcel)
                .await;
            return attempt
                .map(|answer| Some(answer.body))
                .map_err(as_handler_error);
        }
        if item.target != STUB {
            let explanation = format!(
                "The operation {} no longer has the handler {}. Put it back in the config.",
                item.operation, item.target
            );
            return Err(DeliveryError::Permanent(Refusal::new(
                Reason::NoHandler,
                explanation,
            )));
        }
        let mut answer = None;
        for body in &content.segments {
            let call = Call::new(
                &item.sender,
                &item.operation,
                &item.version,
                plan.context.clone().unwrap_or_default(),
                body.clone(),
                self.memory.reservation(),
            );
            answer = self.run_stub(setup, call, plan.reply.is_some()).await?;
        }
        Ok(answer)
    }

    async fn run_stub(
        &self,
        setup: &ConfigSnapshot,
        call: Call,
        must_answer: bool,
    ) -> Result<Option<Payload>, DeliveryError> {
        let reaction = match self.react(call).await {
            Ok(reaction) => reaction,
            Err(refusal) if must_answer => return Err(DeliveryError::Permanent(refusal)),
            // Stubs for subscriptions stage exceptions. With none that matches, the handler succeeds.
            Err(_) => return Ok(None),
        };
        let (delay, timeout) = (
            reaction
                .delay
                .map(|delay| delay.pick(&mut fastrand::Rng::new())),
            setup.config.settings.delivery.timeout,
        );
        if let Some(delay) = delay {
            tokio::time::sleep(delay.min(timeout.0)).await;
            if delay > timeout.0 {
                return Err(DeliveryError::Transient(Refusal::new(
                    Reason::TargetTimeout,
                    format!("The stub did not finish within {timeout} (delivery.timeout)."),
                )));
            }
        }
        reaction
            .result
            .map(Some)
            .map_err(|refusal| match refusal.reason {
                Reason::Busy | Reason::TargetTimeout | Reason::TargetUnreachable => {
                    DeliveryError::Transient(refusal)
                }
                _ => DeliveryError::Permanent(refusal),
            })
    }
}

fn numbering<'c>(item: &Item, content: &'c Content) -> Option<(&'c [u32], u32)> {
    (item.routing != ASYNC_REPLY).then_some((&content.numbers, content.header.segments))
}

async fn publish(
    setup: &ConfigSnapshot,
    item: &Item,
    content: &Content,
    envelope: &Envelope<'_>,
) -> Result<(), DeliveryError> {
    let catalog = &setup.config.catalog;
    let (node, name) = routing_of(catalog, item).map_err(DeliveryError::Permanent)?;
    let variables = content
        .header
        .plan
        .context
        .as_ref()
        .map(|context| RequestContext {
            variables: context.variables.clone(),
            ..RequestContext::default()
        });
    let ib_info = for_node(envelope, catalog, &name, &node.name);
    let mut parcel = OutboundMessage {
        ib_info,
        segments: &content.segments,
        numbering: numbering(item, content),
        context: variables.as_ref(),
        soap_action: None,
        wants_answer: false,
    };
    match node
        .reply_to
        .as_ref()
        .filter(|_| item.routing == ASYNC_REPLY)
    {
        Some(endpoint) => {
            (parcel.soap_action, parcel.context) = (Some(format!("\"{name}\"")), None);
            setup
                .client
                .to_endpoint(&format!("The node {}", node.name), endpoint, &parcel)
                .await
                .map(drop)
        }
        None => setup.client.to_node(node, parcel).await.map(drop),
    }
}

/// The node of a publication contract, and the name that it knows the message by, as the catalog has them now.
pub(super) fn routing_of<'c>(
    catalog: &'c Catalog,
    item: &Item,
) -> Result<(&'c Node, String), Refusal> {
    let (target, name) = (&item.target, format!("{}.{}", item.operation, item.version));
    let node = match catalog.node(target) {
        None => {
            return Err(Refusal::new(
                Reason::UnknownNode,
                format!("The node {target} is no longer in the config. Put it back."),
            ));
        }
        Some(node) if !node.active => {
            return Err(Refusal::new(
                Reason::InactiveNode,
                format!("The node {target} is inactive. Set active = true on it."),
            ));
        }
        Some(node) => node,
    };
    let problem = match catalog
        .outbound(
            &item.operation,
            &item.version,
            RoutingType::OutboundAsync,
            today(),
        )
        .find(|row| row.node == *target)
    {
        _ if item.routing == ASYNC_REPLY => return Ok((node, name)),
        Some(row) if row.active => return Ok((node, row.wire_name())),
        Some(_) => "is inactive. Set active = true on its transaction",
        None => "is missing. Add a [[transaction]] of type OA",
    };
    Err(Refusal::new(
        Reason::NoTransaction,
        format!("The routing of {name} to {target} {problem}."),
    )
    .with_parameters([&name]))
}
