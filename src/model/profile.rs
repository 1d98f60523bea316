//! A site's own numbers, texts and statuses for refusals, as its file has them.

use std::collections::BTreeMap;
use std::fmt;

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::{Connector, MessageNumber, Phrase, Reason, Refusal, UserFault, clip, did_you_mean};

/// Where a gateway's refusals differ from psigw's own. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub refusal: BTreeMap<Cause, RefusalTable>,
}

/// What a profile's table is named for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub enum Cause {
    Reason(Reason),
    User(UserFault),
}

/// One `[refusal.CAUSE]`. serde's `flatten` would lose the check for unknown keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct RefusalTable {
    number: Option<MessageNumber>,
    text: Option<Phrase>,
    parameters: Option<Vec<Phrase>>,
    http_status: Option<ReplyStatus>,
    peoplesoft_status: Option<ReplyStatus>,
    soap_status: Option<ReplyStatus>,
    rest_status: Option<ReplyStatus>,
    http: Option<Words>,
    peoplesoft: Option<Words>,
    soap: Option<Words>,
    rest: Option<Words>,
}

/// What a refusal says. What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Words {
    pub number: Option<MessageNumber>,
    pub text: Option<Phrase>,
    pub parameters: Option<Vec<Phrase>>,
}

/// All that a profile changes about one refusal on one connector.
#[derive(Default)]
pub struct Changes {
    pub words: Words,
    /// The number was given for this very connector.
    pub has_own_number: bool,
    pub status: Option<StatusCode>,
}

/// An HTTP status that ends an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "u16", into = "u16")]
struct ReplyStatus(StatusCode);

impl Profile {
    pub fn changes(&self, refusal: &Refusal, connector: Connector) -> Changes {
        let mut changes = Changes::default();
        let narrower = refusal.user_fault.map(Cause::User);

        for cause in narrower.into_iter().chain([Cause::Reason(refusal.reason)]) {
            let Some(table) = self.refusal.get(&cause) else {
                continue;
            };
            let (own_words, status) = table.on(connector);
            changes.status = changes.status.or(status.map(|status| status.0));

            // A component's "No rows exist" has the reason handler-error, but is another message.
            if Some(cause) == narrower || refusal.entry == refusal.reason.entry() {
                let own_words = own_words.cloned().unwrap_or_default();
                changes.has_own_number |= own_words.number.is_some();
                changes.words = changes.words.or(own_words).or(table.words());
            }
        }
        changes
    }
}

impl RefusalTable {
    /// For every connector.
    pub fn new(words: Words) -> Self {
        Self {
            number: words.number,
            text: words.text,
            parameters: words.parameters,
            ..Self::default()
        }
    }

    /// Sets what holds on `connector` alone.
    pub fn set(&mut self, connector: Connector, words: Words, status: Option<StatusCode>) {
        let (own_words, own_status) = match connector {
            Connector::Http | Connector::Ps81 => (&mut self.http, &mut self.http_status),
            Connector::PeopleSoft => (&mut self.peoplesoft, &mut self.peoplesoft_status),
            Connector::Soap => (&mut self.soap, &mut self.soap_status),
            Connector::Rest => (&mut self.rest, &mut self.rest_status),
        };
        *own_words = (words != Words::default()).then_some(words);
        *own_status = status.map(ReplyStatus);
    }

    fn on(&self, connector: Connector) -> (Option<&Words>, Option<ReplyStatus>) {
        match connector {
            Connector::Http | Connector::Ps81 => (self.http.as_ref(), self.http_status),
            Connector::PeopleSoft => (self.peoplesoft.as_ref(), self.peoplesoft_status),
            Connector::Soap => (self.soap.as_ref(), self.soap_status),
            Connector::Rest => (self.rest.as_ref(), self.rest_status),
        }
    }

    fn words(&self) -> Words {
        Words {
            number: self.number,
            text: self.text.clone(),
            parameters: self.parameters.clone(),
        }
    }
}

impl Words {
    fn or(self, other: Self) -> Self {
        Self {
            number: self.number.or(other.number),
            text: self.text.or(other.text),
            parameters: self.parameters.or(other.parameters),
        }
    }
}

impl Cause {
    fn all() -> impl Iterator<Item = Self> {
        let reasons = Reason::ALL.iter().copied().map(Self::Reason);
        reasons.chain(UserFault::ALL.iter().copied().map(Self::User))
    }

    /// As `X-Psigw-Reason` gives it.
    pub fn reason(self) -> Reason {
        match self {
            Self::Reason(reason) => reason,
            Self::User(_) => Reason::BadUser,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Reason(reason) => reason.word(),
            Self::User(fault) => fault.word(),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.word())
    }
}

impl TryFrom<String> for Cause {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let found = Self::all().find(|cause| cause.word().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            let words: Vec<_> = Self::all().map(Self::word).collect();
            let fix = did_you_mean(&text, words.iter().copied())
                .unwrap_or_else(|| format!("The names are {}.", words.join(", ")));
            format!("no refusal is named \"{}\". {fix}", clip(&text, 60))
        })
    }
}

impl From<Cause> for String {
    fn from(cause: Cause) -> Self {
        cause.word().into()
    }
}

impl TryFrom<u16> for ReplyStatus {
    type Error = &'static str;

    fn try_from(code: u16) -> Result<Self, Self::Error> {
        match StatusCode::from_u16(code) {
            Ok(status) if (200..600).contains(&code) => Ok(Self(status)),
            _ => Err("a status is an HTTP status from 200 to 599"),
        }
    }
}

impl From<ReplyStatus> for u16 {
    fn from(status: ReplyStatus) -> Self {
        status.0.as_u16()
    }
}
