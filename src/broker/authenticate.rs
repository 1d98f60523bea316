//! Who sends: the node, by password or certificate, and the user.

use std::sync::Arc;

use crate::catalog::{Catalog, Node};
use crate::model::{Field, FieldSource, IbInfo, Reason, Refusal, did_you_mean};

pub fn known_node<'c>(catalog: &'c Catalog, name: &str) -> Result<&'c Arc<Node>, Refusal> {
    let node = catalog.node(name).ok_or_else(|| {
        let is_local = (name == catalog.local_node()).then(|| {
            "That is this gateway's own name: From is the sender, and To the gateway.".into()
        });
        let hint = is_local
            .or_else(|| catalog.nearest_node(name))
            .unwrap_or_else(|| "Correct From, or add a [[node]] of that name.".into());
        Refusal::new(
            Reason::UnknownNode,
            format!("The requesting node {name} is not defined."),
        )
        .with_hint(hint)
    })?;
    if !node.active {
        return Err(Refusal::new(
            Reason::InactiveNode,
            format!("The requesting node {name} is inactive. Set active = true on it."),
        ));
    }
    Ok(node)
}

pub(super) fn sign_in<'r>(
    catalog: &Catalog,
    ib_info: &'r IbInfo,
) -> Result<Option<&'r str>, Refusal> {
    let Some(user) = ib_info.get(Field::User) else {
        return Ok(None);
    };
    let users = &catalog.definitions().users;
    let password = users.get(user).ok_or_else(|| {
        let is_node = catalog
            .node(user)
            .map(|_| format!("{user} is a node, and a token or Basic header names a user."));
        let hint =
            is_node.or_else(|| did_you_mean(user, users.keys().take(2000).map(String::as_str)));
        Refusal::unknown_user(format!(
            "The user {user} is not defined. Correct the name, or add a [[user]]."
        ))
        .with_hint(hint)
    })?;
    // Forms send UserName beside a plain Password.
    if !password.matches(
        ib_info
            .get(Field::UserPassword)
            .or(ib_info.get(Field::Password))
            .unwrap_or_default(),
    ) {
        let explanation = format!(
            "The password of the user {user} is wrong or missing. Send it as plain text, not as a digest."
        );
        return Err(Refusal::new(Reason::BadUser, explanation));
    }
    Ok(Some(user))
}

pub(super) fn authenticate(
    node: &Node,
    ib_info: &IbInfo,
    certificate: Option<&[u8]>,
) -> Result<(), Refusal> {
    let problem = match (&node.password, ib_info.given(Field::Password)) {
        _ if !node.certificates.is_empty()
            && !node.certificates.iter().any(|known| Some(known.as_slice()) == certificate) =>
        {
            match certificate {
                Some(_) => {
                    "presented a client certificate that is not its own. Present the one in its certificate file".into()
                }
                None => "authenticates by client certificate, and presented none. Connect over TLS with it".into(),
            }
        }
        (Some(_), None) => {
            "has a password, and the request gives none. Send it as Password, in a header or the IBRequest".into()
        }
        (Some(password), Some(given)) if !password.matches(&given.value) => {
            let advice = if matches!(given.source, FieldSource::Query | FieldSource::Form) {
                ", and percent-encode any + or & in it"
            } else {
                ""
            };
            format!("gave a wrong password in the {}. Correct it{advice}", given.source)
        }
        _ => return Ok(()),
    };
    Err(Refusal::new(
        Reason::BadPassword,
        format!("The node {} {problem}.", node.name),
    )
    .with_parameters([&node.name]))
}
