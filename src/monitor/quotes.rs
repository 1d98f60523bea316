//! Explanations for those who may see no bodies. A target's error or a failed check can quote one.

use crate::model::Reason;

pub const QUOTE_LEFT_OUT: &str = "The details may quote a body, and are left out for this token.";

/// `reason` is `None` for one that this psigw does not know.
pub fn without_quotes(reason: Option<Reason>, explanation: &str) -> String {
    use Reason::*;
    let Some(reason) = reason else {
        return QUOTE_LEFT_OUT.into();
    };
    if !matches!(
        reason,
        TargetError | HandlerError | InvalidBody | BadXml | BadEnvelope | NoHandler
    ) {
        return explanation.into();
    }

    match explanation.split_once(": ") {
        Some((start, _)) if is_only_a_status(start) => format!("{start}. {QUOTE_LEFT_OUT}"),
        _ => format!("It failed as {reason}. {QUOTE_LEFT_OUT}"),
    }
}

/// Keeps which routing it was. The cause can come from the body.
pub fn without_cause_of_filtering(explanation: &str) -> String {
    match explanation.split_once(" filtered it out: ") {
        Some((routing, _)) => format!("{routing} filtered it out. {QUOTE_LEFT_OUT}"),
        None => format!("It was filtered out, in whole or in part. {QUOTE_LEFT_OUT}"),
    }
}

/// Such as "The node BADGES answered HTTP 400".
fn is_only_a_status(text: &str) -> bool {
    let is_about_a_target = text.starts_with("The node ") || text.starts_with("The handler ");
    let status = text
        .rsplit_once(" answered HTTP ")
        .map(|(_, status)| status);
    is_about_a_target && status.is_some_and(|status| status.parse::<u16>().is_ok())
}
