//! The one way out. Calls, deliveries, publishing and pings all go through [`Targets`], which
//! finds the [`Target`] for a [`Destination`]. Each kind of target has a file of its own.

mod addressing;
mod attempt;
#[cfg(any(feature = "sftp", feature = "kafka"))]
mod connections;
mod files;
mod folder;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod message;
mod pace;
#[cfg(feature = "sftp")]
mod sftp;

use std::sync::Arc;

pub use attempt::{Attempt, DeliveryError, SendResult};
use folder::FolderTarget;
use futures_util::future::BoxFuture;
pub use http::{GOT_NO_TOKEN, HttpClients};
use http::{HttpTarget, Protocol, Recipient};
pub use message::OutboundMessage;

use crate::catalog::{self, Catalog, Node, NodeKind};
use crate::model::{Destination, Mode, OperationName, Reason, Refusal, RoutingType};

/// Something that takes messages.
pub trait Target: Send + Sync {
    /// One attempt to hand over all of a message's segments.
    fn send<'a>(&'a self, message: &'a OutboundMessage) -> BoxFuture<'a, Attempt>;

    /// Whether it could take a message now. A success is a sentence that says so.
    fn ping(&self) -> BoxFuture<'_, Result<String, Refusal>>;

    fn body_form(&self) -> BodyForm {
        BodyForm::Plain
    }
}

/// The form in which a target sends a body. Made ahead, it serves all the targets that use it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BodyForm {
    Plain,
    /// BASE64 of zlib.
    Packed,
}

/// The targets of one config.
pub struct Targets {
    catalog: Arc<Catalog>,
    clients: HttpClients,
    local: LocalTargets,
    #[cfg(feature = "sftp")]
    sftp_sessions: connections::Connections<sftp::Session>,
    #[cfg(feature = "kafka")]
    kafka_producers: connections::Connections<kafka::Producer>,
}

/// The targets that live in this process. They outlast every config.
#[derive(Clone)]
pub struct LocalTargets {
    pub stubs: Arc<dyn Target>,
    pub application: Arc<dyn Target>,
}

impl HttpClients {
    /// An external node that is in no catalog. `wire_name` is its name for the operation.
    pub fn external_node<'a>(
        &'a self,
        node: &'a Node,
        endpoint: &'a catalog::Endpoint,
        local_node: &'a str,
        wire_name: &str,
    ) -> impl Target + 'a {
        HttpTarget {
            clients: self,
            local_node,
            endpoint,
            protocol: Protocol::Plain,
            recipient: Recipient::Node(node),
            wire_name: wire_name.into(),
        }
    }
}

impl Targets {
    pub fn new(catalog: Arc<Catalog>, clients: HttpClients, local: LocalTargets) -> Self {
        Self {
            catalog,
            clients,
            local,
            #[cfg(feature = "sftp")]
            sftp_sessions: Default::default(),
            #[cfg(feature = "kafka")]
            kafka_producers: Default::default(),
        }
    }

    pub fn clients(&self) -> &HttpClients {
        &self.clients
    }

    /// The target that a destination stands for under this config. A discard has none.
    pub fn find(
        &self,
        destination: &Destination,
        name: OperationName,
        mode: Mode,
    ) -> Result<Option<Arc<dyn Target + '_>>, DeliveryError> {
        let target = match destination {
            Destination::Node(node) => self.routed_node(node, name, mode),
            Destination::Reply(node) => self.requesting_node(node, name),
            Destination::Handler(handler) => self.handler(handler, name),
            Destination::Stub => return Ok(Some(self.local.stubs.clone())),
            Destination::Application => return Ok(Some(self.local.application.clone())),
            Destination::Discard => return Ok(None),
        };
        target.map(Some).map_err(DeliveryError::Permanent)
    }

    pub async fn send(&self, destination: &Destination, message: &OutboundMessage) -> Attempt {
        match self.find(destination, message.name(), message.mode) {
            Ok(None) => Attempt::done(),
            Ok(Some(target)) => target.send(message).await,
            Err(error) => Err(error).into(),
        }
    }

    pub async fn ping(&self, node: &Node) -> Result<String, Refusal> {
        self.node(node, String::new())?.ping().await
    }

    fn routed_node(
        &self,
        node: &str,
        name: OperationName,
        mode: Mode,
    ) -> Result<Arc<dyn Target + '_>, Refusal> {
        let kind = RoutingType::outbound_for(mode);
        let routing = self.catalog.routing_to(node, name, kind)?;
        self.node(self.catalog.target_node(node)?, routing.wire_name())
    }

    /// A reply needs no routing, and goes to the node's `reply_url` if it has one.
    fn requesting_node(
        &self,
        node: &str,
        name: OperationName,
    ) -> Result<Arc<dyn Target + '_>, Refusal> {
        let node = self.catalog.target_node(node)?;
        match &node.reply_to {
            Some(endpoint) => Ok(self.http(
                endpoint,
                Protocol::Plain,
                Recipient::Node(node),
                name.to_string(),
            )),
            None => self.node(node, name.to_string()),
        }
    }

    /// `wire_name` is the name that the node knows the operation by.
    fn node<'a>(
        &'a self,
        node: &'a Node,
        wire_name: String,
    ) -> Result<Arc<dyn Target + 'a>, Refusal> {
        match &node.target {
            Some(catalog::Target::Http(endpoint)) => {
                let protocol = match node.kind {
                    NodeKind::PeopleSoft => Protocol::PeopleSoft,
                    NodeKind::External => Protocol::Plain,
                };
                Ok(self.http(endpoint, protocol, Recipient::Node(node), wire_name))
            }
            Some(catalog::Target::Folder(path)) => Ok(Arc::new(FolderTarget {
                node: &node.name,
                path,
                wire_name,
            })),
            #[cfg(feature = "sftp")]
            Some(catalog::Target::Sftp(server)) => Ok(Arc::new(sftp::SftpTarget {
                node: &node.name,
                server,
                wire_name,
                session: self.sftp_sessions.of(&node.name),
                timeout: self.clients.timeout,
            })),
            #[cfg(feature = "kafka")]
            Some(catalog::Target::Kafka(topic)) => Ok(Arc::new(kafka::KafkaTarget {
                node: &node.name,
                local_node: self.catalog.local_node(),
                topic,
                wire_name,
                producer: self.kafka_producers.of(&node.name),
                timeout: self.clients.timeout,
            })),
            // A config that needs a feature which was not built is refused.
            _ => {
                let explanation = format!(
                    "The node {} has no url or folder. Give it one in the config.",
                    node.name
                );
                Err(Refusal::new(Reason::TargetError, explanation))
            }
        }
    }

    fn handler(&self, handler: &str, name: OperationName) -> Result<Arc<dyn Target + '_>, Refusal> {
        let operation = self.catalog.operation(name.operation);
        let Some((handler, endpoint)) =
            operation.and_then(|operation| operation.handlers.get_key_value(handler))
        else {
            let explanation = format!(
                "The operation {} no longer has the handler {handler}. Put it back in the config.",
                name.operation
            );
            return Err(Refusal::new(Reason::NoHandler, explanation));
        };

        Ok(self.http(
            endpoint,
            Protocol::Plain,
            Recipient::Handler(handler),
            name.to_string(),
        ))
    }

    fn http<'a>(
        &'a self,
        endpoint: &'a catalog::Endpoint,
        protocol: Protocol,
        recipient: Recipient<'a>,
        wire_name: String,
    ) -> Arc<dyn Target + 'a> {
        Arc::new(HttpTarget {
            clients: &self.clients,
            local_node: self.catalog.local_node(),
            endpoint,
            protocol,
            recipient,
            wire_name,
        })
    }
}
