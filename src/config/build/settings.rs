//! The tables that are not the catalog: `[limits]`, `[delivery]`, `[archive]`, `[admin]`, `[tls]`.

use super::certificate::identity;
use super::operating::{operators, webhooks};
use super::secret::secret;
use crate::config::diagnostics::Diagnostics;
use crate::config::file::{AdminTable, At, File};
use crate::config::{Access, ArchiveSettings, DeliverySettings, Limits, Settings};

pub(super) fn settings(file: &File, report: &mut Diagnostics) -> Settings {
    let mut access = match &file.admin {
        Some(admin) => access(admin, file, report),
        None => Access::default(),
    };
    access.operators = operators(file, &access, report);

    Settings {
        limits: checked(file.limits.as_ref(), report),
        delivery: checked(file.delivery.as_ref(), report),
        archive: checked(file.archive.as_ref(), report),
        access,
        webhooks: webhooks(file, report),
        tls: file.tls.as_ref().and_then(|tls| identity(tls, report)),
        full_explanations: file.gateway.full_explanations,
    }
}

fn access(admin: &At<AdminTable>, file: &File, report: &mut Diagnostics) -> Access {
    let token = secret(&admin.token, &admin.token_env, report);
    let read_token = secret(&admin.read_token, &admin.read_token_env, report);

    let has_token = token.is_some() || admin.token_env.is_some();
    if read_token.is_some() && !has_token && file.operator.is_empty() {
        report.error(
            admin.span(),
            "read_token restricts nothing while there is no token. Set token too.",
        );
    }
    if admin.tls && file.tls.is_none() {
        report.error(
            admin.span(),
            "tls = true uses the certificate of [tls]. Add that table.",
        );
    }

    Access {
        token,
        read_token,
        hosts: admin.hosts.clone(),
        tls: admin.tls,
        ..Access::default()
    }
}

/// The table's settings, or the defaults if the config leaves it out.
fn checked<T: PositiveKeys>(table: Option<&At<T>>, report: &mut Diagnostics) -> T {
    let Some(table) = table else {
        return T::default();
    };

    for (key, is_positive) in table.positive_keys() {
        if !is_positive {
            report.error(
                table.span(),
                format!("{key} must be more than zero. Raise it, or leave it out for the default."),
            );
        }
    }
    T::clone(table)
}

/// Settings of which some would stop the gateway's work if they were zero.
trait PositiveKeys: Clone + Default {
    /// Each key that must be more than zero, and whether it is.
    fn positive_keys(&self) -> Vec<(&'static str, bool)>;
}

impl PositiveKeys for Limits {
    fn positive_keys(&self) -> Vec<(&'static str, bool)> {
        vec![
            ("body", self.body.0 > 0),
            ("decoded", self.decoded.0 > 0),
            ("memory", self.memory.0 > 0),
            ("headers", self.headers.0 > 0),
            ("mime_parts", self.mime_parts > 0),
            ("xml_depth", self.xml_depth > 0),
            ("connections", self.connections > 0),
            ("idle", !self.idle.0.is_zero()),
            ("slow_sender", !self.slow_sender.0.is_zero()),
            ("handlers", self.handlers != Some(0)),
            ("backlog", self.backlog != Some(0)),
            (
                "backlog_size",
                self.backlog_size.is_none_or(|size| size.0 > 0),
            ),
            ("transform_time", !self.transform_time.0.is_zero()),
            ("transform_processes", self.transform_processes > 0),
        ]
    }
}

impl PositiveKeys for DeliverySettings {
    fn positive_keys(&self) -> Vec<(&'static str, bool)> {
        vec![
            ("timeout", !self.timeout.0.is_zero()),
            ("retry_delay", !self.retry_delay.0.is_zero()),
            ("workers", self.workers > 0),
            ("lease", !self.lease.0.is_zero()),
        ]
    }
}

impl PositiveKeys for ArchiveSettings {
    fn positive_keys(&self) -> Vec<(&'static str, bool)> {
        vec![("every", !self.every.0.is_zero())]
    }
}
