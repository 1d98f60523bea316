//! Reads a gateway's reply, in which an error may come inside HTTP 200.

use std::fmt;

use bytes::Bytes;
use http::{Method, Response};
use percent_encoding::percent_decode_str;

use super::reply::{EXPLANATION, REASON, SUCCESS_START};
use super::{Wire, http_listening, peoplesoft};
use crate::body::{DecodeLimits, Segment, text, xml};
use crate::model::{IbInfo, clip, printable};

/// An error that a gateway gave in one of PeopleSoft's forms.
#[derive(Clone, Debug, Default)]
pub struct ErrorReply {
    /// 10 means "send again later".
    pub status_code: u32,
    pub set: Option<u32>,
    pub number: Option<u32>,
    pub text: String,
    /// It had a StatusCode, which a plain SOAP fault has not.
    pub is_peoplesofts: bool,
    /// These two come only from psigw.
    pub reason: Option<String>,
    pub explanation: Option<String>,
}

/// An error document is small. A large reply is an answer.
const LARGEST_ERROR: usize = 1 << 20;

/// The reply's body, still to be decoded, or the error in it. The HTTP status is the caller's to judge.
pub fn read_reply(reply: &Response<Bytes>, limits: DecodeLimits) -> Result<Segment, ErrorReply> {
    let wire = Wire {
        method: &Method::POST,
        tail: "",
        query: "",
        headers: reply.headers(),
        body: reply.body().clone(),
    };
    let mut body = wire.bare_segment(wire.packing());
    if wire.body.starts_with(SUCCESS_START.as_bytes()) {
        return Ok(body);
    }
    let mut rejection = ErrorReply::default();
    match http_listening::root_name(&wire.body, &wire).as_deref() {
        Some("IBResponse" | "IBInfo" | "Envelope" | "reply")
            if wire.body.len() <= LARGEST_ERROR =>
        {
            rejection.read(
                &text::read(&wire.body, wire.charset()).unwrap_or_default(),
                limits,
            );
        }
        Some("HTML") if !reply.status().is_success() => {
            let page = String::from_utf8_lossy(&wire.body);
            if let Some((_, rest)) = page.split_once("<TITLE>RESTListeningConnector</TITLE>") {
                rejection.status_code = 20;
                rejection.text = rest
                    .split('<')
                    .filter_map(|tag| tag.split_once('>'))
                    .map(|(_, text)| text)
                    .collect();
            }
        }
        None if peoplesoft::is_mime(&wire) => {
            match peoplesoft::read(&mut IbInfo::default(), &wire, limits) {
                Ok((info, segments)) => {
                    rejection.read(&info, limits);
                    body = segments.into_iter().next().unwrap_or_default();
                }
                Err(refusal) => {
                    rejection = ErrorReply {
                        status_code: 20,
                        is_peoplesofts: true,
                        text: format!("The reply cannot be read. {}", refusal.explanation),
                        ..rejection
                    }
                }
            }
        }
        _ => {}
    }
    if rejection.status_code == 0 {
        return Ok(body);
    }
    rejection.reason = wire.header(REASON).map(Into::into);
    rejection.explanation = wire
        .header(EXPLANATION)
        .map(|text| percent_decode_str(text).decode_utf8_lossy().into());
    Err(rejection)
}

impl ErrorReply {
    fn read(&mut self, document: &str, limits: DecodeLimits) {
        let mut title = String::new();
        // What a broken document said before it broke still counts.
        let _ = xml::walk(document, limits.xml_depth, |element| {
            let value = element.text.trim();
            match *element.path {
                ["Envelope", "Body", "Fault"] if self.status_code == 0 => self.status_code = 20,
                ["reply", "operations", "invoke", "return"] => {
                    self.status_code = value.parse().unwrap_or(0)
                }
                ["Envelope", "Body", "Fault", "faultstring"]
                | ["Envelope", "Body", "Fault", "Reason", "Text"] => title = value.into(),
                [.., "IBResponse", name] | ["IBInfo", "Status", name] => match name {
                    "StatusCode" => {
                        (self.status_code, self.is_peoplesofts) =
                            (value.parse().unwrap_or(20), true)
                    }
                    "MessageSet" | "MessageSetID" | "MsgSet" => self.set = value.parse().ok(),
                    "MessageID" | "MsgID" => self.number = value.parse().ok(),
                    "DefaultMessage" => self.text = value.into(),
                    "DefaultTitle" => title = value.into(),
                    _ => {}
                },
                _ => {}
            }
        });
        if self.text.is_empty() {
            self.text = if title.is_empty() {
                clip(document.trim(), 500).into()
            } else {
                title
            };
        }
    }

    /// The text up to the " (158,505)" that ends a catalogue message.
    pub fn text_before_number(&self) -> &str {
        self.text
            .rsplit_once(" (")
            .map_or(&self.text, |(text, _)| text)
    }

    /// Such as "158,505". A SOAP fault gives the set only in its text, and REST gives neither.
    pub fn catalogue_number(&self) -> Option<String> {
        let in_text = || {
            self.text
                .rsplit_once('(')?
                .1
                .split_once(',')?
                .0
                .parse()
                .ok()
        };
        let number = self.number?;
        Some(
            self.set
                .or_else(in_text)
                .map_or(number.to_string(), |set| format!("{set},{number}")),
        )
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&clip(&self.text, 1000)))?;
        // The text of psigw's own errors is the start of their explanation.
        let said = self.text_before_number();
        let more = self
            .explanation
            .as_deref()
            .map(|explanation| explanation.strip_prefix(said).unwrap_or(explanation).trim());
        match more.filter(|more| !self.text.contains(more)) {
            Some(explanation) => write!(out, " {}", printable(&clip(explanation, 1000))),
            None => Ok(()),
        }
    }
}
