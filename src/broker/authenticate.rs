//! Who sends: the node, by password or certificate, and the user.

use std::sync::Arc;

use crate::catalog::{Catalog, Node};
use crate::model::{Field, FieldSource, IbInfo, Reason, Refusal, UserFault, did_you_mean};

const MAX_COMPARED_USERS: usize = 2000;

pub fn known_node<'c>(catalog: &'c Catalog, name: &str) -> Result<&'c Arc<Node>, Refusal> {
    let Some(node) = catalog.node(name) else {
        let hint = if name == catalog.local_node() {
            "That is this gateway's own name: From is the sender, and To the gateway.".into()
        } else {
            let near = catalog.nearest_node(name);
            near.unwrap_or_else(|| "Correct From, or add a [[node]] of that name.".into())
        };
        let explanation = format!("The requesting node {name} is not defined.");
        return Err(Refusal::new(Reason::UnknownNode, explanation).with_hint(hint));
    };

    if !node.active {
        let explanation =
            format!("The requesting node {name} is inactive. Set active = true on it.");
        return Err(Refusal::new(Reason::InactiveNode, explanation));
    }
    Ok(node)
}

/// The user, if the request names one. PeopleSoft's refusals name the `sender`.
pub(super) fn sign_in<'r>(
    catalog: &Catalog,
    ib_info: &'r IbInfo,
    sender: &str,
) -> Result<Option<&'r str>, Refusal> {
    let Some(user) = ib_info.get(Field::User) else {
        return Ok(None);
    };
    let Some(password) = catalog.definitions().users.get(user) else {
        return Err(unknown_user(catalog, user).with_parameters([sender]));
    };

    // Forms send UserName beside a plain Password.
    let given = ib_info
        .get(Field::UserPassword)
        .or(ib_info.get(Field::Password));
    if !password.matches(given.unwrap_or_default()) {
        let explanation = format!(
            "The password of the user {user} is wrong or missing. Send it as plain text, not as a \
             digest."
        );
        let refusal = Refusal::new(Reason::BadUser, explanation).with_parameters([sender]);
        return Err(match given {
            Some(_) => refusal,
            None => refusal.with_user_fault(UserFault::NoPassword),
        });
    }
    Ok(Some(user))
}

pub(super) fn authenticate(
    node: &Node,
    ib_info: &IbInfo,
    certificate: Option<&[u8]>,
) -> Result<(), Refusal> {
    let problem = certificate_problem(node, certificate).map(String::from);
    let Some(problem) = problem.or_else(|| password_problem(node, ib_info)) else {
        return Ok(());
    };

    let explanation = format!("The node {} {problem}.", node.name);
    Err(Refusal::new(Reason::BadPassword, explanation).with_parameters([&node.name]))
}

fn unknown_user(catalog: &Catalog, user: &str) -> Refusal {
    let hint = if catalog.node(user).is_some() {
        Some(format!(
            "{user} is a node, and a token or Basic header names a user."
        ))
    } else {
        let users = catalog.definitions().users.keys().map(String::as_str);
        did_you_mean(user, users.take(MAX_COMPARED_USERS))
    };

    let explanation =
        format!("The user {user} is not defined. Correct the name, or add a [[user]].");
    Refusal::unknown_user(explanation).with_hint(hint)
}

fn certificate_problem(node: &Node, presented: Option<&[u8]>) -> Option<&'static str> {
    match presented {
        _ if node.certificates.is_empty() => None,
        Some(presented) if node.certificates.iter().any(|known| known == presented) => None,
        Some(_) => Some(
            "presented a client certificate that is not its own. Present the one in its \
             certificate file",
        ),
        None => Some(
            "authenticates by client certificate, and presented none. Connect over TLS with it",
        ),
    }
}

fn password_problem(node: &Node, ib_info: &IbInfo) -> Option<String> {
    let password = node.password.as_ref()?;
    let Some(given) = ib_info.given(Field::Password) else {
        let problem = "has a password, and the request gives none. Send it as Password, in a \
                       header or the IBRequest";
        return Some(problem.into());
    };
    let mut accepted = node.old_password.iter().chain([password]);
    if accepted.any(|password| password.matches(&given.value)) {
        return None;
    }

    let advice = match given.source {
        FieldSource::Query | FieldSource::Form => ", and percent-encode any + or & in it",
        _ => "",
    };
    Some(format!(
        "gave a wrong password in the {}. Correct it{advice}",
        given.source
    ))
}
