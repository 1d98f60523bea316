//! What a request says about itself, which PeopleSoft calls its IBInfo.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::Serialize;

use super::{Mode, OperationName, Reason, Refusal, clip, keywords};

const MAX_VALUE_CHARS: usize = 254;
const MAX_TRAIL_CHARS: usize = 2000;
const MAX_MESSAGE_ID_CHARS: usize = 70;
const MAX_CHUNKS: u32 = 100_000;

keywords! {
    /// One thing that a request says about itself. The word is its usual header name.
    pub enum Field {
        Node = "From",
        Password = "Password",
        Operation = "OperationName",
        Mode = "OperationType",
        Version = "MessageVersion",
        To = "To",
        FinalDestination = "FinalDestination",
        OrigUser = "OrigUser",
        OrigNode = "OrigNode",
        OrigProcess = "OrigProcess",
        OrigTimeStamp = "OrigTimeStamp",
        SubQueue = "SubQueue",
        ExternalMessageId = "ExternalMessageID",
        DataChunk = "DataChunk",
        DataChunkCount = "DataChunkCount",
        TransactionId = "TransactionID",
        VisitedNodes = "VisitedNodes",
        User = "UserName",
        UserPassword = "UserPassword",
        AddressingId = "MessageID",
    }
}

keywords! {
    /// Where in a request a value stood, the strongest first.
    pub enum FieldSource {
        Wrapper = "wrapper",
        Token = "token",
        SoapAction = "action",
        Header = "header",
        Query = "query",
        Form = "form",
        Path = "path",
        /// These two occur only in `psigw explain`.
        Flag = "flags",
        Assumed = "assumed",
    }
}

/// A field's value, and where it stood.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FieldValue {
    #[serde(rename = "name")]
    pub field: Field,
    #[cfg_attr(test, schemars(with = "String"))]
    pub value: CompactString,
    pub source: FieldSource,
}

/// The fields of one request. The first value of each stands, so connectors read the strongest
/// source first.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IbInfo(Vec<FieldValue>);

/// A segment's place in a message that travels in several requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Chunk {
    /// From 1.
    pub number: u32,
    pub count: u32,
}

impl Field {
    /// The field that a header or query parameter names, under the old or the new name.
    pub fn of_parameter(name: &str) -> Option<Self> {
        Self::of_lower_case(&name.to_ascii_lowercase())
    }

    pub fn of_lower_case(name: &str) -> Option<Self> {
        const ALIASES: [(&str, Field); 5] = [
            ("Operation", Field::Operation),
            ("ExternalOperationName", Field::Operation),
            ("MessageName", Field::Operation),
            ("MessageType", Field::Mode),
            ("SubChannel", Field::SubQueue),
        ];
        static BY_NAME: LazyLock<HashMap<String, Field>> = LazyLock::new(|| {
            Field::ALL
                .iter()
                .filter(|field| !matches!(field, Field::UserPassword | Field::AddressingId))
                .map(|field| (field.word(), *field))
                .chain(ALIASES)
                .map(|(name, field)| (name.to_ascii_lowercase(), field))
                .collect()
        });

        BY_NAME.get(name).copied()
    }

    /// As PeopleSoft spells them on the way out.
    pub fn header_names() -> impl Iterator<Item = &'static str> {
        let others = ["ExternalOperationName", "NonRepudiation", "SOAPAction"];
        Self::ALL.iter().map(|field| field.word()).chain(others)
    }

    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::UserPassword)
    }

    /// In characters.
    pub fn longest(self) -> usize {
        match self {
            Self::ExternalMessageId => MAX_MESSAGE_ID_CHARS,
            Self::VisitedNodes => MAX_TRAIL_CHARS,
            _ => MAX_VALUE_CHARS,
        }
    }
}

impl IbInfo {
    /// An empty value counts as absent.
    pub fn set_if_absent(&mut self, field: Field, value: &str, source: FieldSource) {
        let value = value.trim();
        if value.is_empty() || self.given(field).is_some() {
            return;
        }

        let value = if field.is_secret() {
            value.into()
        } else {
            hide_stray_password(value)
        };
        self.0.push(FieldValue {
            field,
            // A clipped value stays too long, so `check` still refuses it.
            value: clip(&value, field.longest()).into(),
            source,
        });
    }

    /// For a source that outranks one that was read before it.
    pub fn replace(&mut self, field: Field, value: &str, source: FieldSource) {
        self.remove(field);
        self.set_if_absent(field, value, source);
    }

    pub fn given(&self, field: Field) -> Option<&FieldValue> {
        self.0.iter().find(|given| given.field == field)
    }

    pub fn get(&self, field: Field) -> Option<&str> {
        self.given(field).map(|given| given.value.as_str())
    }

    pub fn iter(&self) -> impl Iterator<Item = &FieldValue> {
        self.0.iter()
    }

    pub fn mode(&self) -> Option<Mode> {
        self.get(Field::Mode)?.parse().ok()
    }

    /// The node that the request is addressed to.
    pub fn destination(&self) -> Option<&str> {
        self.get(Field::FinalDestination).or(self.get(Field::To))
    }

    /// The nodes that the message has been at.
    pub fn visited(&self) -> impl Iterator<Item = &str> {
        let trail = self.get(Field::VisitedNodes).unwrap_or_default();
        trail
            .split('|')
            .map(str::trim)
            .filter(|node| !node.is_empty())
    }

    /// The operation and the version as the request gives them, with no catalog to ask.
    pub fn operation_name(&self) -> Option<OperationName<'_>> {
        let guessed = OperationName::guess(self.get(Field::Operation)?);
        Some(OperationName {
            version: self.get(Field::Version).or(guessed.version),
            ..guessed
        })
    }

    /// The key that tells a repeat from a new message.
    pub fn duplicate_key(&self) -> Option<&str> {
        if let Some(key) = self.get(Field::ExternalMessageId) {
            return Some(key);
        }

        let id = self.given(Field::TransactionId)?;
        (id.source == FieldSource::Wrapper).then_some(id.value.as_str())
    }

    pub fn chunk(&self) -> Option<Chunk> {
        Some(Chunk {
            number: self.get(Field::DataChunk)?.parse().ok()?,
            count: self.get(Field::DataChunkCount)?.parse().ok()?,
        })
    }

    /// `NAME.v1` and MessageVersion both give the version. Where they differ, the stronger source
    /// stands.
    pub fn settle_version(&mut self) {
        let (Some(version), Some(name)) =
            (self.given(Field::Version), self.given(Field::Operation))
        else {
            return;
        };
        let in_name = OperationName::guess(&name.value);
        if in_name.version.is_none_or(|own| own == version.value) {
            return;
        }

        match name.source.cmp(&version.source) {
            Ordering::Less => self.remove(Field::Version),
            Ordering::Greater => {
                let operation = in_name.operation.to_owned();
                self.replace(Field::Operation, &operation, name.source);
            }
            Ordering::Equal => {}
        }
    }

    /// Replaces every password by stars.
    pub fn hide_secrets(&mut self) {
        for given in &mut self.0 {
            if given.field.is_secret() {
                given.value = "***".into();
            }
        }
    }

    /// Refuses values that have no meaning, whatever the catalog holds.
    pub fn check(&self) -> Result<(), Refusal> {
        if let Some(FieldValue { field, .. }) = self.iter().find(|given| given.is_too_long()) {
            let limit = field.longest();
            let explanation =
                format!("{field} is longer than the limit of {limit} characters. Shorten it.");
            return Err(Refusal::new(Reason::TooLarge, explanation));
        }

        let has_nul = |given: &&FieldValue| given.value.as_bytes().contains(&0);
        if let Some(FieldValue { field, .. }) = self.iter().find(has_nul) {
            let explanation = format!("{field} has a NUL in it. Remove it.");
            return Err(Refusal::new(Reason::BadEnvelope, explanation));
        }

        if let Some(Err(problem)) = self.get(Field::Mode).map(str::parse::<Mode>) {
            let explanation = format!("The OperationType {problem}. Correct it, or leave it out.");
            return Err(Refusal::new(Reason::BadEnvelope, explanation));
        }

        self.check_chunk()
    }

    fn check_chunk(&self) -> Result<(), Refusal> {
        if self.get(Field::DataChunk).is_none() && self.get(Field::DataChunkCount).is_none() {
            return Ok(());
        }

        let Chunk { number, count } = self.chunk().unwrap_or_default();
        if !(1..=count).contains(&number) || count > MAX_CHUNKS {
            let explanation = format!(
                "DataChunk and DataChunkCount go together, and number a segment from 1 up to the \
                 count (at most {MAX_CHUNKS})."
            );
            return Err(Refusal::new(Reason::BadEnvelope, explanation));
        }

        if count > 1 && self.duplicate_key().is_none() {
            let explanation = "The segments of one message are joined by their ExternalMessageID. \
                               Send the same one with each.";
            return Err(Refusal::new(Reason::BadEnvelope, explanation));
        }
        Ok(())
    }

    fn remove(&mut self, field: Field) {
        self.0.retain(|given| given.field != field);
    }
}

impl FieldValue {
    fn is_too_long(&self) -> bool {
        let limit = self.field.longest();
        self.value.len() > limit && self.value.chars().count() > limit
    }
}

/// A mistyped separator leaves the password inside another value, which would then be logged.
fn hide_stray_password(value: &str) -> Cow<'_, str> {
    const NAME: &str = "password";

    for equals in memchr::memchr_iter(b'=', value.as_bytes()) {
        let before = value.get(equals.saturating_sub(NAME.len())..equals);
        if before.is_some_and(|name| name.eq_ignore_ascii_case(NAME)) {
            return format!("{}=***", &value[..equals]).into();
        }
    }
    value.into()
}
