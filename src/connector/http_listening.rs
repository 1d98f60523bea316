//! HttpListeningConnector: an IBRequest wrapper, a SOAP envelope, a form, or a bare document.

use super::{Request, Wire, bad_envelope, envelope, ib_request, parameters, peoplesoft, soap};
use crate::body::{DecodeLimits, Packing};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Reason, Refusal};

/// A form holds only parameters.
const MAX_FORM_BYTES: usize = 64 * 1024;

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    packing: Packing,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    let root = match packing {
        Packing::Undeclared => envelope::root(wire)?,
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
        Some("request") if envelope::is_from_tools_81(wire) => {
            return Err(bad_envelope(
                "This is the wrong connector: PeopleTools 8.1x posts to \
                 /PSIGW/PS81ListeningConnector.",
            ));
        }
        None if !parameters::names_the_operation(wire) => {
            if peoplesoft::is_mime(wire) {
                return Err(bad_envelope(
                    "This is the wrong connector: a PeopleSoft MIME document goes to \
                     /PSIGW/PeopleSoftListeningConnector.",
                ));
            }
            if is_form(wire)? {
                parameters::read(&mut request.ib_info, wire);
                parameters::read_form(&mut request.ib_info, &wire.body, FieldSource::Form);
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
    match envelope::root_name(start, wire).as_deref() {
        Some("IBRequest") => true,
        // It may be a form.
        None => !start.is_empty() && !parameters::names_the_operation(wire),
        root => soap::is_envelope(root, start),
    }
}

/// Whether the body is a form that names the operation. One that is too large is refused.
fn is_form(wire: &Wire) -> Result<bool, Refusal> {
    if wire.body.trim_ascii_start().starts_with(b"{") {
        return Ok(false);
    }
    if wire.body.len() <= MAX_FORM_BYTES {
        let mut ib_info = IbInfo::default();
        parameters::read_form(&mut ib_info, &wire.body, FieldSource::Form);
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
