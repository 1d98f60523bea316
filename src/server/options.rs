//! What a gateway is started with, and the configs that do not fit it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{Config, Origin};
use crate::model::{RoutingType, Secret};
use crate::store::Location;

#[derive(Clone)]
pub struct Options {
    pub config: Origin,
    pub listen: String,
    pub admin: String,
    pub store: Option<Location>,
    /// Stands in where the config has no admin token.
    pub token: Option<Secret>,
    pub learn: bool,
    /// A real gateway's address, and the file to record to.
    pub record: Option<(String, PathBuf)>,
}

impl Options {
    /// Reads the config, and refuses one that these options cannot serve.
    pub(super) fn load(&self, admin: Option<SocketAddr>) -> Result<Config, String> {
        let mut config = Config::load(&self.config).map_err(|problems| problems.to_string())?;
        config
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!("{warning}"));
        let access = &mut config.settings.access;
        access.token = access.token.take().or(self.token.clone());
        admin
            .into_iter()
            .try_for_each(|admin| needs_token(&config, admin))?;
        let definitions = config.catalog.definitions();
        let outbound = definitions
            .transactions
            .iter()
            .find(|row| row.kind == RoutingType::OutboundAsync && row.active)
            .map(|row| format!("the outbound transaction {row} to {}", row.node));
        let is_handled = |row: &&Arc<crate::model::Routing>| {
            row.kind == RoutingType::InboundAsync
                && config
                    .catalog
                    .operation(&row.operation)
                    .is_some_and(|operation| {
                        operation.async_reply || !operation.handlers.is_empty()
                    })
        };
        match outbound.or_else(|| {
            definitions
                .transactions
                .iter()
                .find(is_handled)
                .map(|row| format!("a handler for {row}"))
        }) {
            Some(needs_store) if self.store.is_none() => Err(format!(
                "--store none discards messages, and the catalog has {needs_store}, which would never get them. Use a SQLite file, memory or PostgreSQL."
            )),
            _ => Ok(config),
        }
    }
}

pub(super) fn needs_token(config: &Config, admin: SocketAddr) -> Result<(), String> {
    if admin.ip().is_loopback() || config.settings.access.token.is_some() {
        return Ok(());
    }
    Err(format!(
        "the admin address {admin} is not on loopback, so it needs a token. Set PSIGW_TOKEN, or token under [admin] in the config."
    ))
}
