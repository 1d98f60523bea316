//! Posts messages straight to a URL, as the gateway would post them to a node.

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};

use super::Publish;
use crate::body::{DecodeLimits, Payload};
use crate::catalog::{ClientTls, Endpoint, Node};
use crate::cli::input::read_if_given;
use crate::cli::output::{CommandResult, Failure, count_of, write_line};
use crate::config::DeliverySettings;
use crate::model::{MemoryBudget, Mode};
use crate::target::{HttpClients, OutboundMessage, Target};

/// The names in the From and To headers, where nothing gives others.
const DEFAULT_SENDER: &str = "PSFT_HR";
const DEFAULT_NODE: &str = "SUBSCRIBER";

/// Takes one message after the other. Each gets one try.
pub(super) struct Subscriber {
    runtime: Runtime,
    clients: HttpClients,
    node: Node,
    endpoint: Arc<Endpoint>,
    sender: String,
    operation: String,
    delivered: usize,
}

impl Subscriber {
    pub fn new(url: &str, sender: Option<&str>, command: &Publish) -> Result<Self, Failure> {
        let url = url
            .parse()
            .map_err(|error| format!("the URL is wrong: {error}"))?;
        let endpoint = Endpoint {
            urls: vec![url],
            tls: ClientTls {
                ca: read_if_given(command.admin.ca.as_deref())?,
                identity: None,
            },
            ..Endpoint::default()
        };

        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| error.to_string())?;
        let timeout = command.wait.unwrap_or(DeliverySettings::default().timeout);
        let clients =
            HttpClients::new(timeout.0, DecodeLimits::GENEROUS, MemoryBudget::unlimited());

        Ok(Self {
            clients: runtime.block_on(clients),
            runtime,
            node: Node {
                name: command.to.as_deref().unwrap_or(DEFAULT_NODE).into(),
                ..Node::default()
            },
            endpoint: endpoint.into(),
            sender: sender.unwrap_or(DEFAULT_SENDER).into(),
            operation: command.operation.clone(),
            delivered: 0,
        })
    }

    pub fn post(&mut self, body: String) -> Result<(), Failure> {
        let message = OutboundMessage {
            operation: self.operation.clone(),
            original_node: self.sender.clone(),
            ..OutboundMessage::new(&self.sender, Mode::Async, Payload::from_text(body, None))
        };

        let target =
            (self.clients).external_node(&self.node, &self.endpoint, &self.sender, &self.operation);
        if let Err(error) = self.runtime.block_on(target.send(&message)).result {
            let (number, cause) = (self.delivered + 1, error.into_refusal().full_explanation());
            return Err(format!("message {number} was not delivered. {cause}").into());
        }
        drop(target);

        self.delivered += 1;
        Ok(())
    }

    pub fn report(&self) -> CommandResult {
        write_line(format!("delivered {}", count_of(self.delivered, "message")))
    }
}
