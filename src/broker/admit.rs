//! Authenticate, resolve, route and authorise. Nothing here reads the body, or does any I/O.

use std::sync::Arc;

use super::authenticate::{authenticate, known_node, sign_in};
use crate::body::Expect;
use crate::catalog::{Catalog, Node, NodeKind, Operation, RoutingQuery, today};
use crate::connector::{Connector, Request, RestCall};
use crate::model::{
    ANONYMOUS, Field, FieldSource, IbInfo, Mode, Pairs, Reason, Refusal, Routing, list,
};

/// A request whose sender is known, and which has exactly one transaction.
#[derive(Clone)]
pub struct Admitted {
    pub node: Arc<Node>,
    pub transaction: Arc<Routing>,
    pub operation: Option<Arc<Operation>>,
    pub targets: Vec<Arc<Routing>>,
    /// The local node takes part. It does not when the sender named another destination.
    pub stops_here: bool,
    pub has_stub: bool,
    pub expect: Expect,
    pub user: Option<String>,
    /// Of a REST operation's URI template.
    pub variables: Pairs,
}

/// `None` for a ping. Refusals come in the order of [`Reason`].
pub fn admit(
    catalog: &Catalog,
    request: &mut Request,
    certificate: Option<&[u8]>,
    has_stub: impl Fn(&str) -> bool,
) -> Result<Option<Admitted>, Refusal> {
    let mut result = examine(catalog, request, certificate, has_stub);
    let operation = result
        .as_ref()
        .ok()
        .and_then(|admitted| admitted.as_ref()?.operation.as_ref());
    if let Some((call, rest)) = request
        .rest
        .as_mut()
        .zip(operation.and_then(|operation| operation.rest.as_ref()))
    {
        call.answer_as(rest);
    }
    // On HttpListeningConnector a SOAP envelope is opened only now, when it is known not to be a hub's text.
    if let Some(content) = request.soap.as_mut().and_then(|soap| soap.content.take()) {
        match (&result, content) {
            (Ok(Some(admitted)), _) if admitted.expect == Expect::AnyText => request.soap = None,
            (_, Ok(content)) => request.segments = vec![content],
            (_, Err(refusal)) => result = Err(refusal),
        }
    }
    result
}

fn examine(
    catalog: &Catalog,
    request: &Request,
    certificate: Option<&[u8]>,
    has_stub: impl Fn(&str) -> bool,
) -> Result<Option<Admitted>, Refusal> {
    let ib_info = &request.ib_info;
    let is_ping = ib_info.mode() == Some(Mode::Ping);
    let is_service = request.connector == Connector::Rest || request.soap.is_some();
    let named = ib_info.get(Field::Node);
    let sender = named.unwrap_or(ANONYMOUS);
    let today = today();
    let resolved = RoutingQuery::of(ib_info, today)
        .ok_or_else(|| missing_operation(request))
        .and_then(|ask| catalog.resolve(ask));
    if named.is_none() && !(catalog.node(ANONYMOUS).is_some() && (is_service || resolved.is_ok())) {
        return Err(missing_node(catalog, is_service));
    }
    if let Some(refusal) = resolved
        .as_ref()
        .err()
        .filter(|refusal| refusal.reason == Reason::MissingOperation && !is_ping)
    {
        return Err(refusal.clone());
    }
    let node = known_node(catalog, sender)?;

    let routed = resolved.and_then(|transaction| {
        Ok((
            catalog.route(&transaction, sender, ib_info, today)?,
            transaction,
        ))
    });
    let admitted = routed.and_then(|(targets, transaction)| {
        let operation = catalog.operation(&transaction.operation).cloned();
        let stops_here = catalog.chosen_destination(ib_info)?.is_none();
        let has_stub = stops_here && has_stub(&transaction.operation);
        let has_handler = has_stub
            || (stops_here
                && operation
                    .as_ref()
                    .is_some_and(|operation| !operation.handlers.is_empty()));
        let to_peoplesoft = targets.iter().any(|row| {
            catalog
                .node(&row.node)
                .is_some_and(|node| node.kind == NodeKind::PeopleSoft)
        });
        let expect = match (
            has_handler || targets.is_empty() || to_peoplesoft,
            request.connector,
        ) {
            (false, _) => Expect::AnyText,
            (true, Connector::Rest) => Expect::Utf8Text,
            (true, _) => Expect::Xml,
        };
        let variables = request
            .rest
            .as_ref()
            .map(|call| rest_variables(operation.as_deref(), &transaction, call))
            .transpose()?;
        let variables = variables.unwrap_or_default();
        Ok(Admitted {
            node: node.clone(),
            transaction,
            operation,
            targets,
            stops_here,
            has_stub,
            expect,
            user: None,
            variables,
        })
    });

    let allowed = admitted
        .as_ref()
        .ok()
        .and_then(|admitted| admitted.operation.as_ref()?.users.clone());
    let passes_as_text = request.connector == Connector::Http
        && admitted
            .as_ref()
            .is_ok_and(|admitted| admitted.expect == Expect::AnyText);
    // Elsewhere a user is only noticed if the operation asks for one.
    let checks_user = allowed.is_some()
        || (is_service && !passes_as_text && !catalog.definitions().users.is_empty());
    let user = if checks_user {
        sign_in(catalog, ib_info)?
    } else {
        None
    };
    authenticate(node, ib_info, certificate)?;
    catalog
        .chosen_destination(ib_info)
        .map_err(|refusal| in_path_words(refusal, ib_info))?;
    if is_ping {
        return Ok(None);
    }
    let admitted = admitted?;
    if allowed
        .is_some_and(|allowed| !user.is_some_and(|user| allowed.iter().any(|name| name == user)))
    {
        return Err(not_authorized(user, &admitted));
    }
    Ok(Some(Admitted {
        user: user.map(Into::into),
        ..admitted
    }))
}

fn missing_node(catalog: &Catalog, is_service: bool) -> Refusal {
    let hint = match catalog.node(ANONYMOUS) {
        Some(_) => "It would have come from ANONYMOUS, but that node has no such transaction.",
        None if is_service => {
            "SOAP and REST clients seldom name one: add a [[node]] named ANONYMOUS for them."
        }
        None => "",
    };
    Refusal::new(Reason::MissingNode, "The request names no requesting node. Give it as From, in a header or the query, or as From/RequestingNode in the IBRequest.")
        .with_hint(Some(hint.to_owned()).filter(|hint| !hint.is_empty()))
}

fn missing_operation(request: &Request) -> Refusal {
    let place = match request.connector {
        Connector::Rest => "in the path, as /PSIGW/RESTListeningConnector/NODE/OPERATION.v1/",
        _ if request.soap.is_some() => {
            "in the SOAPAction header, or in SOAP 1.2's action parameter; the body's root element does not count"
        }
        Connector::PeopleSoft => "as ExternalOperationName in IBInfo",
        Connector::Ps81 => "as the publication's subject",
        _ => {
            "as OperationName, in a header or the query, or as ExternalOperationName in the IBRequest"
        }
    };
    Refusal::new(
        Reason::MissingOperation,
        format!("The request names no operation. Give it {place}."),
    )
}

fn in_path_words(mut refusal: Refusal, ib_info: &IbInfo) -> Refusal {
    if let Some(node) = ib_info.given(Field::To).filter(|given| {
        given.source == FieldSource::Path && ib_info.get(Field::FinalDestination).is_none()
    }) {
        let explanation = format!(
            "The node in the path, {}, is not this gateway's. It is the node that is wrong, not the operation: correct it, or leave it out.",
            node.value
        );
        refusal.explanation = Refusal::new(refusal.reason, explanation).explanation;
    }
    refusal
}

fn not_authorized(user: Option<&str>, admitted: &Admitted) -> Refusal {
    let operation = &admitted.transaction.operation;
    let explanation = match user {
        Some(user) => format!(
            "The user {user} has no permission for {operation}. Add it to the operation's users, or sign in as another."
        ),
        None => format!(
            "{operation} needs a user, and the request names none. Send a UsernameToken, or HTTP Basic credentials."
        ),
    };
    Refusal::new(Reason::NotAuthorized, explanation)
        .with_parameters([user.unwrap_or(ANONYMOUS), operation])
}

fn rest_variables(
    operation: Option<&Operation>,
    row: &Routing,
    RestCall {
        method,
        path,
        query,
        ..
    }: &RestCall,
) -> Result<Pairs, Refusal> {
    let refuse = |problem: String, hint: String| {
        Refusal::new(
            Reason::NoTransaction,
            format!("{} {problem}.", row.versioned_name()),
        )
        .with_parameters([&row.versioned_name()])
        .with_hint(hint)
    };
    let rest = operation
        .and_then(|operation| operation.rest.as_ref())
        .ok_or_else(|| {
            refuse(
                "is not a REST operation, so this is the wrong connector".into(),
                "Post it to another, or give its [[operation]] a rest key.".into(),
            )
        })?;
    if *method != rest.method {
        return Err(refuse(
            format!("is not called with {method}"),
            format!("Use {}.", rest.method),
        ));
    }
    // Of equals the last is taken, and the templates with the most fixed text come first.
    let fits = rest
        .templates
        .iter()
        .rev()
        .filter_map(|template| Some((template.fixed_length(), template.fit(path, query)?)));
    fits.max_by_key(|(fixed, variables)| (*fixed, variables.len()))
        .map(|(_, variables)| variables)
        .ok_or_else(|| {
            refuse(
                format!("has no URI template that fits \"{path}\""),
                format!(
                    "It has: {}.",
                    list(rest.templates.iter().map(|template| template.text()))
                ),
            )
        })
}
