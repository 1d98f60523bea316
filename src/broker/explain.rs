//! What would become of a request, with no server and no side effect.

use std::sync::Arc;

use serde::Serialize;

use super::decode::{Decoder, Inspector};
use super::screen::filtered_out;
use super::{Admission, Admitted, resolve};
use crate::body::Payload;
use crate::catalog::{Candidate, RoutingQuery, today};
use crate::config::Config;
use crate::connector::Request;
use crate::model::{
    ANONYMOUS, Field, IbInfo, MemoryBudget, Reason, Refusal, RequestContext, Routing,
};
use crate::transform::Heading;

/// What psigw makes of a request.
#[derive(Serialize)]
pub struct Explanation {
    /// With stars for passwords.
    #[serde(rename = "credentials")]
    pub ib_info: IbInfo,
    /// The one that matches, even if the request is refused for another reason.
    pub transaction: Option<Routing>,
    pub targets: Vec<String>,
    /// A sentence for each routing whose conditions on the body turn it away.
    pub filtered: Vec<String>,
    /// Every inbound routing of that name.
    pub candidates: Vec<Candidate>,
    pub reason: Option<Reason>,
    pub explanation: Option<String>,
}

/// Where a request would go, and where not.
#[derive(Default)]
struct Destinations {
    targets: Vec<String>,
    filtered: Vec<String>,
}

/// `opened` is what [`Request::open`] gave. A node's client certificate is taken to be presented.
pub fn explain(config: &Config, request: &Request, opened: Result<(), Refusal>) -> Explanation {
    let catalog = &config.catalog;
    let sender = catalog.node(request.ib_info.get(Field::Node).unwrap_or(ANONYMOUS));
    let certificate = sender.and_then(|node| node.certificates.first());

    let resolution = resolve(catalog, request);
    let routing = resolution.routing();
    let is_stubbed = routing.is_some_and(|routing| {
        config
            .stubs
            .iter()
            .any(|stub| stub.spec.operation == routing.operation)
    });

    let mut destinations = Destinations::default();
    let refusal =
        match opened.and_then(|()| resolution.admit(certificate.map(Vec::as_slice), is_stubbed)) {
            Err(refusal) => Some(refusal),
            Ok(Admission::Ping) => None,
            Ok(Admission::Message(admitted)) => {
                destinations.targets = admitted.route.nodes().map(String::from).collect();
                check_body(config, request, admitted, &mut destinations).err()
            }
        };

    let method = request.rest.as_ref().map(|call| &call.method);
    let candidates = RoutingQuery::of(&request.ib_info, today())
        .map(|query| catalog.candidates_of_name(RoutingQuery { method, ..query }));
    let mut ib_info = request.ib_info.clone();
    ib_info.hide_secrets();

    Explanation {
        ib_info,
        transaction: routing.map(|routing| Routing::clone(routing)),
        targets: destinations.targets,
        filtered: destinations.filtered,
        candidates: candidates.unwrap_or_default(),
        reason: refusal.as_ref().map(|refusal| refusal.reason),
        explanation: refusal.as_ref().map(Refusal::full_explanation),
    }
}

/// A question with no body is about the routing alone.
fn check_body(
    config: &Config,
    request: &Request,
    admitted: Arc<Admitted>,
    destinations: &mut Destinations,
) -> Result<(), Refusal> {
    let mut segments = request.segments_for(admitted.route.expect)?.to_vec();
    segments.retain(|segment| !segment.bytes.is_empty());
    let decode = |inspector| {
        let decoder = Decoder::new(admitted.clone(), MemoryBudget::unlimited().reservation());
        decoder.run(config, &segments, inspector)
    };

    if admitted.route.has_rules() {
        let bodies = decode(None)?.segments;
        if !goes_as_it_is(config, &admitted, bodies, destinations)? {
            return Ok(());
        }
    }
    decode(Some(Inspector::default())).map(drop)
}

/// Judges the conditions on the body. Steps may have side effects and are not run, so this also
/// says whether any destination gets the body as it was sent, which can then be checked.
fn goes_as_it_is(
    config: &Config,
    admitted: &Admitted,
    bodies: Vec<Payload>,
    destinations: &mut Destinations,
) -> Result<bool, Refusal> {
    let route = &admitted.route;
    let heading = Heading::new(&admitted.sender, &route.inbound, RequestContext::default());
    let job = config.rules.job(heading, &MemoryBudget::unlimited());
    let segments = job.open_all(bodies)?;

    let objection = |routing: &Routing| {
        let filter = config.rules.of(routing).and_then(|it| it.filter.as_ref());
        let cause = filter.map_or(Ok(None), |filter| filter.judge_body(&segments))?;
        Ok::<_, Refusal>(cause.map(|cause| filtered_out(routing, &cause)))
    };
    if let Some(explanation) = objection(&route.inbound)? {
        destinations.targets.clear();
        destinations.filtered.push(explanation);
        return Ok(false);
    }
    let inbound_rules = config.rules.of(&route.inbound);
    if inbound_rules.is_some_and(|rules| !rules.steps.is_empty()) {
        return Ok(false);
    }

    let mut is_unchanged = false;
    for hop in &route.hops {
        if let Some(explanation) = objection(&hop.routing)? {
            let node = &hop.routing.node;
            destinations.targets.retain(|target| target != node);
            destinations.filtered.push(explanation);
        } else {
            let rules = config.rules.of(&hop.routing);
            is_unchanged |= !rules.is_some_and(|rules| rules.converts_text());
        }
    }
    Ok(is_unchanged)
}
