//! Which gateway sends alerts, and what it leaves for the one that takes over.

use std::time::Duration;

use super::Store;
use super::error::Result;
use super::transaction::{MACHINE, NO_QUEUE, Tx};
use super::value::{columns, read_all, values};

/// What the gateway that sends alerts learns each time that it renews that duty.
pub struct AlertTurn {
    /// As it was last saved, by whichever gateway.
    pub ledger: String,
    /// The duty was another gateway's until now, or nobody's.
    pub is_taken_over: bool,
    /// The gateways that have refused a changed config.
    pub refused_reloads: Vec<String>,
}

impl Store {
    /// Takes or keeps the duty for `lease`, on behalf of the gateway at `path` on this machine.
    /// `None` if another has it. `ledger` is saved if this one had it all along.
    pub async fn alert_turn(
        &self,
        path: String,
        has_refused_reload: bool,
        ledger: Option<String>,
        lease: Duration,
    ) -> Result<Option<AlertTurn>> {
        let is_shared = self.is_shared();
        let job = move |tx: &mut Tx| {
            let sql = "UPDATE PSAPMSGDOMSTAT SET PSIGW_REFUSED_RELOAD = ?3 \
                       WHERE MACHINENAME = ?1 AND APPSERVER_PATH = ?2";
            tx.write(
                sql,
                values![&*MACHINE, &path, i64::from(has_refused_reload)],
            )?;

            let gateway = format!("{path} on {}", *MACHINE);
            tx.alert_turn(&gateway, ledger.as_deref(), lease, is_shared)
        };
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }
}

impl Tx<'_> {
    fn alert_turn(
        &mut self,
        gateway: &str,
        new_ledger: Option<&str>,
        lease: Duration,
        is_shared: bool,
    ) -> Result<Option<AlertTurn>> {
        let sql = "SELECT GATEWAY, DUE, LEDGER FROM PSIGW_ALERTS";
        let (holder, due, mut ledger) = match self.database.read_one(sql, &[])? {
            Some(mut row) => (row.text()?, row.time()?, row.text()?),
            None => {
                let row = columns!["GATEWAY" => "", "DUE" => self.now, "LEDGER" => ""];
                self.insert("PSIGW_ALERTS", row)?;
                (String::new(), self.now, String::new())
            }
        };
        let is_taken_over = holder != gateway;
        if is_taken_over && is_shared && due > self.now {
            return Ok(None);
        }

        let sql = "UPDATE PSIGW_ALERTS SET GATEWAY = ?1, DUE = ?2";
        self.write(sql, values![gateway, self.now + lease])?;
        if let Some(new_ledger) = new_ledger.filter(|_| !is_taken_over) {
            self.write("UPDATE PSIGW_ALERTS SET LEDGER = ?1", values![new_ledger])?;
            new_ledger.clone_into(&mut ledger);
        }

        let sql = "SELECT APPSERVER_PATH, MACHINENAME FROM PSAPMSGDOMSTAT \
                   WHERE PSIGW_REFUSED_RELOAD = 1 ORDER BY 2, 1";
        let refused_reloads = read_all(self.database.read(sql, &[])?, |row| {
            Ok(format!("{} on {}", row.text()?, row.text()?))
        })?;
        Ok(Some(AlertTurn {
            ledger,
            is_taken_over,
            refused_reloads,
        }))
    }
}
