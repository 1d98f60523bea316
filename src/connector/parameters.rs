//! The IBInfo fields that a request gives in its headers, its query or a form.

use std::borrow::Cow;

use http::{HeaderMap, HeaderValue, header};

use super::Wire;
use crate::body::base64;
use crate::model::{Field, FieldSource, IbInfo, form_pairs, utf8_or_latin1};

/// The headers, with those in Latin-1 converted.
pub(super) fn headers_in_utf8(headers: &HeaderMap) -> Cow<'_, HeaderMap> {
    if headers.values().all(|value| value.as_bytes().is_ascii()) {
        return Cow::Borrowed(headers);
    }

    let mut converted = headers.clone();
    for value in converted.values_mut() {
        if let Ok(text) = HeaderValue::from_bytes(utf8_or_latin1(value.as_bytes()).as_bytes()) {
            *value = text;
        }
    }
    Cow::Owned(converted)
}

/// Reads the fields in the headers, and then those in the query.
pub(super) fn read(ib_info: &mut IbInfo, wire: &Wire) {
    for (name, value) in wire.headers {
        if let Some(field) = Field::of_lower_case(name.as_str()) {
            ib_info.set_if_absent(
                field,
                &utf8_or_latin1(value.as_bytes()),
                FieldSource::Header,
            );
        }
    }
    read_form(ib_info, wire.query.as_bytes(), FieldSource::Query);
    read_basic(ib_info, wire);
}

pub(super) fn read_form(ib_info: &mut IbInfo, form: &[u8], source: FieldSource) {
    for (name, value) in form_pairs(form) {
        if let Some(field) = Field::of_parameter(name.trim()) {
            ib_info.set_if_absent(field, &value, source);
        }
    }
}

pub(super) fn read_basic(ib_info: &mut IbInfo, wire: &Wire) {
    let authorization = wire.header(header::AUTHORIZATION).unwrap_or_default();
    let (scheme, encoded) = authorization.split_once(' ').unwrap_or_default();
    if !scheme.eq_ignore_ascii_case("Basic") {
        return;
    }

    let decoded = base64::decode(encoded.as_bytes()).unwrap_or_default();
    if let Some((user, password)) = utf8_or_latin1(&decoded).split_once(':') {
        ib_info.set_if_absent(Field::User, user, FieldSource::Header);
        ib_info.set_if_absent(Field::UserPassword, password, FieldSource::Header);
    }
}

/// Whether a header or the query gives the operation.
pub(super) fn names_the_operation(wire: &Wire) -> bool {
    let is_operation =
        |field, value: &[u8]| field == Some(Field::Operation) && !value.trim_ascii().is_empty();

    let mut headers = wire.headers.iter();
    headers.any(|(name, value)| is_operation(Field::of_lower_case(name.as_str()), value.as_bytes()))
        || form_pairs(wire.query.as_bytes())
            .any(|(name, value)| is_operation(Field::of_parameter(name.trim()), value.as_bytes()))
}
