//! The error in a gateway's reply, in any of PeopleSoft's forms.

use std::fmt;

use serde::Deserialize;

use crate::body::{DecodeLimits, Segment, xml};
use crate::model::{MessageNumber, clip, printable};

const SUCCESS: u32 = 0;
const TRY_AGAIN: u32 = 10;
const FAILURE: u32 = 20;

/// An error that a gateway gave in one of PeopleSoft's forms.
#[derive(Clone, Debug, Default)]
pub struct ErrorReply {
    /// PeopleSoft's StatusCode.
    pub status_code: u32,
    pub set: Option<u32>,
    pub number: Option<u32>,
    pub text: String,
    /// The text is its message, and not a title that stands in for one.
    pub has_message: bool,
    pub parameters: Box<[String]>,
    /// It had a StatusCode, which a plain SOAP fault has not.
    pub is_peoplesofts: bool,
    /// The whole document.
    pub body: Box<Segment>,
    /// These two come only from psigw.
    pub reason: Option<String>,
    pub explanation: Option<String>,
}

/// How a query that was asked for JSON fails: `{"status":"fail","data":"TEXT"}`.
#[derive(Deserialize)]
struct QueryFailure {
    status: String,
    data: String,
}

impl ErrorReply {
    /// The gateway asks its sender to send again later.
    pub fn is_transient(&self) -> bool {
        self.status_code == TRY_AGAIN
    }

    /// The text up to the " (158,505)" that ends a catalogue message.
    pub fn text_before_number(&self) -> &str {
        MessageNumber::split_off(&self.text).map_or(&self.text, |(text, _)| text)
    }

    /// `None` unless the reply shows both the set and the number.
    pub fn message_number(&self) -> Option<MessageNumber> {
        let in_text = MessageNumber::split_off(&self.text).map(|(_, number)| number);
        let set = self.set.and_then(|set| set.try_into().ok());
        Some(MessageNumber {
            set: set.or(in_text.map(|found| found.set))?,
            number: self.number.or(in_text.map(|found| found.number))?,
        })
    }

    /// Such as "158,505". A SOAP fault gives the set only in its text, and REST gives neither.
    pub fn catalogue_number(&self) -> Option<String> {
        let number = self.number?;
        let whole = self.message_number();
        Some(whole.map_or_else(|| number.to_string(), String::from))
    }

    /// The document turned out to hold no error.
    pub(super) fn is_success(&self) -> bool {
        self.status_code == SUCCESS
    }

    /// A reply that cannot be read may hold an error, so it never counts as a success.
    pub(super) fn unreadable(cause: &str) -> Self {
        Self {
            status_code: FAILURE,
            is_peoplesofts: true,
            text: format!("The reply cannot be read. {cause}"),
            ..Self::default()
        }
    }

    pub(super) fn in_rest_page(page: &str) -> Self {
        let Some((_, rest)) = page.split_once("<TITLE>RESTListeningConnector</TITLE>") else {
            return Self::default();
        };

        let tags = rest.split('<').filter_map(|tag| tag.split_once('>'));
        let text: String = tags.map(|(_, text)| text).collect();
        let text = text.trim();
        Self {
            status_code: FAILURE,
            has_message: true,
            text: quick_xml::escape::unescape(text)
                .unwrap_or(text.into())
                .into(),
            ..Self::default()
        }
    }

    pub(super) fn in_query_json(json: &[u8]) -> Self {
        match serde_json::from_slice(json) {
            Ok(QueryFailure { status, data }) if status == "fail" => Self {
                status_code: FAILURE,
                has_message: true,
                text: data,
                ..Self::default()
            },
            _ => Self::default(),
        }
    }

    pub(super) fn in_document(document: &str, limits: DecodeLimits) -> Self {
        let mut error = Self::default();
        let mut title = String::new();
        let mut parameters = Vec::new();
        // What a broken document said before it broke still counts.
        let _ = xml::walk(document, limits.xml_depth, |element| {
            let value = element.text.trim();
            match *element.path {
                ["Envelope", "Body", "Fault"] if error.status_code == SUCCESS => {
                    error.status_code = FAILURE
                }
                ["reply", "operations", "invoke", "return"] => {
                    error.status_code = value.parse().unwrap_or(SUCCESS)
                }
                ["Envelope", "Body", "Fault", "faultstring"]
                | ["Envelope", "Body", "Fault", "Reason", "Text"]
                | [.., "IBResponse", "DefaultTitle"]
                | ["IBInfo", "Status", "DefaultTitle"] => title = value.into(),
                [.., "MessageParameters", "Parameter"] => parameters.push(value.into()),
                [.., "IBResponse", name] | ["IBInfo", "Status", name] => {
                    error.set_field(name, value)
                }
                _ => {}
            }
        });

        error.parameters = parameters.into();
        error.has_message = !error.text.is_empty();
        if !error.has_message {
            error.text = if title.is_empty() {
                clip(document.trim(), 500).into()
            } else {
                title
            };
        }
        error
    }

    fn set_field(&mut self, name: &str, value: &str) {
        match name {
            "StatusCode" => {
                self.status_code = value.parse().unwrap_or(FAILURE);
                self.is_peoplesofts = true;
            }
            "MessageSet" | "MessageSetID" | "MsgSet" => self.set = value.parse().ok(),
            "MessageID" | "MsgID" => self.number = value.parse().ok(),
            "DefaultMessage" => self.text = value.into(),
            _ => {}
        }
    }
}

impl fmt::Display for ErrorReply {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&printable(&clip(&self.text, 1000)))?;

        // The text of psigw's own errors is the start of their explanation.
        let explanation = self.explanation.as_deref().unwrap_or_default();
        let more = explanation
            .strip_prefix(self.text_before_number())
            .unwrap_or(explanation)
            .trim();
        if self.text.contains(more) {
            return Ok(());
        }
        write!(out, " {}", printable(&clip(more, 1000)))
    }
}
