//! HttpListeningConnector: an IBRequest wrapper, a SOAP envelope, a form, or a bare document.

use std::borrow::Cow;

use super::{Request, Wire, bad_envelope, head, ib_request, peoplesoft, soap};
use crate::body::{DecodeLimits, Packing, text, xml};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Reason, Refusal};

/// A form holds only parameters.
const MAX_FORM_BYTES: usize = 64 * 1024;
/// Nearly every document's first tag ends within this.
const USUAL_PROLOG_BYTES: usize = 256;
/// An envelope's first tag must end within this.
const MAX_PROLOG_BYTES: usize = 64 * 1024;

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    packing: Packing,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    let root = match packing {
        Packing::Undeclared => envelope_root(wire)?,
        _ => None,
    };

    match root.as_deref() {
        Some("IBRequest") => {
            reservation.grow(wire.body.len())?;
            request.segments = ib_request::read_wrapper(&mut request.ib_info, wire, limits)?;
            return Ok(());
        }
        root if soap::is_envelope(root, &wire.body) => {
            soap::open_or_pass(request, wire, limits, reservation)?;
        }
        Some("request") if is_from_tools_81(wire) => {
            return Err(bad_envelope(
                "This is the wrong connector: PeopleTools 8.1x posts to \
                 /PSIGW/PS81ListeningConnector.",
            ));
        }
        None if !head::names_the_operation(wire) => {
            if peoplesoft::is_mime(wire) {
                return Err(bad_envelope(
                    "This is the wrong connector: a PeopleSoft MIME document goes to \
                     /PSIGW/PeopleSoftListeningConnector.",
                ));
            }
            if is_form(wire)? {
                head::read_parameters(&mut request.ib_info, wire);
                head::read_form(&mut request.ib_info, &wire.body, FieldSource::Form);
                return Ok(());
            }
        }
        _ => {}
    }

    soap::read_action_last(&mut request.ib_info, wire);
    request.segments.push(wire.bare_segment(packing));
    Ok(())
}

/// Whether a body that starts with `start` may hold the credentials.
pub(super) fn starts_as_envelope(start: &[u8], wire: &Wire) -> bool {
    match root_name(start, wire).as_deref() {
        Some("IBRequest") => true,
        // It may be a form.
        None => !start.is_empty() && !head::names_the_operation(wire),
        root => soap::is_envelope(root, start),
    }
}

/// As [`root_name`], but an envelope that starts too late is refused, and not overlooked.
pub(super) fn envelope_root(wire: &Wire) -> Result<Option<String>, Refusal> {
    let root = root_name(&wire.body, wire);
    if root.is_some() || wire.body.len() <= MAX_PROLOG_BYTES {
        return Ok(root);
    }

    let start = start_of(&wire.body, wire, USUAL_PROLOG_BYTES);
    if !matches!(start.trim_start().chars().next(), None | Some('<')) {
        return Ok(None);
    }

    // Only the start is converted, since a body in another character set would be copied whole.
    let whole = simdutf8::basic::from_utf8(&wire.body).map(Cow::Borrowed);
    let whole = whole.unwrap_or_else(|_| start_of(&wire.body, wire, 16 * MAX_PROLOG_BYTES));
    match xml::root_name(&whole).as_deref() {
        Some("IBRequest" | "Envelope") => Err(late_root()),
        Some("request") if is_from_tools_81(wire) => Err(late_root()),
        _ => Ok(None),
    }
}

/// The local name of a body's root. It reads no more of the body than its start.
pub(super) fn root_name(body: &[u8], wire: &Wire) -> Option<String> {
    let first = body.trim_ascii_start().first()?;
    if first.is_ascii_alphanumeric() {
        return None;
    }

    xml::root_name(&start_of(body, wire, USUAL_PROLOG_BYTES))
        .or_else(|| xml::root_name(&start_of(body, wire, MAX_PROLOG_BYTES)))
}

fn start_of<'a>(body: &'a [u8], wire: &Wire, max_bytes: usize) -> Cow<'a, str> {
    let encoding = text::encoding_of(body, wire.charset()).unwrap_or(encoding_rs::UTF_8);
    let (text, ..) = encoding.decode(&body[..body.len().min(max_bytes)]);
    text
}

fn late_root() -> Refusal {
    let explanation = format!(
        "The envelope's first tag does not end within the limit of {} KiB. \
         Shorten the comments and white space before it.",
        MAX_PROLOG_BYTES >> 10
    );
    Refusal::new(Reason::TooLarge, explanation)
}

/// For a body whose root is `request`, which third parties use too.
fn is_from_tools_81(wire: &Wire) -> bool {
    !head::names_the_operation(wire) && memchr::memmem::find(&wire.body, b"<publication").is_some()
}

/// Whether the body is a form that names the operation. One that is too large is refused.
fn is_form(wire: &Wire) -> Result<bool, Refusal> {
    if wire.body.trim_ascii_start().starts_with(b"{") {
        return Ok(false);
    }
    if wire.body.len() <= MAX_FORM_BYTES {
        let mut ib_info = IbInfo::default();
        head::read_form(&mut ib_info, &wire.body, FieldSource::Form);
        return Ok(ib_info.get(Field::Operation).is_some());
    }

    // With an action, the body is the message, whatever it looks like.
    let mut pairs = wire.body.split(|byte| *byte == b'&');
    if soap::has_action(wire) || !pairs.any(gives_node_or_operation) {
        return Ok(false);
    }
    let explanation = format!(
        "The form is larger than the limit of {} KiB. A form holds only parameters: \
         put those in headers or the query, and send the message as the body.",
        MAX_FORM_BYTES >> 10
    );
    Err(Refusal::new(Reason::TooLarge, explanation))
}

fn gives_node_or_operation(pair: &[u8]) -> bool {
    let name = memchr::memchr(b'=', pair).and_then(|end| str::from_utf8(&pair[..end]).ok());
    let field = name.and_then(|name| Field::of_parameter(name.trim()));
    matches!(field, Some(Field::Node | Field::Operation))
}
