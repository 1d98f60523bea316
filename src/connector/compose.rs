//! Writes a request, for `send`, `load` and the hub's targets.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::reply::XML;
use super::{BASE64_DEFLATE, Connector, ib_request, peoplesoft, ps81, soap};
use crate::body::{Payload, base64, xml, zip};
use crate::model::{Field, IbInfo, Mode, printable};

pub struct Outgoing<'a> {
    pub connector: Connector,
    pub ib_info: &'a IbInfo,
    /// Only MIME and the wrapper carry more than the first.
    pub bodies: &'a [Payload],
    /// `None` does as PeopleSoft does: MIME is compressed, unless it is a small synchronous call.
    pub compress: Option<bool>,
    /// On HttpListeningConnector, puts the credentials in an IBRequest and not in headers.
    pub wrapper: bool,
}

pub fn compose(outgoing: &Outgoing) -> (HeaderMap, Bytes) {
    let Outgoing {
        connector,
        ib_info,
        bodies,
        compress,
        wrapper,
    } = *outgoing;
    let empty = Payload::from_text("", None);
    let body = bodies.first().unwrap_or(&empty);
    let is_compressed = compress == Some(true);
    let mut headers = HeaderMap::new();
    let mut set = |name: &str, value: &str| {
        headers.extend(
            HeaderName::try_from(name)
                .ok()
                .zip(HeaderValue::from_bytes(printable(value).as_bytes()).ok()),
        );
    };
    let in_headers = connector == Connector::Soap || (connector == Connector::Http && !wrapper);
    for given in ib_info.iter() {
        match given.field {
            Field::User | Field::UserPassword | Field::AddressingId => {}
            Field::Operation if connector == Connector::Soap => {
                set("SOAPAction", &format!("\"{}\"", given.value))
            }
            Field::Operation if in_headers => set("ExternalOperationName", &given.value),
            Field::ExternalMessageId | Field::SubQueue if connector == Connector::Rest => {
                set(given.field.word(), &given.value)
            }
            field if in_headers => set(field.word(), &given.value),
            _ => {}
        }
    }
    if let Some(user) = ib_info
        .get(Field::User)
        .filter(|_| connector != Connector::Soap)
    {
        let pair = format!(
            "{user}:{}",
            ib_info.get(Field::UserPassword).unwrap_or_default()
        );
        set(
            header::AUTHORIZATION.as_str(),
            &format!("Basic {}", base64::encode(pair.as_bytes())),
        );
    }
    let (content_type, mut bytes): (_, Bytes) = match connector {
        Connector::PeopleSoft => {
            let by_size = |body: &Payload| {
                ib_info.mode() != Some(Mode::Sync) || body.size() >= peoplesoft::COMPRESS_FROM
            };
            let document = peoplesoft::write_request(ib_info, bodies, |body| {
                compress.unwrap_or_else(|| by_size(body))
            });
            ("text/plain; charset=UTF-8".into(), document.into())
        }
        Connector::Ps81 => (
            XML.into(),
            ps81::write_request(ib_info, body, is_compressed).into(),
        ),
        Connector::Soap => (XML.into(), soap::write_request(ib_info, body).into()),
        Connector::Http if wrapper => (XML.into(), wrap(ib_info, bodies, is_compressed).into()),
        Connector::Http if is_compressed => {
            set(header::CONTENT_ENCODING.as_str(), BASE64_DEFLATE);
            (
                body.media_type(),
                base64::encode_wrapped(&body.zlib()).into(),
            )
        }
        Connector::Http | Connector::Rest => (body.media_type(), body.bytes().unwrap_or_default()),
    };
    if is_compressed && matches!(connector, Connector::Soap | Connector::Rest) {
        set(header::CONTENT_ENCODING.as_str(), "gzip");
        bytes = zip::gzip(&bytes).into();
    }
    set(header::CONTENT_TYPE.as_str(), &content_type);
    (headers, bytes)
}

fn wrap(ib_info: &IbInfo, bodies: &[Payload], compress: bool) -> String {
    let section = |body: &Payload| {
        let body = body.in_utf8();
        let data = if compress {
            base64::encode_wrapped(&body.zlib())
        } else {
            body.text()
        };
        let headers = if compress {
            ib_request::packed_headers(body.size(), &data)
        } else {
            String::new()
        };
        format!(
            "<ContentSection>{headers}<Data>{}</Data></ContentSection>",
            xml::cdata(&data)
        )
    };
    ib_request::write(
        "IBRequest",
        ib_info,
        &bodies.iter().map(section).collect::<String>(),
    )
}
