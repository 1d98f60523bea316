//! HttpListeningConnector: an IBRequest wrapper, a SOAP envelope, a form, or a bare document.

use super::{Request, Wire, bad_envelope, head, ib_request, peoplesoft, soap};
use crate::body::{DecodeLimits, Packing, text, xml};
use crate::model::{Field, FieldSource, IbInfo, MemoryReservation, Refusal};

/// A form holds only parameters.
const LARGEST_FORM: usize = 64 * 1024;

pub(super) fn open(
    request: &mut Request,
    wire: &Wire,
    packing: Packing,
    limits: DecodeLimits,
    reservation: &mut MemoryReservation,
) -> Result<(), Refusal> {
    let root = (packing == Packing::Undeclared)
        .then(|| root_name(&wire.body, wire))
        .flatten();
    if root.as_deref() == Some("IBRequest") {
        reservation.grow(wire.body.len())?;
        request.segments = ib_request::read_wrapper(&mut request.ib_info, wire, limits)?;
        return Ok(());
    }
    if soap::is_envelope(root.as_deref(), &wire.body) {
        soap::open_or_pass(request, wire, limits, reservation)?;
    } else if root.as_deref() == Some("request")
        && !head::names_the_operation(wire)
        && memchr::memmem::find(&wire.body, b"<publication").is_some()
    {
        return Err(bad_envelope(
            "This is the wrong connector: PeopleTools 8.1x posts to /PSIGW/PS81ListeningConnector.",
        ));
    } else if root.is_none() && !head::names_the_operation(wire) {
        if peoplesoft::is_mime(wire) {
            return Err(bad_envelope(
                "This is the wrong connector: a PeopleSoft MIME document goes to /PSIGW/PeopleSoftListeningConnector.",
            ));
        }
        if is_form(&wire.body) {
            head::offer_parameters(&mut request.ib_info, wire);
            head::offer_form(&mut request.ib_info, &wire.body, FieldSource::Form);
            return Ok(());
        }
    }
    soap::offer_action_last(&mut request.ib_info, wire);
    request.segments.push(wire.bare_segment(packing));
    Ok(())
}

/// Whether a body that starts with `start` may hold the credentials.
pub(super) fn starts_as_envelope(start: &[u8], wire: &Wire) -> bool {
    let root = root_name(start, wire);
    let may_be_a_form = root.is_none() && !start.is_empty() && !head::names_the_operation(wire);
    root.as_deref() == Some("IBRequest")
        || soap::is_envelope(root.as_deref(), start)
        || may_be_a_form
}

/// Reads no more of a body than its start needs.
pub(super) fn root_name(body: &[u8], wire: &Wire) -> Option<String> {
    let first = *body.trim_ascii_start().first()?;
    if first.is_ascii_alphanumeric() {
        return None;
    }
    let encoding = text::encoding_of(body, wire.charset()).unwrap_or(encoding_rs::UTF_8);
    [256, 64 * 1024]
        .into_iter()
        .find_map(|most| xml::root_name(&encoding.decode(&body[..body.len().min(most)]).0))
}

fn is_form(body: &[u8]) -> bool {
    let mut ib_info = IbInfo::default();
    if body.len() <= LARGEST_FORM && !body.trim_ascii_start().starts_with(b"{") {
        head::offer_form(&mut ib_info, body, FieldSource::Form);
    }
    ib_info.get(Field::Operation).is_some()
}
