//! What a gateway is started with, and the configs that do not fit it.

use std::net::SocketAddr;

use super::FallbackToken;
use crate::catalog::Catalog;
use crate::config::{Config, Origin};
use crate::harness::RecordOptions;
use crate::model::RoutingType;
use crate::store::Location;

/// The flags of `psigw serve`.
#[derive(Clone)]
pub struct Options {
    pub config: Origin,
    pub listen: String,
    pub admin: String,
    pub store: Option<Location>,
    pub token: Option<FallbackToken>,
    pub learn: bool,
    pub record: Option<RecordOptions>,
}

impl Options {
    /// Reads the config, and refuses one that these options cannot serve.
    pub(super) fn load(&self) -> Result<Config, String> {
        let mut config = Config::load(&self.config).map_err(|problems| problems.to_string())?;
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }

        if self.store.is_none()
            && let Some(receiver) = needs_a_store(&config.catalog)
        {
            return Err(format!(
                "--store none discards messages, and the catalog has {receiver}, which would \
                 never get them. Use a SQLite file, memory or PostgreSQL."
            ));
        }

        if let Some(token) = &self.token {
            token.apply_to(&mut config.settings.access);
        }
        Ok(config)
    }
}

pub(super) fn check_admin_access(config: &Config, admin: SocketAddr) -> Result<(), String> {
    if admin.ip().is_loopback() || config.settings.access.needs_token() {
        return Ok(());
    }
    Err(format!(
        "the admin address {admin} is not on loopback, so it needs a token. Set PSIGW_TOKEN, or \
         token under [admin] in the config."
    ))
}

/// A receiver of asynchronous messages, if the catalog has one.
fn needs_a_store(catalog: &Catalog) -> Option<String> {
    let routings = || catalog.definitions().transactions.iter();
    let outbound =
        routings().find(|routing| routing.kind == RoutingType::OutboundAsync && routing.active);
    if let Some(routing) = outbound {
        return Some(format!(
            "the outbound transaction {routing} to {}",
            routing.node
        ));
    }

    let has_handler = |name| {
        let operation = catalog.operation(name);
        operation.is_some_and(|operation| operation.async_reply || !operation.handlers.is_empty())
    };
    let handled = routings().find(|routing| {
        routing.kind == RoutingType::InboundAsync && has_handler(&routing.operation)
    })?;
    Some(format!("a handler for {handled}"))
}
