//! The tables that only show things to an administrator's SQL: the config, and the labels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::error::Result;
use super::tables::ITEM_TABLES;
use super::transaction::{NO_QUEUE, Tx};
use super::value::{columns, values};
use super::{Scope, Store};
use crate::catalog::{Catalog, Node, NodeKind};
use crate::model::{ANY_NODE, Mode, Reason, Refusal, Routing, Status};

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

// PeopleSoft's codes for QUEUESTATUS.
const QUEUE_RUNNING: i64 = 1;
const QUEUE_PAUSED: i64 = 2;

impl Store {
    /// Rewrites the definition tables from the catalog.
    pub async fn mirror(&self, catalog: Arc<Catalog>) -> Result<()> {
        let job = move |tx: &mut Tx| tx.mirror(&catalog);
        self.writer.run(vec![NO_QUEUE.into()], job).await
    }
}

impl Tx<'_> {
    /// Shows the pauses in the rows of the queues and of the running gateways.
    pub(super) fn mirror_pauses(&mut self) -> Result<()> {
        let sql = format!(
            "UPDATE PSQUEUEDEFN SET QUEUESTATUS = CASE \
             WHEN QUEUENAME IN (SELECT NAME FROM PSIGW_PAUSE WHERE SCOPE = ?1) \
             THEN {QUEUE_PAUSED} ELSE {QUEUE_RUNNING} END"
        );
        self.write(&sql, values![Scope::Queue.word()])?;
        self.mirror_dispatchers()
    }

    fn mirror(&mut self, catalog: &Catalog) -> Result<()> {
        for table in MIRRORS {
            self.write(&format!("DELETE FROM {table}"), &[])?;
        }

        self.mirror_status_labels()?;
        self.mirror_error_texts()?;
        self.mirror_nodes(catalog)?;
        for routing in &catalog.definitions().transactions {
            self.mirror_routing(routing, catalog.local_node())?;
        }
        self.mirror_operations(catalog)?;
        self.mirror_queues(catalog)?;
        self.mirror_pauses()
    }

    fn mirror_status_labels(&mut self) -> Result<()> {
        for table in &ITEM_TABLES {
            for status in Status::ALL {
                let code = status.code().to_string();
                let row = columns![
                    "FIELDNAME" => table.status,
                    "FIELDVALUE" => &code,
                    "EFFDT" => "1900-01-01",
                    "EFF_STATUS" => "A",
                    "XLATLONGNAME" => status.label(),
                    "XLATSHORTNAME" => status.in_tables(),
                ];
                self.insert("PSXLATITEM", row)?;
            }
        }
        Ok(())
    }

    fn mirror_error_texts(&mut self) -> Result<()> {
        // Several reasons share an entry, and one entry has no reason of its own.
        let entries: BTreeSet<_> = Reason::ALL
            .iter()
            .map(|reason| reason.entry())
            .chain([Refusal::unknown_user("").entry])
            .map(|entry| (u32::from(entry.set), entry.number, entry.text))
            .collect();

        for (set, number, text) in entries {
            let row = columns![
                "MESSAGE_SET_NBR" => set,
                "MESSAGE_NBR" => number,
                "MESSAGE_TEXT" => text,
            ];
            self.insert("PSMSGCATDEFN", row)?;
        }
        Ok(())
    }

    fn mirror_nodes(&mut self, catalog: &Catalog) -> Result<()> {
        let local = Node {
            name: catalog.local_node().into(),
            kind: NodeKind::PeopleSoft,
            active: true,
            ..Node::default()
        };
        self.mirror_node(&local, true)?;

        for node in catalog.definitions().nodes.values() {
            if node.name != local.name {
                self.mirror_node(node, false)?;
            }
        }
        Ok(())
    }

    fn mirror_node(&mut self, node: &Node, is_local: bool) -> Result<()> {
        let authentication = if !node.certificates.is_empty() {
            "C"
        } else if node.password.is_some() {
            "P"
        } else {
            "N"
        };
        let kind = match node.kind {
            NodeKind::PeopleSoft => "PIA",
            NodeKind::External => "EX",
        };

        let row = columns![
            "MSGNODENAME" => &node.name,
            "ACTIVE_NODE" => if node.active { "1" } else { "0" },
            "LOCALNODE" => i64::from(is_local),
            "LOCALDEFAULTFLG" => yes_or_no(is_local),
            "AUTHOPTN" => authentication,
            "NODE_TYPE" => kind,
        ];
        self.insert("PSMSGNODEDEFN", row)
    }

    /// A routing shows in the table of PeopleTools up to 8.47, and in that of the later ones.
    fn mirror_routing(&mut self, routing: &Routing, local_node: &str) -> Result<()> {
        let node = match routing.node.as_str() {
            ANY_NODE => "~~ANY~~",
            node => node,
        };
        let effective = routing.effective.to_string();
        let status = if routing.active { "A" } else { "I" };
        let row = columns![
            "MSGNODENAME" => node,
            "EFFDT" => &effective,
            "EFF_STATUS" => status,
            "TRXTYPE" => routing.kind.word(),
            "RQSTMSGNAME" => &routing.operation,
            "RQSTMSGVER" => &routing.version,
        ];
        self.insert("PSNODETRX", row)?;

        let name = routing.routing_name();
        let is_inbound = routing.kind.is_inbound();
        let log_level = (routing.log as u8).to_string();
        let row = columns![
            "ROUTINGDEFNNAME" => &name,
            "EFFDT" => &effective,
            "EFF_STATUS" => status,
            "SENDERNODENAME" => if is_inbound { node } else { local_node },
            "RECEIVERNODENAME" => if is_inbound { local_node } else { node },
            "RTNGTYPE" => routing_type(routing),
            "IB_OPERATIONNAME" => &routing.operation,
            "VERSIONNAME" => &routing.version,
            "LOGMSGDTLFLG" => &log_level,
        ];
        self.insert("PSIBRTNGDEFN", row)
    }

    /// An operation's first routing gives its type, and its version unless it has a default.
    fn mirror_operations(&mut self, catalog: &Catalog) -> Result<()> {
        let mut first_routings = BTreeMap::new();
        for routing in &catalog.definitions().transactions {
            first_routings.entry(&routing.operation).or_insert(routing);
        }

        let mut services = BTreeSet::new();
        for (name, first) in first_routings {
            let service = catalog.service_name(name);
            let row = columns![
                "IB_OPERATIONNAME" => name,
                "IB_SERVICENAME" => service,
                "RTNGTYPE" => routing_type(first),
                "DEFAULTVER" => catalog.default_version(name).unwrap_or(&first.version),
            ];
            self.insert("PSOPERATION", row)?;

            if services.insert(service) {
                self.insert("PSSERVICE", columns!["IB_SERVICENAME" => service])?;
            }
        }
        Ok(())
    }

    fn mirror_queues(&mut self, catalog: &Catalog) -> Result<()> {
        for name in catalog.queue_names() {
            let queue = catalog.queue(name);
            let row = columns![
                "QUEUENAME" => name,
                "QUEUESTATUS" => QUEUE_RUNNING,
                "THRUPUTTYPE" => i64::from(!queue.ordered),
                "ARCHIVE" => yes_or_no(queue.archive),
            ];
            self.insert("PSQUEUEDEFN", row)?;
        }
        Ok(())
    }
}

fn yes_or_no(holds: bool) -> &'static str {
    if holds { "Y" } else { "N" }
}

/// Its RTNGTYPE.
fn routing_type(routing: &Routing) -> &'static str {
    match routing.kind.mode() {
        Mode::Async => "A",
        Mode::Sync | Mode::Ping => "S",
    }
}
