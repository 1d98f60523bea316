//! Passwords and tokens, given in place or by the name of an environment variable.

use crate::config::diagnostics::Diagnostics;
use crate::config::file::At;
use crate::model::Secret;

/// The secret of a key and its `_env` twin. It is trimmed, as a request's values are.
pub(super) fn secret(
    in_place: &Option<Secret>,
    variable: &Option<At<String>>,
    report: &mut Diagnostics,
) -> Option<Secret> {
    match (in_place, variable) {
        (None, None) => None,
        (Some(secret), None) => match secret.reveal().trim() {
            "" => None,
            text => Some(Secret::new(text)),
        },
        (None, Some(variable)) => report.ok(variable.span(), from_environment(variable)),
        (Some(_), Some(variable)) => {
            report.error(
                variable.span(),
                "give the secret in place or by an environment variable, but not both.",
            );
            None
        }
    }
}

fn from_environment(variable: &str) -> Result<Secret, String> {
    match std::env::var(variable) {
        Ok(value) if !value.is_empty() => Ok(Secret::new(value.trim())),
        _ => Err(format!(
            "the environment variable {variable} is not set. Set it before psigw starts."
        )),
    }
}
