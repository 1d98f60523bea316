//! What a message would become, with nothing sent.

use http::Method;

use super::call::transform_answer;
use super::{Legs, Progress};
use crate::body::{self, Expect, Payload, Segment};
use crate::config::Config;
use crate::model::{Destination, MemoryBudget, Pairs, Refusal, RequestContext, Routing};
use crate::target::OutboundMessage;
use crate::transform::{Heading, RequestOverrides, Screening};

/// A header whose name holds one of these is shown as stars.
const SECRET_WORDS: [&str; 6] = ["auth", "cookie", "key", "password", "secret", "token"];

/// The requests of one message for one destination, as far as they could be made.
#[derive(Default)]
pub struct Preview {
    pub requests: Vec<PreviewedRequest>,
    /// There are more requests than were asked for.
    pub is_cut: bool,
    /// What was filtered out, and by what.
    pub filtered: Option<String>,
    /// What stopped it after `requests`.
    pub error: Option<Refusal>,
}

/// One request, or one file.
pub struct PreviewedRequest {
    overrides: RequestOverrides,
    pub body: Payload,
}

/// A made-up message, for a preview with no server.
pub struct Sample<'a> {
    pub routing: &'a Routing,
    pub sender: &'a str,
    pub body: Segment,
    /// It is the answer to a call, for `response_transform`.
    pub is_response: bool,
}

impl Preview {
    /// Runs the steps, commands included. With no `legs` the message goes as it is.
    pub async fn of(
        legs: Option<Legs<'_>>,
        message: &OutboundMessage,
        memory: &MemoryBudget,
        max_requests: usize,
    ) -> Self {
        let mut preview = Self::default();
        match legs {
            Some(legs) => {
                let filled = preview.fill(legs, message, memory, max_requests).await;
                preview.error = filled.err();
            }
            None => preview.add(message),
        }
        preview
    }

    /// What the sample's routing alone makes of it, be it inbound or outbound. With no request,
    /// only the conditions on the body are judged.
    pub async fn of_sample(config: &Config, sample: Sample<'_>) -> Result<Self, Refusal> {
        let routing = sample.routing;
        let memory = MemoryBudget::unlimited();
        let limits = config.settings.limits.for_bodies();
        let mut reservation = memory.reservation();
        let body = body::decode(
            &sample.body,
            Expect::AnyText,
            limits,
            &mut reservation,
            |_| Ok(()),
        )?;

        if sample.is_response {
            let heading = Heading::new(sample.sender, routing, RequestContext::default());
            let body = transform_answer(config, &memory, routing, heading, body).await?;
            let overrides = RequestOverrides::default();
            return Ok(Self {
                requests: vec![PreviewedRequest { overrides, body }],
                ..Self::default()
            });
        }

        let mut screening = Screening {
            is_deferred: true,
            ..Screening::default()
        };
        let destination = if routing.kind.is_inbound() {
            screening.inbound = Some(routing.node.clone());
            Destination::Stub
        } else {
            Destination::Node(routing.node.clone())
        };

        let message = OutboundMessage {
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            ..OutboundMessage::new(sample.sender, routing.kind.mode(), body)
        };
        let legs = Legs::find(
            config,
            &destination,
            routing.name(),
            message.mode,
            &screening,
        )?;
        Ok(Self::of(legs, &message, &memory, usize::MAX).await)
    }

    async fn fill(
        &mut self,
        legs: Legs<'_>,
        message: &OutboundMessage,
        memory: &MemoryBudget,
        max_requests: usize,
    ) -> Result<(), Refusal> {
        let mut outbox = legs.open(message, memory, Progress::default()).await?;
        let mut kept = memory.reservation();
        while let Some(prepared) = outbox.next().await? {
            if self.requests.len() >= max_requests {
                self.is_cut = true;
                return Ok(());
            }
            let bodies = prepared.message.segments.iter();
            kept.grow(bodies.map(|(_, body)| body.footprint()).sum())?;
            self.add(&prepared.message);
        }

        self.filtered = outbox.filtered();
        Ok(())
    }

    fn add(&mut self, message: &OutboundMessage) {
        for (index, (_, body)) in message.segments.iter().enumerate() {
            let overrides = message.overrides.get(index).cloned().unwrap_or_default();
            let body = if overrides.sends_body() {
                body.clone()
            } else {
                Payload::empty()
            };
            self.requests.push(PreviewedRequest { overrides, body });
        }
    }
}

impl PreviewedRequest {
    /// The method and the path, or the file's name, if the routing sets any. The node's own URL
    /// is left out, since its query may hold a key.
    pub fn address(&self) -> Option<String> {
        let overrides = &self.overrides;
        let method = overrides.method.as_ref().map(Method::as_str);
        match &overrides.path {
            Some(path) => Some(format!("{} {path}", method.unwrap_or("POST"))),
            None => overrides.file_name.as_deref().or(method).map(Into::into),
        }
    }

    /// Those that the routing adds.
    pub fn headers(&self) -> Pairs {
        let mut shown = Pairs::new();
        for (name, value) in &self.overrides.headers {
            let value = if SECRET_WORDS.iter().any(|word| name.as_str().contains(word)) {
                "***".into()
            } else {
                String::from_utf8_lossy(value.as_bytes())
            };
            shown.push((name.to_string(), value.into()));
        }
        shown
    }
}
