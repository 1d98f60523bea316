//! The pauses that people have set.

use super::database::Database;
use super::error::Result;
use super::transaction::{NO_QUEUE, Tx};
use super::value::{read_all, values};
use super::{Pause, Store};

impl Store {
    /// Pauses or resumes, and records who did.
    pub async fn set_paused(&self, pause: Pause, is_paused: bool, by: String) -> Result<()> {
        let job = move |tx: &mut Tx| tx.set_paused(&pause, is_paused, &by);
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }
}

impl Tx<'_> {
    fn set_paused(&mut self, pause: &Pause, is_paused: bool, by: &str) -> Result<()> {
        let sql = if is_paused {
            "INSERT INTO PSIGW_PAUSE (SCOPE, NAME) VALUES (?1, ?2) ON CONFLICT DO NOTHING"
        } else {
            "DELETE FROM PSIGW_PAUSE WHERE SCOPE = ?1 AND NAME = ?2"
        };
        self.write(sql, values![pause.scope.word(), &pause.name])?;

        // The jobs that follow in this transaction go by it too.
        self.pauses = read_pauses(self.database)?;
        self.effects.made_work = true;
        self.mirror_pauses()?;

        let action = if is_paused { "pause" } else { "resume" };
        self.record_action(&pause.to_string(), by, action, "", None)
    }
}

pub(super) fn read_pauses(database: &mut dyn Database) -> Result<Vec<Pause>> {
    let sql = "SELECT SCOPE, NAME FROM PSIGW_PAUSE ORDER BY SCOPE, NAME";
    let pauses = read_all(database.read(sql, &[])?, |row| {
        Ok(Pause {
            scope: row.parse("what is paused")?,
            name: row.text()?,
        })
    });
    pauses.map_err(|error| error.at("PSIGW_PAUSE"))
}
