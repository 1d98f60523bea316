//! The gateways that are running, which PeopleSoft calls domains, and their dispatchers.

use std::time::Duration;

use super::database::Database;
use super::error::Result;
use super::transaction::{MACHINE, NO_QUEUE, Tx};
use super::value::{read_all, values};
use super::{Domain, Scope, Store};
use crate::model::Kind;

impl Store {
    /// Says that the gateway at `path` on this machine is running, and removes those that have been
    /// silent for `silence`.
    pub async fn check_in(&self, path: String, silence: Duration) -> Result<()> {
        let job = move |tx: &mut Tx| {
            let sql = "INSERT INTO PSAPMSGDOMSTAT \
                       (MACHINENAME, APPSERVER_PATH, DOMAIN_STATUS, LASTUPDDTTM) \
                       VALUES (?1, ?2, 'A', ?3) \
                       ON CONFLICT (MACHINENAME, APPSERVER_PATH) DO UPDATE SET LASTUPDDTTM = ?3";
            tx.write(sql, values![&*MACHINE, &path, tx.now])?;

            let sql = "DELETE FROM PSAPMSGDOMSTAT WHERE LASTUPDDTTM < ?1";
            tx.write(sql, values![tx.now - silence])?;
            tx.mirror_dispatchers()
        };
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }

    /// Says that the gateway at `path` on this machine has stopped.
    pub async fn check_out(&self, path: String) -> Result<()> {
        let job = move |tx: &mut Tx| {
            let sql = "DELETE FROM PSAPMSGDOMSTAT WHERE MACHINENAME = ?1 AND APPSERVER_PATH = ?2";
            tx.write(sql, values![&*MACHINE, &path])?;
            tx.mirror_dispatchers()
        };
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }
}

impl Tx<'_> {
    /// Shows the pauses in the rows of the running gateways and of their dispatchers.
    pub(super) fn mirror_dispatchers(&mut self) -> Result<()> {
        let is_paused = self.pauses.iter().any(|pause| pause.scope == Scope::Domain);
        let status = if is_paused { "I" } else { "A" };
        let sql = "UPDATE PSAPMSGDOMSTAT SET DOMAIN_STATUS = ?1 WHERE DOMAIN_STATUS <> ?1";
        self.write(sql, values![status])?;

        self.write("DELETE FROM PSAPMSGDSPSTAT", &[])?;
        let sql = "INSERT INTO PSAPMSGDSPSTAT \
                   (MACHINENAME, APPSERVER_PATH, DISPATCHERNAME, STATUSSTRING) \
                   SELECT MACHINENAME, APPSERVER_PATH, ?1, ?2 FROM PSAPMSGDOMSTAT";
        for kind in Kind::ALL {
            let is_paused = self.is_paused(*kind, NO_QUEUE, "");
            let status = if is_paused { "INACT" } else { "ACT" };
            self.write(sql, values![kind.dispatcher(), status])?;
        }
        Ok(())
    }
}

pub(super) fn read_domains(database: &mut dyn Database) -> Result<Vec<Domain>> {
    let sql = "SELECT MACHINENAME, APPSERVER_PATH FROM PSAPMSGDOMSTAT \
               ORDER BY MACHINENAME, APPSERVER_PATH";
    read_all(database.read(sql, &[])?, |row| {
        Ok(Domain {
            machine: row.text()?,
            path: row.text()?,
        })
    })
}
