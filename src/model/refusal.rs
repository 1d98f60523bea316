use super::{MessageNumber, RawReply, clip, keywords, printable};

keywords! {
    /// Why a request was refused. When several apply, the first wins.
    pub enum Reason {
        TooLarge = "too-large",
        Busy = "busy",
        BadEnvelope = "bad-envelope",
        MissingNode = "missing-node",
        MissingOperation = "missing-operation",
        UnknownNode = "unknown-node",
        InactiveNode = "inactive-node",
        BadUser = "bad-user",
        BadPassword = "bad-password",
        WrongDestination = "wrong-destination",
        NoTransaction = "no-transaction",
        AmbiguousTransaction = "ambiguous-transaction",
        Loop = "loop",
        NotAuthorized = "not-authorized",
        NotText = "not-text",
        BadCompression = "bad-compression",
        InvalidBody = "invalid-body",
        BadXml = "bad-xml",
        Duplicate = "duplicate",
        NoHandler = "no-handler",
        HandlerError = "handler-error",
        TargetUnreachable = "target-unreachable",
        TargetError = "target-error",
        TargetTimeout = "target-timeout",
    }
}

keywords! {
    /// The kinds of `bad-user` that a gateway may tell from a wrong password.
    pub enum UserFault {
        Unknown = "unknown-user",
        NoPassword = "no-user-password",
    }
}

/// An entry of the message catalogue. `%1` and `%2` in its text stand for parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CatalogueEntry {
    pub set: u16,
    pub number: u32,
    pub text: &'static str,
}

/// PeopleSoft's error, and beside it psigw's explanation.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub reason: Reason,
    pub user_fault: Option<UserFault>,
    pub entry: &'static CatalogueEntry,
    /// A stub's or a fault's, in place of the entry's.
    pub chosen_number: Option<MessageNumber>,
    pub parameters: Vec<String>,
    /// The cause and the fix, in words that any sender may see.
    pub explanation: String,
    /// More help, which names other catalog entries and so is not for strangers.
    pub hint: Option<String>,
    pub form: Option<Box<ErrorForm>>,
}

/// A built-in service's or a recording's own way of writing an error, on the connector that it is called by.
#[derive(Clone, Debug)]
pub enum ErrorForm {
    /// The XML inside a SOAP fault's `detail`.
    FaultDetail(String),
    /// The whole body of a REST reply.
    Json(String),
    Raw(RawReply),
}

macro_rules! entry {
    ($set:literal, $number:literal, $text:literal) => {
        &CatalogueEntry {
            set: $set,
            number: $number,
            text: $text,
        }
    };
}

const UNKNOWN_USER: &CatalogueEntry = entry!(158, 55, "UserName not defined in database.");

impl Reason {
    /// Numbers from 90001 up are psigw's own.
    pub fn entry(self) -> &'static CatalogueEntry {
        match self {
            Self::TooLarge => entry!(158, 90001, "%1"),
            Self::Busy => entry!(158, 90002, "%1"),
            Self::BadEnvelope => entry!(158, 10501, "The message being processed is invalid"),
            Self::MissingNode => entry!(158, 90003, "%1"),
            Self::MissingOperation => entry!(158, 90004, "%1"),
            Self::UnknownNode => entry!(158, 90005, "%1"),
            Self::InactiveNode => entry!(158, 90006, "%1"),
            Self::BadUser => entry!(158, 45, "User password failed."),
            Self::BadPassword => entry!(
                158,
                454,
                "Integration Service: Authentication failed for node %1."
            ),
            Self::WrongDestination => {
                entry!(158, 506, "Destination node does not match local node.")
            }
            Self::NoTransaction => {
                entry!(
                    158,
                    505,
                    "Unable to find a Routing corresponding to the incoming request message."
                )
            }
            Self::AmbiguousTransaction => entry!(158, 90007, "%1"),
            Self::Loop => entry!(158, 90008, "%1"),
            Self::NotAuthorized => entry!(
                158,
                536,
                "User %1 not authorized to invoke Service Operation %2."
            ),
            Self::NotText => entry!(158, 90009, "%1"),
            Self::BadCompression => entry!(158, 90010, "%1"),
            Self::InvalidBody => entry!(158, 90011, "%1"),
            Self::BadXml => entry!(159, 5, "XML parser error %1 %2"),
            Self::Duplicate => entry!(158, 90012, "%1"),
            Self::NoHandler | Self::HandlerError => entry!(158, 10001, "%1"),
            Self::TargetUnreachable => entry!(
                158,
                10721,
                "Integration Gateway - External System Contact Error"
            ),
            Self::TargetError => entry!(158, 90013, "%1"),
            Self::TargetTimeout => entry!(158, 90014, "%1"),
        }
    }
}

impl CatalogueEntry {
    pub fn message_number(&self) -> MessageNumber {
        MessageNumber {
            set: self.set,
            number: self.number,
        }
    }

    pub fn fill(text: &str, parameters: &[String]) -> String {
        let mut pieces = text.split('%');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let digit = piece.bytes().next().unwrap_or_default();
            if let Some(parameter) = parameters.get(usize::from(digit.wrapping_sub(b'1'))) {
                filled += parameter;
            }
            filled += piece.get(1..).unwrap_or_default();
        }
        filled
    }
}

impl Refusal {
    pub fn new(reason: Reason, explanation: impl AsRef<str>) -> Self {
        let explanation = tidy(explanation.as_ref());
        let entry = reason.entry();
        let parameters = if entry.text == "%1" {
            vec![explanation.clone()]
        } else {
            Vec::new()
        };
        Self {
            reason,
            user_fault: None,
            entry,
            chosen_number: None,
            parameters,
            explanation,
            hint: None,
            form: None,
        }
    }

    /// `bad-user` has a second number, for a user who does not exist.
    pub fn unknown_user(explanation: impl AsRef<str>) -> Self {
        Self::new(Reason::BadUser, explanation).with_user_fault(UserFault::Unknown)
    }

    pub fn with_user_fault(self, fault: UserFault) -> Self {
        let entry = match fault {
            UserFault::Unknown => UNKNOWN_USER,
            UserFault::NoPassword => self.entry,
        };
        Self {
            user_fault: Some(fault),
            entry,
            ..self
        }
    }

    /// With a number that a test chose, and its `text` unless that is empty.
    pub fn with_number(self, number: MessageNumber, text: &str) -> Self {
        let numbered = Self {
            chosen_number: Some(number),
            ..self
        };

        if !text.is_empty() {
            Self {
                entry: Reason::HandlerError.entry(),
                ..numbered.with_parameters([text])
            }
        } else if numbered.reason == Reason::BadUser && number == UNKNOWN_USER.message_number() {
            numbered.with_user_fault(UserFault::Unknown)
        } else {
            numbered
        }
    }

    pub fn with_parameters<const N: usize>(self, parameters: [&str; N]) -> Self {
        Self {
            parameters: parameters.into_iter().map(tidy).collect(),
            ..self
        }
    }

    pub fn with_form(self, form: ErrorForm) -> Self {
        Self {
            form: Some(form.into()),
            ..self
        }
    }

    pub fn with_explanation(self, explanation: String) -> Self {
        Self {
            explanation: tidy(&explanation),
            ..self
        }
    }

    pub fn with_hint(self, hint: impl Into<Option<String>>) -> Self {
        Self {
            hint: hint.into().as_deref().map(tidy),
            ..self
        }
    }

    pub fn number(&self) -> MessageNumber {
        self.chosen_number.unwrap_or(self.entry.message_number())
    }

    /// The text that PeopleSoft would give.
    pub fn text(&self) -> String {
        CatalogueEntry::fill(self.entry.text, &self.parameters)
    }

    /// 10 asks the sender to try again later.
    pub fn status_code(&self) -> u8 {
        if self.reason == Reason::Busy { 10 } else { 20 }
    }

    pub fn full_explanation(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{} {hint}", self.explanation),
            None => self.explanation.clone(),
        }
    }
}

/// Explanations quote senders, and end up in headers and logs.
fn tidy(text: &str) -> String {
    printable(&clip(text, 1200)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_never_read_as_a_placeholder() {
        let refusal = Refusal::new(Reason::NotAuthorized, "").with_parameters(["100%2", "OP"]);
        assert_eq!(
            refusal.text(),
            "User 100%2 not authorized to invoke Service Operation OP."
        );
    }
}
