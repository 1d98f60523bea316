//! One attempt at a node or a handler, and its classified outcome.

mod folder;
mod http;

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use crate::body::{DecodeLimits, Payload};
use crate::catalog::{ClientTls, Node, NodeKind, Target};
use crate::connector::Answer;
use crate::model::{Field, IbInfo, MemoryBudget, Reason, Refusal, RequestContext};
use crate::net::tls::{Trust, client_config};
use crate::net::{Client, HeaderCase};

/// A message on its way out.
pub struct OutboundMessage<'a> {
    pub ib_info: IbInfo,
    pub segments: &'a [Payload],
    /// Each segment's number and how many there should be, where that is not simply their order.
    pub numbering: Option<(&'a [u32], u32)>,
    /// The query parameters and cookies that a handler gets.
    pub context: Option<&'a RequestContext>,
    /// For the reply to an asynchronous SOAP request.
    pub soap_action: Option<String>,
    pub wants_answer: bool,
}

/// Why an attempt failed, by what should happen next.
#[derive(Clone, Debug)]
pub enum DeliveryError {
    /// Nothing arrived. Try again for as long as it takes.
    Unreachable(Refusal),
    /// Try again, a limited number of times.
    Transient(Refusal),
    /// It needs a person.
    Permanent(Refusal),
}

pub type Attempt = Result<Answer, DeliveryError>;

/// Calls targets, with one pool of connections for each set of TLS settings.
pub struct TargetClient {
    clients: Mutex<HashMap<(ClientTls, bool), Client>>,
    timeout: Duration,
    limits: DecodeLimits,
    memory: MemoryBudget,
    /// For the bodies on their way to each target, so that one that hangs holds up nobody else.
    outgoing: Mutex<HashMap<String, MemoryBudget>>,
    header_case: HeaderCase,
}

impl OutboundMessage<'_> {
    /// Each segment with its number, and their count if there are several.
    fn numbered(&self) -> impl Iterator<Item = (&Payload, Option<(u32, u32)>)> {
        let (numbers, count) = self.numbering.unwrap_or((&[], self.segments.len() as u32));
        self.segments
            .iter()
            .zip(numbers.iter().copied().chain(1..))
            .map(move |(segment, number)| (segment, (count > 1).then_some((number, count))))
    }
}

impl DeliveryError {
    pub fn into_refusal(self) -> Refusal {
        let (Self::Unreachable(refusal) | Self::Transient(refusal) | Self::Permanent(refusal)) =
            self;
        refusal
    }
}

impl TargetClient {
    pub async fn new(timeout: Duration, limits: DecodeLimits, memory: MemoryBudget) -> Self {
        Self {
            clients: Mutex::default(),
            timeout,
            limits,
            memory,
            outgoing: Mutex::default(),
            header_case: HeaderCase::of(Field::header_names()).await,
        }
    }

    pub async fn to_node(&self, node: &Node, mut parcel: OutboundMessage<'_>) -> Attempt {
        let who = format!("The node {}", node.name);
        match &node.target {
            Some(Target::Http(endpoint)) if node.kind == NodeKind::PeopleSoft => {
                let password = node
                    .password
                    .as_ref()
                    .map_or("", |password| password.reveal());
                parcel.ib_info.set_if_absent(
                    Field::Password,
                    password,
                    crate::model::FieldSource::Wrapper,
                );
                self.to_peoplesoft(&who, endpoint, &parcel).await
            }
            Some(Target::Http(endpoint)) => self.to_endpoint(&who, endpoint, &parcel).await,
            Some(Target::Folder(path)) => folder::deliver(&who, path, &parcel).await,
            None => Err(DeliveryError::Permanent(Refusal::new(
                Reason::TargetError,
                format!("{who} has no url or folder. Give it one in the config."),
            ))),
        }
    }

    pub fn client(&self, tls: &ClientTls, uses_tls: bool) -> Result<Client, String> {
        let key = (tls.clone(), uses_tls);
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let trust = Trust::usual(tls.ca.as_deref(), uses_tls);
        let client = Client::new(client_config(trust, tls.identity.as_ref())?, self.timeout);
        Ok(self.clients.lock().entry(key).or_insert(client).clone())
    }
}
