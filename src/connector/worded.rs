//! A refusal in the words that one connector gives it. A site's profile is looked up here.

use http::StatusCode;

use super::Connector;
use crate::body::xml::cdata;
use crate::model::{
    ANONYMOUS, Field, IbInfo, MessageNumber, Phrase, Placeholder, Profile, Reason, Refusal,
};

/// What PeopleSoftListeningConnector says of a post that is not MIME. It gives no text.
const NOT_MIME: MessageNumber = MessageNumber {
    set: 158,
    number: 10408,
};

/// Keeps the IBResponse out of any default namespace around it.
pub(super) const NO_NAMESPACE: &str = " xmlns=\"\"";

/// What a reply says of a refusal.
pub(super) struct Worded<'a> {
    pub refusal: &'a Refusal,
    pub number: MessageNumber,
    pub text: String,
    parameters: Vec<String>,
    /// False where the connector leaves out its message.
    has_message: bool,
    /// Whether the number follows the text. On REST it seldom does.
    shows_number: bool,
    /// In place of the connector's usual one.
    pub status: Option<StatusCode>,
}

impl<'a> Worded<'a> {
    pub fn new(
        refusal: &'a Refusal,
        connector: Connector,
        profile: &Profile,
        ib_info: &IbInfo,
    ) -> Self {
        let usual = Self::usual(refusal, connector);
        let changes = profile.changes(refusal, connector);
        let words = changes.words;

        let fill = |phrase: &Phrase| {
            phrase.fill(|placeholder| match placeholder {
                Placeholder::Node => ib_info.get(Field::Node).unwrap_or(ANONYMOUS),
                Placeholder::Operation => ib_info.get(Field::Operation).unwrap_or_default(),
                Placeholder::User => ib_info.get(Field::User).unwrap_or(ANONYMOUS),
                Placeholder::Destination => ib_info.destination().unwrap_or_default(),
                Placeholder::Detail => refusal.parameters.last().map_or("", String::as_str),
            })
        };
        let parameters = words.parameters.map(|all| all.iter().map(fill).collect());

        Self {
            refusal,
            number: refusal
                .chosen_number
                .or(words.number)
                .unwrap_or(usual.number),
            has_message: usual.has_message || words.text.is_some(),
            text: words.text.as_ref().map_or(usual.text, fill),
            parameters: parameters.unwrap_or(usual.parameters),
            shows_number: usual.shows_number || changes.has_own_number,
            status: changes.status,
        }
    }

    /// The text, and its number where the connector shows that.
    pub fn message(&self) -> String {
        if self.shows_number {
            self.number.after(&self.text)
        } else {
            self.text.clone()
        }
    }

    /// DefaultMessage and MessageParameters.
    pub fn message_elements(&self) -> String {
        if !self.has_message {
            return String::new();
        }

        let parameters: String = self
            .parameters
            .iter()
            .map(|value| format!("<Parameter>{}</Parameter>", cdata(value)))
            .collect();
        format!(
            "<DefaultMessage>{}</DefaultMessage>\
             <MessageParameters>{parameters}</MessageParameters>",
            cdata(&self.message())
        )
    }

    /// The IBResponse.
    pub fn error_element(&self) -> String {
        let set = format!("<MessageSet>{}</MessageSet>", self.number.set);
        self.ib_response("", &set)
    }

    /// The IBResponse in a SOAP fault, which has no MessageSet.
    pub fn fault_detail(&self) -> String {
        self.ib_response(NO_NAMESPACE, "")
    }

    fn ib_response(&self, attributes: &str, set: &str) -> String {
        format!(
            "<IBResponse type=\"error\"{attributes}>\
             <DefaultTitle>Integration Broker Response</DefaultTitle>\
             <StatusCode>{}</StatusCode>{set}<MessageID>{}</MessageID>{}</IBResponse>",
            self.refusal.status_code(),
            self.number.number,
            self.message_elements()
        )
    }

    /// With no profile.
    fn usual(refusal: &'a Refusal, connector: Connector) -> Self {
        let is_chosen = refusal.chosen_number.is_some();
        let mut worded = Self {
            refusal,
            number: refusal.number(),
            text: refusal.text(),
            parameters: refusal.parameters.clone(),
            has_message: true,
            shows_number: connector != Connector::Rest || is_chosen,
            status: None,
        };

        match (connector, refusal.reason) {
            _ if is_chosen => {}
            (Connector::PeopleSoft, Reason::BadEnvelope) => {
                worded.number = NOT_MIME;
                worded.has_message = false;
            }
            // Clients tell a wrong node from a missing routing only by this number.
            (Connector::Rest, Reason::WrongDestination) => {
                let entry = Reason::NoTransaction.entry();
                worded.number = entry.message_number();
                worded.text = entry.text.into();
                worded.shows_number = true;
            }
            _ => {}
        }
        worded
    }
}
