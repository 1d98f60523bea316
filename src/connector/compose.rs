//! Writes a request, for `send`, `load` and the hub's targets.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::reply::XML;
use super::{BASE64_DEFLATE, Connector, ib_request, peoplesoft, ps81, soap};
use crate::body::{Payload, base64, xml, zip};
use crate::model::{Field, IbInfo, Mode, printable};

/// A request to be written, in the form of one connector.
pub struct Outgoing<'a> {
    pub connector: Connector,
    pub ib_info: &'a IbInfo,
    /// Only MIME and the wrapper carry more than the first.
    pub bodies: &'a [Payload],
    /// `None` does as PeopleSoft does: MIME is compressed, unless it is a small synchronous call.
    pub compress: Option<bool>,
    /// On HttpListeningConnector, puts the IBInfo in an IBRequest and not in headers.
    pub wrapper: bool,
}

pub fn compose(outgoing: &Outgoing) -> (HeaderMap, Bytes) {
    let (headers, parts) = compose_in_parts(outgoing);
    (headers, joined(parts))
}

/// The body comes in parts, so that a large payload need not be copied into it.
pub fn compose_in_parts(outgoing: &Outgoing) -> (HeaderMap, Vec<Bytes>) {
    let Outgoing {
        connector,
        ib_info,
        bodies,
        compress,
        wrapper,
    } = *outgoing;
    let empty = Payload::empty();
    let body = bodies.first().unwrap_or(&empty);
    let is_compressed = compress == Some(true);

    let mut headers = field_headers(outgoing);
    let whole = |text: String| vec![Bytes::from(text)];
    let (content_type, mut parts) = match connector {
        Connector::PeopleSoft => {
            let is_packed = |body: &Payload| {
                let is_small = body.size() < peoplesoft::MIN_COMPRESSED_BYTES;
                compress.unwrap_or(!(is_small && ib_info.mode() == Some(Mode::Sync)))
            };
            let document = peoplesoft::write_request(ib_info, bodies, is_packed);
            (peoplesoft::MEDIA_TYPE.into(), document)
        }
        Connector::Ps81 => (
            XML.into(),
            whole(ps81::write_request(ib_info, body, is_compressed)),
        ),
        Connector::Soap => (XML.into(), whole(soap::write_request(ib_info, body))),
        Connector::Http if wrapper => (XML.into(), whole(wrap(ib_info, bodies, is_compressed))),
        Connector::Http if is_compressed => {
            set(
                &mut headers,
                header::CONTENT_ENCODING.as_str(),
                BASE64_DEFLATE,
            );
            (body.media_type(), vec![body.packed()])
        }
        Connector::Http | Connector::Rest => {
            (body.media_type(), vec![body.bytes().unwrap_or_default()])
        }
    };

    if is_compressed && matches!(connector, Connector::Soap | Connector::Rest) {
        set(&mut headers, header::CONTENT_ENCODING.as_str(), "gzip");
        parts = vec![zip::gzip(&joined(parts)).into()];
    }
    set(&mut headers, header::CONTENT_TYPE.as_str(), &content_type);
    (headers, parts)
}

pub fn is_soap_envelope(body: &Payload) -> bool {
    let (mut start, is_cut) = body.start(4 << 10);
    if is_cut && start.trim_start().starts_with('<') && xml::root_name(&start).is_none() {
        // A long comment may come first.
        (start, _) = body.start(64 << 10);
    }
    start.contains("Envelope")
        && soap::is_envelope(xml::root_name(&start).as_deref(), start.as_bytes())
}

pub(super) fn joined(parts: Vec<Bytes>) -> Bytes {
    match <[Bytes; 1]>::try_from(parts) {
        Ok([only]) => only,
        Err(parts) => parts.concat().into(),
    }
}

/// The fields that this connector takes in headers.
fn field_headers(outgoing: &Outgoing) -> HeaderMap {
    let Outgoing {
        connector,
        ib_info,
        wrapper,
        ..
    } = *outgoing;
    let takes_all = connector == Connector::Soap || (connector == Connector::Http && !wrapper);

    let mut headers = HeaderMap::new();
    for given in ib_info.iter() {
        let value = given.value.as_str();
        match given.field {
            Field::User | Field::UserPassword | Field::AddressingId => {}
            Field::Operation if connector == Connector::Soap => {
                set(&mut headers, "SOAPAction", &format!("\"{value}\""));
            }
            Field::Operation if takes_all => set(&mut headers, "ExternalOperationName", value),
            field @ (Field::ExternalMessageId | Field::SubQueue)
                if connector == Connector::Rest =>
            {
                set(&mut headers, field.word(), value);
            }
            field if takes_all => set(&mut headers, field.word(), value),
            _ => {}
        }
    }

    // SOAP has its user in a token.
    if let Some(user) = ib_info.get(Field::User)
        && connector != Connector::Soap
    {
        let password = ib_info.get(Field::UserPassword).unwrap_or_default();
        let credentials = base64::basic_credentials(user, password);
        set(&mut headers, header::AUTHORIZATION.as_str(), &credentials);
    }
    headers
}

fn set(headers: &mut HeaderMap, name: &str, value: &str) {
    let name = HeaderName::try_from(name);
    let value = HeaderValue::from_bytes(printable(value).as_bytes());
    if let (Ok(name), Ok(value)) = (name, value) {
        headers.insert(name, value);
    }
}

fn wrap(ib_info: &IbInfo, bodies: &[Payload], is_compressed: bool) -> String {
    let mut sections = String::new();
    for body in bodies.iter().map(Payload::in_utf8) {
        let (headers, data) = if is_compressed {
            let data = base64::encode_wrapped(&body.zlib());
            (ib_request::packed_headers(body.size(), &data), data)
        } else {
            (String::new(), body.text())
        };
        let data = xml::cdata(&data);
        sections += &format!("<ContentSection>{headers}<Data>{data}</Data></ContentSection>");
    }
    ib_request::write(ib_request::Root::IbRequest, ib_info, &sections)
}
