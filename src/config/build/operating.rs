//! `[[operator]]` and `[[alert]]`.

use http::Uri;

use super::name::{UniqueEntries, name};
use super::secret::secret;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{AlertTable, At, File, OperatorTable};
use crate::config::{Access, Operator, Webhook};
use crate::model::{HumanDuration, Secret};

const DEFAULT_AFTER: HumanDuration = HumanDuration::seconds(5 * 60);
const DEFAULT_BACKLOG_AGE: HumanDuration = HumanDuration::seconds(15 * 60);

/// `access` has the tokens of `[admin]`, from which theirs must differ too.
pub(super) fn operators(file: &File, access: &Access, report: &mut Diagnostics) -> Vec<Operator> {
    let mut tokens: Vec<Secret> = access
        .token
        .iter()
        .chain(&access.read_token)
        .cloned()
        .collect();
    let mut operators = UniqueEntries::new("operator");

    for table in &file.operator {
        let Some(operator) = operator(table, report) else {
            continue;
        };
        if tokens.contains(&operator.token) {
            let message = "this operator's token is somebody else's too. Give each their own.";
            report.error(table.name.span(), message);
        }

        tokens.push(operator.token.clone());
        operators.add_as(operator.name.clone(), &table.name, operator, report);
    }
    operators.finish().into_values().collect()
}

fn operator(table: &OperatorTable, report: &mut Diagnostics) -> Option<Operator> {
    let token = secret(&table.token, &table.token_env, report);
    let is_sendable = |token: &Secret| {
        let text = token.reveal();
        !text.is_empty() && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
    };
    match &token {
        None if table.token_env.is_none() => {
            report.error(
                table.name.span(),
                "an operator needs a token or a token_env.",
            );
        }
        Some(token) if !is_sendable(token) => {
            let message = "a token goes into an HTTP header. Write it in printable ASCII.";
            report.error(table.name.span(), message);
        }
        _ => {}
    }

    Some(Operator {
        name: name(&table.name, report),
        token: token?,
        role: table.role,
    })
}

pub(super) fn webhooks(file: &File, report: &mut Diagnostics) -> Vec<Webhook> {
    let mut webhooks: Vec<Webhook> = Vec::new();
    for table in &file.alert {
        let Some(url) = webhook_url(table, report) else {
            continue;
        };
        if webhooks.iter().any(|earlier| earlier.url == url) {
            report.error(
                table.span(),
                "an earlier [[alert]] has this url. Remove one.",
            );
        }

        webhooks.push(Webhook {
            url,
            after: table.after.unwrap_or(DEFAULT_AFTER),
            backlog_age: table.backlog_age.unwrap_or(DEFAULT_BACKLOG_AGE),
        });
    }
    webhooks
}

fn webhook_url(table: &At<AlertTable>, report: &mut Diagnostics) -> Option<Uri> {
    let text = secret(&table.url, &table.url_env, report);
    if text.is_none() && table.url_env.is_none() {
        report.error(table.span(), "an alert needs a url or a url_env.");
    }

    let is_usable = |url: &Uri| {
        let has_no_user = url.authority().is_some_and(|it| !it.as_str().contains('@'));
        has_no_user && matches!(url.scheme_str(), Some("http" | "https"))
    };
    let url = text?.reveal().parse().ok().filter(is_usable);
    if url.is_none() {
        let message = "an alert's url is written like \"https://chat.example.edu/hook\", with no \
                       user or password.";
        report.error(table.span(), message);
    }
    url
}
