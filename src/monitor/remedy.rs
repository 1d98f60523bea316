//! What to look at when an item is in Error.

use crate::model::Reason;
use crate::target::GOT_NO_TOKEN;

/// The start of a sentence. `reason` is `None` for one that this psigw does not know.
pub(super) fn remedy(reason: Option<Reason>, explanation: &str) -> &'static str {
    use Reason::*;

    // What follows may quote a reply.
    let (subject, answer) = explanation
        .split_once(" answered ")
        .unwrap_or((explanation, ""));
    if subject.contains(GOT_NO_TOKEN) {
        return "Mend that in the config or at the token service";
    }

    match (reason, http_status(answer)) {
        (_, Some(401 | 403 | 407)) => "Check the credentials in the config, and their rights",
        (_, Some(300..400 | 404 | 405 | 410)) => "Check the address and the method of the request",
        (_, Some(400..500)) => {
            "It refused what it was sent. Edit the body, or mend the transform or the receiver"
        }
        (_, Some(_)) => "The receiver failed, so look in its log. Mend that",
        (Some(NoTransaction | UnknownNode | InactiveNode | NoHandler), _) => "Mend the config",
        _ => "Mend that or edit the body",
    }
}

/// Of an answer such as "HTTP 422: no such employee".
fn http_status(answer: &str) -> Option<u16> {
    answer.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remedy_for(explanation: &str) -> &'static str {
        remedy(Some(Reason::TargetError), explanation)
    }

    #[test]
    fn the_status_decides_where_to_look() {
        for (status, expected) in [
            (302, "address"),
            (401, "credentials"),
            (404, "address"),
            (422, "Edit the body"),
            (500, "its log"),
        ] {
            let remedy = remedy_for(&format!("Piece 1: The node A answered HTTP {status}: no"));
            assert!(remedy.contains(expected), "{status}: {remedy}");
        }
    }

    #[test]
    fn a_refused_token_request_is_not_blamed_on_the_body() {
        let explanation = format!(
            "The node A {GOT_NO_TOKEN}. Its token service at h answered HTTP 400 (invalid_client)."
        );
        assert!(remedy_for(&explanation).ends_with("at the token service"));
    }
}
