//! The requests that a message becomes for one destination. Deliveries, calls and previews all
//! take them from an [`Outbox`], so that a preview shows what would be sent.

use std::collections::VecDeque;
use std::sync::Arc;

use super::screen::{Verdict, filtered_out, transform_segments};
use super::validate::validate;
use crate::body::Payload;
use crate::config::Config;
use crate::cpu_pool;
use crate::model::{Destination, MemoryBudget, Mode, OperationName, Refusal, Routing, RoutingType};
use crate::stub::Call;
use crate::target::OutboundMessage;
use crate::transform::{Heading, Job, Outcome, Pieces, Rules, Screening};

/// The rules that lie between a stored or received message and one destination.
pub struct Legs<'a> {
    config: &'a Config,
    inbound: Option<Leg<'a>>,
    outbound: Option<Leg<'a>>,
    /// The conditions on the body were not judged when it came.
    is_deferred: bool,
    needs_utf8: bool,
}

/// One routing with its rules.
#[derive(Clone, Copy)]
struct Leg<'a> {
    routing: &'a Routing,
    rules: &'a Arc<Rules>,
}

/// A message's requests. The pieces of a split are made one at a time, in order.
pub struct Outbox<'a> {
    legs: Legs<'a>,
    job: Job,
    original: &'a OutboundMessage,
    /// What all the requests share: the original without its segments.
    blank: OutboundMessage,
    /// The segments that are still to be sent or split.
    segments: VecDeque<Call>,
    /// Of the segment that is being split, with the index of the next.
    pieces: Option<(Pieces, usize)>,
    progress: Progress,
    /// The pieces that an earlier try has dealt with.
    to_skip: u32,
    /// It holds the memory of the segments.
    _inbound_result: Vec<Call>,
}

/// How far an [`Outbox`] has come.
#[derive(Clone, Default)]
pub struct Progress {
    /// The pieces that were handed out or filtered out.
    pub pieces: u32,
    filtered_pieces: u32,
    /// By what the message, or the first of those pieces, was filtered out.
    filtered_by: Option<String>,
}

/// A message that is ready for its target.
pub struct Prepared {
    pub message: OutboundMessage,
    /// They hold the memory of its segments.
    _bodies: Vec<Call>,
}

impl<'a> Legs<'a> {
    /// `None` if the message goes as it is. A call has passed its inbound leg already, and has an
    /// empty `screening`.
    pub fn find(
        config: &'a Config,
        destination: &Destination,
        name: OperationName,
        mode: Mode,
        screening: &Screening,
    ) -> Result<Option<Self>, Refusal> {
        let is_reply = matches!(destination, Destination::Reply(_));
        if is_reply || (config.rules.is_empty() && screening.inbound.is_none()) {
            return Ok(None);
        }

        let catalog = &config.catalog;
        let kind = RoutingType::outbound_for(mode);
        let leg = |routing: &'a Routing| {
            let rules = config.rules.of(routing)?;
            let is_judged = screening.is_deferred && rules.filter.is_some();
            (is_judged || rules.changes_requests()).then_some(Leg { routing, rules })
        };
        let inbound = match &screening.inbound {
            Some(node) => leg(catalog.routing_from(node, name, kind.inbound())?),
            None => None,
        };
        let outbound = match destination {
            Destination::Node(node) => leg(catalog.routing_to(node, name, kind)?),
            _ => None,
        };

        Ok((inbound.is_some() || outbound.is_some()).then(|| Self {
            config,
            inbound,
            outbound,
            is_deferred: screening.is_deferred,
            needs_utf8: catalog.is_peoplesoft(destination),
        }))
    }

    /// Runs the inbound leg and any deferred condition. `earlier` is how far another try came
    /// with the same bodies and the same config.
    pub async fn open(
        self,
        message: &'a OutboundMessage,
        memory: &MemoryBudget,
        earlier: Progress,
    ) -> Result<Outbox<'a>, Refusal> {
        let heading = Heading {
            sender: message.sender.clone(),
            operation: message.operation.clone(),
            version: message.version.clone(),
            context: message.context.clone(),
        };
        let job = self.config.rules.job(heading, memory);
        let mut bodies: Vec<_> = message.segments.iter().map(|(_, it)| it.clone()).collect();
        let mut filtered_by = earlier.filtered_by;

        let mut inbound_result = Vec::new();
        if let Some(leg) = self.inbound {
            let originals = job.open_all(bodies)?;
            match self.pass_inbound(leg, &job, originals, memory).await? {
                Ok(result) => inbound_result = result,
                Err(cause) => filtered_by = Some(filtered_out(leg.routing, &cause)),
            }
            bodies = inbound_result.iter().map(|it| it.body().clone()).collect();
        }

        let job = match message.mode {
            Mode::Async => job.without_request(),
            Mode::Sync | Mode::Ping => job,
        };
        let mut segments = job.open_all(bodies)?;
        if let Some(leg) = self.outbound
            && let Some(cause) = self.deferred_objection(leg, &segments).await?
        {
            filtered_by = Some(filtered_out(leg.routing, &cause));
            segments.clear();
        }

        Ok(Outbox {
            legs: self,
            job,
            original: message,
            blank: OutboundMessage {
                segments: Vec::new(),
                ..message.clone()
            },
            segments: segments.into(),
            pieces: None,
            to_skip: earlier.pieces,
            _inbound_result: inbound_result,
            progress: Progress {
                pieces: 0,
                filtered_pieces: earlier.filtered_pieces,
                filtered_by,
            },
        })
    }

    async fn pass_inbound(
        &self,
        leg: Leg<'_>,
        job: &Job,
        originals: Vec<Call>,
        memory: &MemoryBudget,
    ) -> Result<Verdict, Refusal> {
        let verdict = match self.deferred_objection(leg, &originals).await? {
            Some(cause) => Err(cause),
            None => transform_segments(leg.rules, job, originals).await?,
        };

        // What a transform failed to give when the message came has not been checked yet.
        if self.is_deferred && !leg.rules.steps.is_empty() {
            for body in verdict.iter().flatten() {
                self.validate(leg.routing, body.clone(), memory).await?;
            }
        }
        Ok(verdict)
    }

    async fn deferred_objection(
        &self,
        leg: Leg<'_>,
        segments: &[Call],
    ) -> Result<Option<String>, Refusal> {
        match &leg.rules.filter {
            Some(filter) if self.is_deferred => filter.objection_to_body(segments).await,
            _ => Ok(None),
        }
    }

    async fn validate(
        &self,
        routing: &Routing,
        body: Call,
        memory: &MemoryBudget,
    ) -> Result<(), Refusal> {
        let Some(operation) = self.config.catalog.operation(&routing.operation).cloned() else {
            return Ok(());
        };

        let routing = routing.clone();
        let max_depth = self.config.settings.limits.xml_depth;
        let memory = memory.clone();
        cpu_pool::run_if_large(body.body_size(), move || {
            validate(&operation, routing.name(), body.text(), max_depth, &memory).map(drop)
        })
        .await
    }
}

impl Outbox<'_> {
    /// The next request, until there are no more.
    pub async fn next(&mut self) -> Result<Option<Prepared>, Refusal> {
        let outbound = self.legs.outbound;
        if outbound.is_none_or(|leg| leg.rules.split.is_none()) {
            let segments = self.segments.drain(..).collect();
            return self.prepare(segments, None).await;
        }

        while let Some(piece) = self.next_piece().await? {
            let number = self.progress.pieces;
            let prepared = self.prepare(vec![piece], Some(number)).await;
            match prepared.map_err(|refusal| about_piece(refusal, number))? {
                Some(prepared) => return Ok(Some(prepared)),
                None => self.progress.filtered_pieces += 1,
            }
        }
        Ok(None)
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// What was filtered out so far and by what, in whole sentences.
    pub fn filtered(&self) -> Option<String> {
        let progress = &self.progress;
        let cause = progress.filtered_by.clone()?;
        Some(match progress.filtered_pieces {
            0 => cause,
            count => format!(
                "Of its {} pieces, {count} {} not sent. {cause}",
                progress.pieces,
                if count == 1 { "was" } else { "were" }
            ),
        })
    }

    async fn next_piece(&mut self) -> Result<Option<Call>, Refusal> {
        let leg = self.legs.outbound.expect("only an outbound routing splits");
        let split = leg.rules.split.as_ref().expect("the caller has looked");

        loop {
            if let Some((pieces, index)) = &mut self.pieces
                && *index < pieces.count()
            {
                *index += 1;
                self.progress.pieces += 1;
                if self.progress.pieces > self.to_skip {
                    return pieces.get(*index - 1).map(Some);
                }
                continue;
            }

            self.pieces = None;
            let Some(segment) = self.segments.pop_front() else {
                break;
            };
            self.pieces = Some((split.pieces(&self.job, segment).await?, 0));
        }

        if self.progress.pieces == 0 {
            self.note_filtered(leg, &format!("its split {} matches nothing", split.source));
        }
        Ok(None)
    }

    /// One message of `segments`, without those that are filtered out. `None` if that is all.
    async fn prepare(
        &mut self,
        segments: Vec<Call>,
        piece: Option<u32>,
    ) -> Result<Option<Prepared>, Refusal> {
        let mut message = OutboundMessage {
            piece,
            ..self.blank.clone()
        };

        let mut bodies = Vec::new();
        for (place, segment) in (1..).zip(segments) {
            let number = piece.unwrap_or(place);
            let Some(mut body) = self.transform(&segment, number).await? else {
                continue;
            };
            if let Some(request) = self.legs.outbound.and_then(|it| it.rules.request.as_ref()) {
                message
                    .overrides
                    .push(request.render(segment, number).await?);
                body = request.label(&self.job, body).await?;
            }
            bodies.push(body);
        }
        if bodies.is_empty() {
            return Ok(None);
        }

        let mut payloads = Vec::new();
        for body in &bodies {
            payloads.push(self.payload(body).await);
        }
        self.set_segments(&mut message, payloads);
        Ok(Some(Prepared {
            message,
            _bodies: bodies,
        }))
    }

    async fn transform(&mut self, body: &Call, number: u32) -> Result<Option<Call>, Refusal> {
        let Some(leg) = self.legs.outbound else {
            return Ok(Some(body.clone()));
        };

        match leg.rules.steps.run(&self.job, body.clone(), number).await? {
            Outcome::Kept(result) => Ok(Some(result)),
            Outcome::Empty(cause) | Outcome::Filtered(cause) => {
                self.note_filtered(leg, &cause);
                Ok(None)
            }
        }
    }

    async fn payload(&self, body: &Call) -> Payload {
        let payload = body.body().clone();
        if !self.legs.needs_utf8 || payload.encoding() == encoding_rs::UTF_8 {
            return payload;
        }
        cpu_pool::run_if_large(payload.size(), move || payload.in_utf8()).await
    }

    /// A target would wait for ever for a segment that was filtered out, so the rest are counted
    /// anew. The gaps of a message that was released before it was whole stay.
    fn set_segments(&self, message: &mut OutboundMessage, payloads: Vec<Payload>) {
        let original = self.original;
        if message.piece.is_none() && payloads.len() == original.segments.len() {
            let numbers = original.segments.iter().map(|(number, _)| *number);
            message.segments = numbers.zip(payloads).collect();
            return;
        }

        let missing = match message.piece {
            Some(_) => 0,
            None => original.segment_count - original.segments.len() as u32,
        };
        message.segment_count = payloads.len() as u32 + missing;
        message.segments = (1..).zip(payloads).collect();
    }

    fn note_filtered(&mut self, leg: Leg, cause: &str) {
        let filtered_by = &mut self.progress.filtered_by;
        filtered_by.get_or_insert_with(|| filtered_out(leg.routing, cause));
    }
}

fn about_piece(refusal: Refusal, number: u32) -> Refusal {
    let explanation = format!("Piece {number}: {}", refusal.explanation);
    Refusal::new(refusal.reason, explanation)
}
