//! The tables that only show things to an administrator's SQL: the config, the labels, and who is running.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::sql::{Result, values};
use super::tables::TABLES;
use super::transaction::{MACHINE, NO_QUEUE, Tx};
use super::{Scope, Store};
use crate::catalog::{Catalog, NodeKind};
use crate::model::{ANY_NODE, Kind, Mode, Reason, Refusal, Routing, Status};

const MIRRORS: [&str; 8] = [
    "PSMSGNODEDEFN",
    "PSNODETRX",
    "PSIBRTNGDEFN",
    "PSOPERATION",
    "PSSERVICE",
    "PSQUEUEDEFN",
    "PSXLATITEM",
    "PSMSGCATDEFN",
];

impl Store {
    /// Rewrites the definition tables from the catalog.
    pub async fn mirror(&self, catalog: Arc<Catalog>) -> Result<()> {
        let job = self.writer.run(vec![NO_QUEUE.into()], move |tx| {
            MIRRORS
                .iter()
                .try_for_each(|table| tx.write(&format!("DELETE FROM {table}"), &[]))?;
            tx.mirror_labels()?;
            tx.mirror_nodes(&catalog)?;
            catalog
                .definitions()
                .transactions
                .iter()
                .try_for_each(|row| tx.mirror_transaction(row, catalog.local_node()))?;
            tx.mirror_operations(&catalog)?;
            tx.mirror_pauses()
        });
        job.await
    }

    /// Says that the gateway at `path` on this machine is running, and removes those that were silent for `silence`.
    pub async fn check_in(&self, path: String, silence: Duration) -> Result<()> {
        let job = self.writer.run(vec![NO_QUEUE.into()], move |tx| {
            let sql = "INSERT INTO PSAPMSGDOMSTAT VALUES (?1, ?2, 'A', ?3) ON CONFLICT (MACHINENAME, APPSERVER_PATH) DO UPDATE SET LASTUPDDTTM = ?3";
            tx.write(sql, values![&*MACHINE, &path, tx.now])?;
            tx.write("DELETE FROM PSAPMSGDOMSTAT WHERE LASTUPDDTTM < ?1", values![tx.now - silence])?;
            tx.mirror_dispatchers()
        });
        job.await
    }

    pub async fn check_out(&self, path: String) -> Result<()> {
        let job = self.writer.run(vec![NO_QUEUE.into()], move |tx| {
            tx.write(
                "DELETE FROM PSAPMSGDOMSTAT WHERE MACHINENAME = ?1 AND APPSERVER_PATH = ?2",
                values![&*MACHINE, &path],
            )?;
            tx.mirror_dispatchers()
        });
        job.await
    }
}

fn flag(holds: bool, [yes, no]: [&'static str; 2]) -> &'static str {
    if holds { yes } else { no }
}

fn routing_type(row: &Routing) -> &'static str {
    flag(row.kind.mode() == Mode::Async, ["A", "S"])
}

impl Tx<'_> {
    pub(super) fn mirror_pauses(&mut self) -> Result<()> {
        let sql = "UPDATE PSQUEUEDEFN SET QUEUESTATUS = CASE WHEN QUEUENAME IN (SELECT NAME FROM PSIGW_PAUSE WHERE SCOPE = 'queue') THEN 2 ELSE 1 END";
        self.write(sql, &[])?;
        self.mirror_dispatchers()
    }

    fn mirror_dispatchers(&mut self) -> Result<()> {
        let domain_runs = !self.pauses.iter().any(|pause| pause.scope == Scope::Domain);
        self.write(
            "UPDATE PSAPMSGDOMSTAT SET DOMAIN_STATUS = ?1 WHERE DOMAIN_STATUS <> ?1",
            values![flag(domain_runs, ["A", "I"])],
        )?;
        self.write("DELETE FROM PSAPMSGDSPSTAT", &[])?;
        Kind::ALL.iter().try_for_each(|kind| {
            let sql = "INSERT INTO PSAPMSGDSPSTAT SELECT MACHINENAME, APPSERVER_PATH, ?1, ?2 FROM PSAPMSGDOMSTAT";
            self.write(sql, values![kind.dispatcher(), flag(self.is_paused(*kind, "", ""), ["INACT", "ACT"])])
        })
    }

    fn mirror_labels(&mut self) -> Result<()> {
        for (table, status) in TABLES
            .iter()
            .flat_map(|table| Status::ALL.iter().map(move |status| (table, status)))
        {
            let sql = "INSERT INTO PSXLATITEM VALUES (?1, ?2, '1900-01-01', 'A', ?3, ?4)";
            self.write(
                sql,
                values![
                    table.status,
                    &status.code().to_string(),
                    status.label(),
                    status.in_tables()
                ],
            )?;
        }
        let entries = Reason::ALL
            .iter()
            .map(|reason| reason.entry())
            .chain([Refusal::unknown_user("").entry]);
        let entries: BTreeSet<_> = entries
            .map(|entry| (u32::from(entry.set), entry.number, entry.text))
            .collect();
        entries.into_iter().try_for_each(|(set, number, text)| {
            self.write(
                "INSERT INTO PSMSGCATDEFN VALUES (?1, ?2, ?3)",
                values![set, number, text],
            )
        })
    }

    fn mirror_nodes(&mut self, catalog: &Catalog) -> Result<()> {
        self.write(
            "INSERT INTO PSMSGNODEDEFN VALUES (?1, '1', 1, 'Y', 'N', 'PIA')",
            values![catalog.local_node()],
        )?;
        for node in catalog
            .definitions()
            .nodes
            .values()
            .filter(|node| node.name != catalog.local_node())
        {
            let authentication = if node.certificates.is_empty() {
                flag(node.password.is_some(), ["P", "N"])
            } else {
                "C"
            };
            self.write(
                "INSERT INTO PSMSGNODEDEFN VALUES (?1, ?2, 0, 'N', ?3, ?4)",
                values![
                    &node.name,
                    flag(node.active, ["1", "0"]),
                    authentication,
                    flag(node.kind == NodeKind::PeopleSoft, ["PIA", "EX"])
                ],
            )?;
        }
        Ok(())
    }

    fn mirror_transaction(&mut self, row: &Routing, local: &str) -> Result<()> {
        let node = if row.node == ANY_NODE {
            "~~ANY~~"
        } else {
            &row.node
        };
        let (date, status) = (&row.effective.to_string(), flag(row.active, ["A", "I"]));
        self.write(
            "INSERT INTO PSNODETRX VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            values![
                node,
                date,
                status,
                row.kind.word(),
                &row.operation,
                &row.version
            ],
        )?;
        let (sender, receiver) = if row.kind.is_inbound() {
            (node, local)
        } else {
            (local, node)
        };
        self.write(
            "INSERT INTO PSIBRTNGDEFN VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            values![
                &row.routing_name(),
                date,
                status,
                sender,
                receiver,
                routing_type(row),
                &row.operation,
                &row.version,
                &(row.log as u8).to_string()
            ],
        )
    }

    fn mirror_operations(&mut self, catalog: &Catalog) -> Result<()> {
        let rows = &catalog.definitions().transactions;
        let operations: BTreeMap<_, _> = rows
            .iter()
            .rev()
            .map(|row| (row.operation.as_str(), row))
            .collect();
        for (name, first) in &operations {
            let version = catalog.default_version(name).unwrap_or(&first.version);
            self.write(
                "INSERT INTO PSOPERATION VALUES (?1, ?2, ?3, ?4)",
                values![
                    *name,
                    catalog.service_name(name),
                    routing_type(first),
                    version
                ],
            )?;
        }
        for service in operations
            .keys()
            .map(|name| catalog.service_name(name))
            .collect::<BTreeSet<_>>()
        {
            self.write("INSERT INTO PSSERVICE VALUES (?1)", values![service])?;
        }
        for name in catalog.queue_names() {
            let queue = catalog.queue(name);
            self.write(
                "INSERT INTO PSQUEUEDEFN VALUES (?1, 1, ?2, ?3)",
                values![
                    name,
                    i64::from(!queue.ordered),
                    flag(queue.archive, ["Y", "N"])
                ],
            )?;
        }
        Ok(())
    }
}
