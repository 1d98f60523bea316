//! The SOAP action, which names the operation and, in its long form, the nodes and a password.

use std::borrow::Cow;

use http::header::{self, HeaderName};

use crate::connector::{Wire, mime, parameters};
use crate::model::{Field, FieldSource, IbInfo, LongAction};

const SOAP_ACTION: HeaderName = HeaderName::from_static("soapaction");

pub fn has_action(wire: &Wire) -> bool {
    action(wire).is_some()
}

/// Beside a body that is no envelope, only the long form outranks the headers and the query.
pub fn read_action_last(ib_info: &mut IbInfo, wire: &Wire) {
    let Some(action) = action(wire) else {
        return;
    };
    if LongAction::find(action).is_none() {
        parameters::read(ib_info, wire);
    }
    set_fields(ib_info, action);
}

/// A header's value, with stars for the password of a long-form action.
pub fn without_password(value: &str) -> Cow<'_, str> {
    match LongAction::find(value) {
        Some(action) if !action.password.is_empty() => action.with_stars().into(),
        _ => value.into(),
    }
}

pub(super) fn read_action(ib_info: &mut IbInfo, wire: &Wire) {
    if let Some(action) = action(wire) {
        set_fields(ib_info, action);
    }
}

/// Sets the fields that `action` gives, and that are still absent.
pub(super) fn set_fields(ib_info: &mut IbInfo, action: &str) {
    let mut set = |field, value| ib_info.set_if_absent(field, value, FieldSource::SoapAction);
    match LongAction::find(action) {
        None => set(Field::Operation, action),
        Some(long) => {
            set(Field::Operation, long.operation);
            set(Field::Node, long.node);
            set(Field::Password, long.password);
            set(Field::To, long.to);
        }
    }
}

/// SOAP 1.1's header, or else SOAP 1.2's parameter of the media type.
fn action<'a>(wire: &'a Wire) -> Option<&'a str> {
    let in_header = wire.header(SOAP_ACTION).unwrap_or_default();
    match in_header.trim().trim_matches(['"', '\'']) {
        "" => mime::parameter(wire.header(header::CONTENT_TYPE)?, "action"),
        action => Some(action),
    }
}
