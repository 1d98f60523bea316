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
        (Some(secret), None) => trimmed(secret.reveal()),
        (None, Some(variable)) if !report.needs_secrets => from_environment(variable).ok(),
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
    let value = std::env::var(variable).unwrap_or_default();
    trimmed(&value).ok_or_else(|| {
        format!("the environment variable {variable} is not set. Set it before psigw starts.")
    })
}

/// White space alone is no secret.
fn trimmed(text: &str) -> Option<Secret> {
    let text = text.trim();
    (!text.is_empty()).then(|| Secret::new(text))
}

#[cfg(test)]
mod tests {
    use super::trimmed;

    #[test]
    fn white_space_is_no_part_of_a_secret() {
        assert_eq!(trimmed(" s3cret\n").unwrap().reveal(), "s3cret");
        assert!(trimmed(" \n").is_none());
    }
}
