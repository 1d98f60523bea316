//! A real gateway's reply as a stub's step, which gives the same bytes again.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Response, header};
use indexmap::IndexMap;

use super::clean::Cleaner;
use super::mask::Mask;
use crate::body::{self, DecodeLimits, Expect, Packing, Segment, base64, text, xml, zip};
use crate::connector::{Connector, ErrorReply, is_secret, mime_parts, read_reply, whole_body};
use crate::model::{MemoryBudget, Reason, utf8_or_latin1};
use crate::stub::{CONNECTION_HEADERS, Step, raw_bytes};

/// A reply that came from the real gateway.
pub(super) struct RecordedReply<'a> {
    pub connector: Connector,
    pub reply: &'a Response<Bytes>,
    pub limits: DecodeLimits,
}

/// Gives the text that is kept in place of another.
type Scrub<'a> = dyn FnMut(&str) -> String + 'a;

impl RecordedReply<'_> {
    /// The error says why it cannot be kept.
    pub fn step(&self, cleaner: &Cleaner, mask: &mut Mask) -> Result<Step, String> {
        let is_masked = !mask.is_empty();
        let scrubbed = self.scrubbed_body(&mut |text| mask.body(&cleaner.clean(text)).into());
        let bytes = match scrubbed {
            Ok(Some(changed)) => changed.into(),
            Ok(None) => self.reply.body().clone(),
            Err(cause) if is_masked => return Err(format!("the reply cannot be masked. {cause}")),
            Err(_) if cleaner.is_clean(&String::from_utf8_lossy(self.reply.body())) => {
                self.reply.body().clone()
            }
            Err(cause) => return Err(format!("the reply holds a credential. {cause}")),
        };

        let text = as_text(&bytes, self.reply.headers());
        let error = self.error();
        Ok(Step {
            raw: Some(self.connector),
            status: Some(self.reply.status().as_u16()).filter(|status| *status != 200),
            headers: self.scrubbed_headers(cleaner, mask),
            error: error.as_ref().map(reason_of),
            number: error.and_then(|error| error.message_number()),
            body_base64: text.is_none().then(|| base64::encode_wrapped(&bytes)),
            body: text,
            ..Step::default()
        })
    }

    /// Whether it says no more than that the message was taken.
    pub fn is_acknowledgement(&self) -> bool {
        let root = match self.connector {
            Connector::Rest => return false,
            Connector::Ps81 => "reply",
            Connector::Http | Connector::PeopleSoft | Connector::Soap => "IBResponse",
        };
        read_reply(self.reply, self.limits).is_ok_and(|body| {
            let text = String::from_utf8_lossy(&body.bytes);
            text.trim().is_empty() || xml::root_name(&text).as_deref() == Some(root)
        })
    }

    /// A REST handler may answer with any status. Elsewhere a bad one is a proxy's error.
    pub fn error(&self) -> Option<ErrorReply> {
        let is_answer = self.reply.status().is_success() || self.connector == Connector::Rest;
        read_reply(self.reply, self.limits).err().or_else(|| {
            (!is_answer).then(|| ErrorReply {
                reason: Some(Reason::TargetError.to_string()),
                ..ErrorReply::default()
            })
        })
    }

    fn scrubbed_headers(&self, cleaner: &Cleaner, mask: &mut Mask) -> IndexMap<String, String> {
        let all = self.reply.headers();
        let mut kept = IndexMap::new();
        for name in all.keys().filter(|name| is_kept(name)) {
            let values = all.get_all(name).iter();
            let values: Vec<_> = values.map(|it| utf8_or_latin1(it.as_bytes())).collect();

            let mut value = values.join(", ");
            if !matches!(*name, header::CONTENT_TYPE | header::CONTENT_ENCODING) {
                value = mask.value(name.as_str(), &cleaner.clean(&value)).into();
            }
            kept.insert(name.to_string(), value);
        }
        kept
    }

    /// `None` if nothing in it had to change.
    fn scrubbed_body(&self, scrub: &mut Scrub) -> Result<Option<Vec<u8>>, String> {
        self.repacked(&whole_body(self.reply), &mut |text| match mime_parts(
            self.reply.headers(),
            text.to_owned().into(),
            self.limits,
        ) {
            None => Ok(scrub(text)),
            Some(Ok((info, parts))) => self.scrubbed_mime(text, info, parts, scrub),
            Some(Err(refusal)) => Err(refusal.explanation),
        })
    }

    fn scrubbed_mime(
        &self,
        document: &str,
        info: String,
        parts: Vec<Segment>,
        scrub: &mut Scrub,
    ) -> Result<String, String> {
        let mut document = document.to_owned();
        for mut part in parts.into_iter().chain([Segment::plain(info)]) {
            // The document is UTF-8 by now, whatever its parts declare.
            part.from_envelope = true;
            if part.starts_packed() {
                part.packing = Packing::Base64Deflate;
            }
            let Some(changed) = self.repacked(&part, &mut |text| Ok(scrub(text)))? else {
                continue;
            };

            let start = memchr::memmem::rfind(document.as_bytes(), &part.bytes)
                .ok_or("A MIME part has a transfer encoding that psigw does not write.")?;
            let changed = String::from_utf8_lossy(&changed);
            document.replace_range(start..start + part.bytes.len(), &changed);
        }
        Ok(document)
    }

    /// The segment with its text changed, in the same character set and the same compression.
    fn repacked(
        &self,
        segment: &Segment,
        change: &mut dyn FnMut(&str) -> Result<String, String>,
    ) -> Result<Option<Vec<u8>>, String> {
        let mut uncharged = MemoryBudget::unlimited().reservation();
        let body = body::decode(
            segment,
            Expect::AnyText,
            self.limits,
            &mut uncharged,
            |_| Ok(()),
        )
        .map_err(|refusal| refusal.explanation)?;
        let plain = body.bytes().unwrap_or_default();
        let (text, _) = body.encoding().decode_without_bom_handling(&plain);

        let changed = change(&text)?;
        if changed == text {
            return Ok(None);
        }

        let plain = text::bytes_as(&changed, body.encoding());
        Ok(Some(match segment.packing {
            Packing::Undeclared | Packing::Unknown => plain,
            Packing::Base64Deflate => body::pack(&plain).into(),
            Packing::Gzip => zip::gzip(&plain),
            Packing::Deflate => zip::deflate(&plain, zip::Effort::Fast),
        }))
    }
}

fn is_kept(name: &HeaderName) -> bool {
    let text = name.as_str();
    let is_credential = *name == header::SET_COOKIE || is_secret(text) || text.ends_with("token");
    !is_credential && *name != header::DATE && !CONNECTION_HEADERS.contains(&text)
}

/// The text for which a stub would send these very bytes, if there is one.
fn as_text(bytes: &Bytes, headers: &HeaderMap) -> Option<String> {
    let content_type = headers.get(header::CONTENT_TYPE);
    let charset = content_type.and_then(|value| text::charset_of(value.to_str().ok()?));
    let encoding = text::encoding_of(bytes, charset).ok()?;

    let (text, _) = encoding.decode_without_bom_handling(bytes);
    (!text.contains('\0') && raw_bytes(&text, headers) == *bytes).then(|| text.into())
}

/// For the journal and the counters. The reply does not depend on it.
fn reason_of(error: &ErrorReply) -> Reason {
    let named = error.reason.as_deref().and_then(|word| word.parse().ok());
    let mut reasons = Reason::ALL.iter().copied();
    let numbered = reasons.rfind(|reason| Some(reason.entry().number) == error.number);
    named.or(numbered).unwrap_or(Reason::HandlerError)
}
