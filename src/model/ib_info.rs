use std::cmp::Ordering;
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashMap;
use serde::Serialize;

use super::{Mode, Reason, Refusal, clip, keywords};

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

#[derive(Clone, Debug, Serialize)]
pub struct FieldValue {
    #[serde(rename = "name")]
    pub field: Field,
    pub value: CompactString,
    pub source: FieldSource,
}

/// What a request says about itself. The first offer of each field stands, so connectors offer the strongest source first.
#[derive(Clone, Debug, Default, Serialize)]
pub struct IbInfo(Vec<FieldValue>);

const LONGEST_VALUE: usize = 254;
const LONGEST_TRAIL: usize = 2000;
const LONGEST_MESSAGE_ID: usize = 70;
const MOST_CHUNKS: u32 = 100_000;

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
            let usual = Field::ALL[..=Field::User as usize]
                .iter()
                .map(|field| (field.word(), *field));
            usual
                .chain(ALIASES)
                .map(|(name, field)| (name.to_ascii_lowercase(), field))
                .collect()
        });
        BY_NAME.get(name).copied()
    }

    /// As PeopleSoft spells them on the way out.
    pub fn header_names() -> impl Iterator<Item = &'static str> {
        Self::ALL.iter().map(|field| field.word()).chain([
            "ExternalOperationName",
            "NonRepudiation",
            "SOAPAction",
        ])
    }

    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::UserPassword)
    }

    /// In characters.
    pub fn longest(self) -> usize {
        match self {
            Self::ExternalMessageId => LONGEST_MESSAGE_ID,
            Self::VisitedNodes => LONGEST_TRAIL,
            _ => LONGEST_VALUE,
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
        // A mistyped separator leaves the password inside another value, which would then be logged.
        let stray = memchr::memchr_iter(b'=', value.as_bytes()).find(|at| {
            value
                .get(at.saturating_sub(8)..*at)
                .is_some_and(|name| name.eq_ignore_ascii_case("password"))
        });
        let hidden = stray
            .filter(|_| !field.is_secret())
            .map(|at| format!("{}=***", &value[..at]));
        let value = hidden.as_deref().unwrap_or(value);
        // Clipped values stay too long, so `check` still refuses them.
        self.0.push(FieldValue {
            field,
            value: clip(value, field.longest()).into(),
            source,
        });
    }

    /// For a source that outranks one that was offered before it.
    pub fn replace(&mut self, field: Field, value: &str, source: FieldSource) {
        self.0.retain(|given| given.field != field);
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

    pub fn destination(&self) -> Option<&str> {
        self.get(Field::FinalDestination).or(self.get(Field::To))
    }

    pub fn visited(&self) -> impl Iterator<Item = &str> {
        self.get(Field::VisitedNodes)
            .into_iter()
            .flat_map(|trail| trail.split('|'))
            .map(str::trim)
            .filter(|node| !node.is_empty())
    }

    /// The key that tells a repeat from a new message.
    pub fn duplicate_key(&self) -> Option<&str> {
        let from_ib_info = self
            .given(Field::TransactionId)
            .filter(|given| given.source == FieldSource::Wrapper);
        self.get(Field::ExternalMessageId)
            .or(from_ib_info.map(|given| given.value.as_str()))
    }

    /// Segment n of m, when a message comes in several requests.
    pub fn chunk(&self) -> Option<(u32, u32)> {
        let number = |field| self.get(field)?.parse().ok();
        number(Field::DataChunk).zip(number(Field::DataChunkCount))
    }

    /// `NAME.v1` and MessageVersion both give the version. Where they differ, the stronger source stands.
    pub fn settle_version(&mut self) {
        let Some((name, version)) = self.given(Field::Operation).zip(self.given(Field::Version))
        else {
            return;
        };
        let Some((stem, _)) = name
            .value
            .split_once('.')
            .filter(|(_, own)| *own != version.value)
        else {
            return;
        };
        let (stem, source) = (stem.to_owned(), name.source);
        match source.cmp(&version.source) {
            Ordering::Less => self.0.retain(|given| given.field != Field::Version),
            Ordering::Greater => self.replace(Field::Operation, &stem, source),
            Ordering::Equal => {}
        }
    }

    /// Replaces every password by stars.
    pub fn hide_secrets(&mut self) {
        for given in self.0.iter_mut().filter(|given| given.field.is_secret()) {
            given.value = "***".into();
        }
    }

    /// Refuses values that have no meaning, whatever the catalog holds.
    pub fn check(&self) -> Result<(), Refusal> {
        let too_long = |given: &&FieldValue| {
            given.value.len() > given.field.longest()
                && given.value.chars().count() > given.field.longest()
        };
        if let Some(FieldValue { field, .. }) = self.0.iter().find(too_long) {
            let explanation = format!(
                "{field} is longer than the limit of {} characters. Shorten it.",
                field.longest()
            );
            return Err(Refusal::new(Reason::TooLarge, explanation));
        }
        let bad = |explanation: String| Err(Refusal::new(Reason::BadEnvelope, explanation));
        if let Some(FieldValue { field, .. }) = self
            .0
            .iter()
            .find(|given| given.value.as_bytes().contains(&0))
        {
            return bad(format!("{field} has a NUL in it. Remove it."));
        }
        if let Some(Err(problem)) = self.get(Field::Mode).map(str::parse::<Mode>) {
            return bad(format!(
                "The OperationType {problem}. Correct it, or leave it out."
            ));
        }
        let in_chunks = self
            .get(Field::DataChunk)
            .or(self.get(Field::DataChunkCount))
            .is_some();
        if in_chunks
            && !self
                .chunk()
                .is_some_and(|(n, of)| (1..=of).contains(&n) && of <= MOST_CHUNKS)
        {
            return bad(format!(
                "DataChunk and DataChunkCount go together, and number a segment from 1 up to the count (at most {MOST_CHUNKS})."
            ));
        }
        if self.chunk().is_some_and(|(_, of)| of > 1) && self.duplicate_key().is_none() {
            return bad(
                "The segments of one message are joined by their ExternalMessageID. Send the same one with each."
                    .into(),
            );
        }
        Ok(())
    }
}
