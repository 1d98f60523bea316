//! What would become of a request, with no server and no side effect.

use serde::Serialize;

use super::admit;
use crate::body::{self, DecodeLimits};
use crate::catalog::{Candidate, Catalog, RoutingQuery, today};
use crate::connector::Request;
use crate::model::{ANONYMOUS, Field, IbInfo, MemoryBudget, Reason, Refusal, Routing};

#[derive(Serialize)]
pub struct Explanation {
    /// With stars for passwords.
    #[serde(rename = "credentials")]
    pub ib_info: IbInfo,
    /// The one that matches, even if the request is refused for another reason.
    pub transaction: Option<Routing>,
    pub targets: Vec<String>,
    /// Every inbound transaction of that name.
    pub candidates: Vec<Candidate>,
    pub reason: Option<Reason>,
    pub explanation: Option<String>,
}

/// `opened` is what [`Request::open`] gave. A node's client certificate is taken to be presented.
pub fn explain(
    catalog: &Catalog,
    limits: DecodeLimits,
    mut request: Request,
    opened: Result<(), Refusal>,
    has_stub: impl Fn(&str) -> bool,
) -> Explanation {
    let mut ib_info = request.ib_info.clone();
    ib_info.hide_secrets();
    let node = ib_info.get(Field::Node).unwrap_or(ANONYMOUS);
    let certificate = catalog
        .node(node)
        .and_then(|node| node.certificates.first());
    let mut targets = Vec::new();
    let verdict = opened
        .and_then(|()| {
            admit(
                catalog,
                &mut request,
                certificate.map(Vec::as_slice),
                has_stub,
            )
        })
        .and_then(|admitted| {
            let Some(admitted) = admitted else {
                return Ok(());
            };
            targets = admitted
                .targets
                .iter()
                .map(|row| row.node.clone())
                .collect();
            let memory = MemoryBudget::unlimited();
            let check =
                |text: &str| super::decode::validate(&admitted, text, limits.xml_depth, &memory);
            request
                .segments
                .iter()
                .filter(|segment| !segment.bytes.is_empty())
                .try_for_each(|segment| {
                    body::decode(
                        segment,
                        admitted.expect,
                        limits,
                        &mut memory.reservation(),
                        check,
                    )
                    .map(drop)
                })
        });
    let ask = RoutingQuery::of(&ib_info, today());
    Explanation {
        transaction: ask
            .and_then(|ask| catalog.resolve(ask).ok())
            .map(|row| (*row).clone()),
        targets,
        candidates: ask
            .map(|ask| catalog.candidates_of_name(ask))
            .unwrap_or_default(),
        reason: verdict.as_ref().err().map(|refusal| refusal.reason),
        explanation: verdict.err().map(|refusal| refusal.full_explanation()),
        ib_info,
    }
}
