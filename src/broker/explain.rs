//! What would become of a request, with no server and no side effect.

use std::sync::Arc;

use serde::Serialize;

use super::decode::Decoder;
use super::{Admission, Admitted, resolve};
use crate::catalog::{Candidate, RoutingQuery, today};
use crate::config::Config;
use crate::connector::Request;
use crate::model::{ANONYMOUS, Field, IbInfo, MemoryBudget, Reason, Refusal, Routing};

/// What psigw makes of a request.
#[derive(Serialize)]
pub struct Explanation {
    /// With stars for passwords.
    #[serde(rename = "credentials")]
    pub ib_info: IbInfo,
    /// The one that matches, even if the request is refused for another reason.
    pub transaction: Option<Routing>,
    pub targets: Vec<String>,
    /// Every inbound routing of that name.
    pub candidates: Vec<Candidate>,
    pub reason: Option<Reason>,
    pub explanation: Option<String>,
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

    let mut targets = Vec::new();
    let refusal =
        match opened.and_then(|()| resolution.admit(certificate.map(Vec::as_slice), is_stubbed)) {
            Err(refusal) => Some(refusal),
            Ok(Admission::Ping) => None,
            Ok(Admission::Message(admitted)) => {
                targets.extend(admitted.route.nodes().map(String::from));
                check_body(config, request, admitted).err()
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
        targets,
        candidates: candidates.unwrap_or_default(),
        reason: refusal.as_ref().map(|refusal| refusal.reason),
        explanation: refusal.as_ref().map(Refusal::full_explanation),
    }
}

/// A question with no body is about the routing alone.
fn check_body(config: &Config, request: &Request, admitted: Arc<Admitted>) -> Result<(), Refusal> {
    let mut segments = request.segments_for(admitted.route.expect)?.to_vec();
    segments.retain(|segment| !segment.bytes.is_empty());

    let decoder = Decoder::new(admitted, MemoryBudget::unlimited().reservation());
    decoder.run(config, &segments).map(drop)
}
