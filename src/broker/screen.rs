//! A message meets its routings' rules as it arrives: the inbound condition, the inbound
//! transform, and then the condition of each outbound routing.

use std::sync::Arc;

use super::decode::{Decoded, Inspector};
use super::{Admitted, Broker, ConfigSnapshot};
use crate::body::{Expect, Warning, xml};
use crate::catalog::{Hop, Route};
use crate::config::Config;
use crate::cpu_pool;
use crate::model::{
    Destination, MemoryBudget, Mode, Reason, Refusal, RequestContext, Routing, clip, printable,
};
use crate::stub::Call;
use crate::transform::{Heading, Job, Outcome, Rules, Screening, TurnedAway};

const MAX_CAUSE_CHARS: usize = 600;

/// The segments of a message, or why a routing does not take it.
pub(super) type Verdict = Result<Vec<Call>, String>;

/// One message on its way through the rules.
struct Screener<'a> {
    config: &'a Config,
    route: &'a Route,
    job: Job,
    screening: Screening,
    warnings: Vec<Warning>,
}

/// What is left of a message and its route.
struct Screened {
    route: Route,
    /// As the destinations get them. There are none if it goes nowhere, or its transform failed.
    bodies: Vec<Call>,
    screening: Screening,
    warnings: Vec<Warning>,
}

impl Broker {
    /// `decoded` has been read as any text. What it must be follows from who takes it in the end.
    /// `is_partial` says that more segments will come in other requests.
    pub(super) async fn screen(
        &self,
        snapshot: &Arc<ConfigSnapshot>,
        mut decoded: Decoded,
        mut inspector: Inspector,
        context: RequestContext,
        is_partial: bool,
    ) -> Result<Decoded, Refusal> {
        let config = &snapshot.config;
        let admitted = decoded.admitted.clone();
        let screener = Screener::new(config, &admitted, context, &self.memory);
        let originals = screener.job.open_all(decoded.segments.clone())?;
        let is_transformed = screener.is_transformed();
        let screened = screener.run(originals, is_partial).await?;

        decoded.admitted = Arc::new(Admitted {
            route: screened.route,
            sender: admitted.sender.clone(),
            user: admitted.user.clone(),
            variables: admitted.variables.clone(),
        });
        decoded.screening = screened.screening;
        decoded.warnings.extend(screened.warnings);

        let snapshot = snapshot.clone();
        let memory = self.memory.clone();
        let bodies = screened.bodies;
        let size = bodies.iter().map(Call::body_size).sum();
        cpu_pool::run_if_large(size, move || {
            let route = &decoded.admitted.route;
            for body in &bodies {
                let inspected = inspector.read(&snapshot.config, route, body.text(), &memory);
                inspected.map_err(|refusal| blame_transform(refusal, is_transformed))?;
            }
            if is_transformed && route.mode() == Mode::Sync {
                decoded.transformed = bodies;
            }
            Ok(inspector.finish(decoded))
        })
        .await
    }
}

impl<'a> Screener<'a> {
    fn new(
        config: &'a Config,
        admitted: &'a Admitted,
        context: RequestContext,
        memory: &MemoryBudget,
    ) -> Self {
        let route = &admitted.route;
        let heading = Heading::new(&admitted.sender, &route.inbound, context);
        Self {
            config,
            route,
            job: config.rules.job(heading, memory),
            screening: Screening::default(),
            warnings: Vec::new(),
        }
    }

    async fn run(mut self, originals: Vec<Call>, is_partial: bool) -> Result<Screened, Refusal> {
        self.screening.is_deferred = is_partial;

        let bodies = match self.pass_inbound(&originals).await? {
            Ok(bodies) => bodies,
            Err(cause) => {
                self.turn_away(&self.route.inbound, &cause);
                return self.finish(Vec::new(), Vec::new());
            }
        };

        let mut hops = Vec::new();
        for hop in &self.route.hops {
            match self.objection(hop, &bodies).await? {
                Some(cause) => self.turn_away(&hop.routing, &cause),
                None => hops.push(hop.clone()),
            }
        }
        if !self.is_transformed() && hops.iter().any(|hop| self.needs_xml(hop)) {
            self.require_xml(&originals).await?;
        }
        self.finish(hops, bodies)
    }

    /// An asynchronous message whose transform fails is kept all the same. Its deliveries try
    /// again, and end in Error, from where they can be resubmitted.
    async fn pass_inbound(&mut self, originals: &[Call]) -> Result<Verdict, Refusal> {
        let inbound = &self.route.inbound;
        let Some(rules) = self.config.rules.of(inbound) else {
            return Ok(Ok(originals.to_vec()));
        };
        if let Some(cause) = self.objection_of(rules, originals).await? {
            return Ok(Err(cause));
        }

        if self.screening.is_deferred || self.is_transformed() {
            self.screening.inbound = Some(inbound.node.clone());
        }
        if self.is_transformed() && !rules.converts_text() && self.route.expect == Expect::Xml {
            self.require_xml(originals).await?;
        }

        match transform_segments(rules, &self.job, originals.to_vec()).await {
            Ok(Err(_)) if self.screening.is_deferred => Ok(Ok(Vec::new())),
            Err(failure) if self.route.mode() == Mode::Async && failure.reason != Reason::Busy => {
                self.screening.is_deferred = true;
                self.warnings.push(Warning {
                    rule: "transform-failed",
                    explanation: failure.explanation,
                });
                Ok(Ok(Vec::new()))
            }
            verdict => verdict,
        }
    }

    async fn objection(&self, hop: &Hop, bodies: &[Call]) -> Result<Option<String>, Refusal> {
        match self.outbound_rules(hop) {
            Some(rules) => self.objection_of(rules, bodies).await,
            None => Ok(None),
        }
    }

    async fn objection_of(
        &self,
        rules: &Rules,
        bodies: &[Call],
    ) -> Result<Option<String>, Refusal> {
        let Some(filter) = &rules.filter else {
            return Ok(None);
        };

        let objection = filter.objection_to_request(&self.job)?;
        if objection.is_some() || self.screening.is_deferred {
            return Ok(objection);
        }
        filter.objection_to_body(bodies).await
    }

    fn outbound_rules(&self, hop: &Hop) -> Option<&'a Arc<Rules>> {
        hop.destination.node()?;
        self.config.rules.of(&hop.routing)
    }

    fn is_transformed(&self) -> bool {
        let rules = self.config.rules.of(&self.route.inbound);
        rules.is_some_and(|rules| !rules.steps.is_empty())
    }

    fn needs_xml(&self, hop: &Hop) -> bool {
        let rules = self.outbound_rules(hop);
        self.route.expect == Expect::Xml
            && self.config.catalog.is_peoplesoft(&hop.destination)
            && !rules.is_some_and(|rules| rules.converts_text())
    }

    async fn require_xml(&self, bodies: &[Call]) -> Result<(), Refusal> {
        let max_depth = self.config.settings.limits.xml_depth;
        for body in bodies {
            let body = body.clone();
            let size = body.body_size();
            let check = move || match body.text() {
                text if text.trim_ascii_start().is_empty() => Ok(()),
                text => xml::check(text, max_depth).map_err(|error| error.in_body(text)),
            };
            cpu_pool::run_if_large(size, check).await?;
        }
        Ok(())
    }

    fn turn_away(&mut self, routing: &Routing, cause: &str) {
        self.screening.turned_away.push(TurnedAway {
            node: (!routing.kind.is_inbound()).then(|| routing.node.clone()),
            explanation: filtered_out(routing, cause),
        });
    }

    fn finish(self, mut hops: Vec<Hop>, mut bodies: Vec<Call>) -> Result<Screened, Refusal> {
        if hops.is_empty() {
            if self.route.mode() == Mode::Sync {
                let causes = self.screening.turned_away.into_iter();
                let causes: Vec<_> = causes.map(|it| it.explanation).collect();
                return Err(filtered_call(causes.join(" ")));
            }
            bodies.clear();
            hops.push(self.route.local_hop(Destination::Discard));
        }

        // A discard is done at once, and would hide that the transform failed.
        let has_failed = !self.warnings.is_empty();
        if has_failed && self.screening.turned_away.is_empty() {
            let discards = hops.iter_mut();
            for hop in discards.filter(|hop| hop.destination == Destination::Discard) {
                hop.destination = Destination::Stub;
            }
        }

        Ok(Screened {
            route: self.route.with_hops(hops)?,
            bodies,
            screening: self.screening,
            warnings: self.warnings,
        })
    }
}

/// Each segment is transformed by itself. The message is filtered out only if all of them are.
pub(super) async fn transform_segments(
    rules: &Rules,
    job: &Job,
    segments: Vec<Call>,
) -> Result<Verdict, Refusal> {
    let mut kept = Vec::new();
    let mut first_cause = None;
    for (number, segment) in (1..).zip(segments) {
        match rules.steps.run(job, segment, number).await? {
            Outcome::Kept(body) => kept.push(body),
            Outcome::Empty(cause) | Outcome::Filtered(cause) => {
                first_cause.get_or_insert(cause);
            }
        }
    }

    Ok(match first_cause {
        Some(cause) if kept.is_empty() => Err(cause),
        _ => Ok(kept),
    })
}

/// The sentence that says by what a message was filtered out.
pub(super) fn filtered_out(routing: &Routing, cause: &str) -> String {
    let direction = if routing.kind.is_inbound() {
        "from"
    } else {
        "to"
    };
    let node = &routing.node;
    let cause = clip(cause, MAX_CAUSE_CHARS);
    let cause = printable(&cause);
    format!("The routing of {routing} {direction} {node} filtered it out: {cause}.")
}

/// The causes name routings, and so are not for strangers.
pub(super) fn filtered_call(causes: String) -> Refusal {
    let explanation = "The call was filtered out, so there is no answer to it.";
    Refusal::new(Reason::HandlerError, explanation).with_hint(causes)
}

fn blame_transform(refusal: Refusal, is_transformed: bool) -> Refusal {
    if !is_transformed || refusal.reason != Reason::InvalidBody {
        return refusal;
    }
    refusal.with_hint("That is the body as the inbound routing's transform left it.".to_owned())
}
