//! Resolve, authenticate, route and authorise. Nothing here reads the body, or does any I/O.
//!
//! When several things are wrong, the sender is told the first in the order of [`Reason`]. What a
//! check needs is not always found in that order: whether a user must sign in depends on the
//! route. So the routing and the route are found early, and their errors are held back.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use compact_str::CompactString;
use jiff::civil::Date;

use super::authenticate::{authenticate, known_node, sign_in};
use crate::body::Expect;
use crate::catalog::{BuiltIn, Catalog, MessageOrigin, Route, RouteRequest, RoutingQuery, today};
use crate::connector::{Connector, Request};
use crate::model::{
    ANONYMOUS, Destination, Field, FieldSource, IbInfo, Mode, Pairs, Reason, Refusal, Routing,
};

/// A request, and the routing that it asks for. Nothing has been refused yet.
pub struct Resolution<'a> {
    catalog: &'a Catalog,
    request: &'a Request,
    routing: Result<Arc<Routing>, Refusal>,
    today: Date,
}

/// A request that may go on.
pub enum Admission {
    Ping,
    Message(Arc<Admitted>),
}

/// A message whose sender is known, and which has its route.
pub struct Admitted {
    pub sender: CompactString,
    /// The user who signed in.
    pub user: Option<String>,
    pub route: Route,
    /// Of a REST operation's URI template.
    pub variables: Pairs,
}

pub fn resolve<'a>(catalog: &'a Catalog, request: &'a Request) -> Resolution<'a> {
    let today = today();
    let method = request.rest.as_ref().map(|call| &call.method);
    let routing = match RoutingQuery::of(&request.ib_info, today) {
        Some(query) => catalog.resolve(RoutingQuery { method, ..query }),
        None => Err(missing_operation(request)),
    };

    Resolution {
        catalog,
        request,
        routing,
        today,
    }
}

impl Resolution<'_> {
    pub fn routing(&self) -> Option<&Arc<Routing>> {
        self.routing.as_ref().ok()
    }

    /// `certificate` is the one that the client presented. `is_stubbed` says that the routing's
    /// operation has a stub.
    pub fn admit(
        &self,
        certificate: Option<&[u8]>,
        is_stubbed: bool,
    ) -> Result<Admission, Refusal> {
        let admission = self.check(certificate, is_stubbed);

        // A broken SOAP envelope comes first, unless it turns out to be only a hub's text.
        let expect = match &admission {
            Ok(Admission::Message(admitted)) => admitted.route.expect,
            _ => Expect::Xml,
        };
        self.request.segments_for(expect)?;
        admission
    }

    fn check(&self, certificate: Option<&[u8]>, is_stubbed: bool) -> Result<Admission, Refusal> {
        let Self {
            catalog, request, ..
        } = *self;
        let ib_info = &request.ib_info;
        let is_ping = ib_info.mode() == Some(Mode::Ping);

        let sender = self.sender()?;
        if ib_info.get(Field::Operation).is_none() && !is_ping {
            return Err(missing_operation(request));
        }
        let node = match catalog.node(sender) {
            None if sender == ANONYMOUS && self.is_open() => None,
            _ => Some(known_node(catalog, sender)?),
        };

        let routed = self.route(sender, is_stubbed);
        let user = if self.checks_user(routed.as_ref().ok()) {
            sign_in(catalog, ib_info, sender)?
        } else {
            // With no users to check it against, a built-in service takes a caller at its word.
            let is_trusted = catalog.definitions().users.is_empty() && self.built_in().is_some();
            ib_info.get(Field::User).filter(|_| is_trusted)
        };
        if let Some(node) = node {
            authenticate(node, ib_info, certificate)?;
        }
        catalog
            .chosen_node(ib_info)
            .map_err(|refusal| blame_the_path(refusal, ib_info))?;
        if is_ping {
            return Ok(Admission::Ping);
        }

        let admitted = Admitted {
            user: user.map(Into::into),
            ..routed?
        };
        admitted.authorise()?;
        Ok(Admission::Message(admitted.into()))
    }

    /// Whether it needs no ANONYMOUS node. Where some services are open, a caller who misnames one
    /// is told that, and not to add a node.
    fn is_open(&self) -> bool {
        if self.routing.is_ok() {
            return self.built_in() == Some(BuiltIn::Open);
        }
        let mut operations = self.catalog.definitions().operations.values();
        self.request.is_service_call() && operations.any(|it| it.built_in == Some(BuiltIn::Open))
    }

    fn built_in(&self) -> Option<BuiltIn> {
        self.catalog.operation(&self.routing()?.operation)?.built_in
    }

    /// A request that names no node comes from ANONYMOUS, if the catalog means to take it so.
    fn sender(&self) -> Result<&str, Refusal> {
        if let Some(name) = self.request.ib_info.get(Field::Node) {
            return Ok(name);
        }

        let is_service_call = self.request.is_service_call();
        let hint = match self.catalog.node(ANONYMOUS) {
            None if self.is_open() => return Ok(ANONYMOUS),
            Some(_) if is_service_call || self.routing.is_ok() => return Ok(ANONYMOUS),
            Some(_) => {
                Some("It would have come from ANONYMOUS, but that node has no such transaction.")
            }
            None if is_service_call => Some(
                "SOAP and REST clients seldom name one: add a [[node]] named ANONYMOUS for them.",
            ),
            None => None,
        };

        let explanation = "The request names no requesting node. Give it as From, in a header or \
                           the query, or as From/RequestingNode in the IBRequest.";
        Err(Refusal::new(Reason::MissingNode, explanation).with_hint(hint.map(String::from)))
    }

    /// The message as it will be admitted, with no user yet.
    fn route(&self, sender: &str, is_stubbed: bool) -> Result<Admitted, Refusal> {
        let Self {
            catalog,
            request,
            today,
            ..
        } = *self;
        let origin = match request.connector {
            Connector::Rest => MessageOrigin::RestSender,
            _ => MessageOrigin::Sender,
        };
        let route = catalog.route(RouteRequest {
            inbound: self.routing.clone()?,
            sender,
            ib_info: &request.ib_info,
            origin,
            is_stubbed,
            today,
        })?;

        let variables = match &request.rest {
            Some(call) => {
                catalog.rest_variables(&route.inbound, &call.method, &call.path, &call.query)?
            }
            None => Pairs::new(),
        };
        Ok(Admitted {
            sender: sender.into(),
            user: None,
            route,
            variables,
        })
    }

    /// A SOAP or REST caller's user is checked if the catalog has users. Anybody else's is noticed
    /// only if the operation asks for one.
    fn checks_user(&self, routed: Option<&Admitted>) -> bool {
        if routed.is_some_and(|admitted| admitted.allowed_users().is_some()) {
            return true;
        }

        let expect = routed.map_or(Expect::Xml, |admitted| admitted.route.expect);
        let is_service_call =
            self.request.connector == Connector::Rest || self.request.soap_for(expect).is_some();
        is_service_call && !self.catalog.definitions().users.is_empty()
    }
}

impl Admitted {
    /// Whether somebody on its route will read more of the request than its body.
    pub fn needs_context(&self) -> bool {
        self.route.has_rules() || self.has_context_for_destination()
    }

    /// Whether it is one of its destinations that will, whatever its routings' rules read.
    pub(super) fn has_context_for_destination(&self) -> bool {
        let is_handler = |destination: &_| {
            matches!(
                destination,
                &Destination::Handler(_) | &Destination::Stub | &Destination::Application
            )
        };
        !self.variables.is_empty() || self.route.destinations().any(is_handler)
    }

    fn allowed_users(&self) -> Option<&Vec<String>> {
        self.route.operation.as_ref()?.users.as_ref()
    }

    fn authorise(&self) -> Result<(), Refusal> {
        let Some(allowed) = self.allowed_users() else {
            return Ok(());
        };

        let operation = &self.route.inbound.operation;
        let explanation = match &self.user {
            Some(user) if allowed.contains(user) => return Ok(()),
            Some(user) => format!(
                "The user {user} has no permission for {operation}. Add it to the operation's \
                 users, or sign in as another."
            ),
            None => format!(
                "{operation} needs a user, and the request names none. Send a UsernameToken, or \
                 HTTP Basic credentials."
            ),
        };
        let user = self.user.as_deref().unwrap_or(ANONYMOUS);
        Err(Refusal::new(Reason::NotAuthorized, explanation).with_parameters([user, operation]))
    }
}

fn missing_operation(request: &Request) -> Refusal {
    let place = match request.connector {
        Connector::Rest => "in the path, as /PSIGW/RESTListeningConnector/NODE/OPERATION.v1/",
        _ if request.soap.is_some() => {
            "in the SOAPAction header, or in SOAP 1.2's action parameter; the body's root element \
             does not count"
        }
        Connector::PeopleSoft => "as ExternalOperationName in IBInfo",
        Connector::Ps81 => "as the publication's subject",
        Connector::Http | Connector::Soap => {
            "as OperationName, in a header or the query, or as ExternalOperationName in the \
             IBRequest"
        }
    };
    let explanation = format!("The request names no operation. Give it {place}.");
    Refusal::new(Reason::MissingOperation, explanation)
}

/// A sender whose wrong destination stands in the URL has no To header to correct.
fn blame_the_path(refusal: Refusal, ib_info: &IbInfo) -> Refusal {
    let Some(to) = ib_info.given(Field::To) else {
        return refusal;
    };
    if to.source != FieldSource::Path || ib_info.get(Field::FinalDestination).is_some() {
        return refusal;
    }

    refusal.with_explanation(format!(
        "The node in the path, {}, is not this gateway's. It is the node that is wrong, not the \
         operation: correct it, or leave it out.",
        to.value
    ))
}
