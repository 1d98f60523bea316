//! What the rows of PSMSGNODEDEFN, PSNODETRX and PSIBRTNGDEFN mean in a config.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use jiff::civil::Date;

use super::Draft;
use super::draft::RoutingKey;
use super::export::{Export, ExportRow, STORED_ANY_NODE, Table};
use crate::config::sheet::{DateError, DateOrder, evident_order, read_date};
use crate::model::{ANY_NODE, LogLevel, Routing, RoutingType};

// The codes of each column. An empty cell means the first.
const YES_OR_NO: [(&str, bool); 6] = [
    ("1", true),
    ("0", false),
    ("Y", true),
    ("N", false),
    ("TRUE", true),
    ("FALSE", false),
];
const EFF_STATUS: [(&str, bool); 4] = [
    ("A", true),
    ("I", false),
    ("Active", true),
    ("Inactive", false),
];
const AUTHOPTN: [(&str, Option<&str>); 3] = [
    ("N", None),
    ("P", Some("password")),
    ("C", Some("certificate")),
];
const RTNGTYPE: [(&str, RoutingType); 4] = [
    ("A", RoutingType::InboundAsync),
    ("S", RoutingType::InboundSync),
    ("R", RoutingType::InboundAsync),
    ("X", RoutingType::InboundAsync),
];
const LOGMSGDTLFLG: [(&str, LogLevel); 3] = [
    ("2", LogLevel::None),
    ("0", LogLevel::Header),
    ("1", LogLevel::Detail),
];

pub(super) fn import(
    mut exports: Vec<Export>,
    date_order: Option<DateOrder>,
    draft: &mut Draft,
) -> Result<(), String> {
    // The nodes come first, since they say which is the local one.
    exports.sort_by_key(|export| export.table);

    let mut routings = Vec::new();
    for export in &exports {
        let dates = export.rows().filter_map(|row| row.get("EFFDT"));
        let date_order = date_order.or_else(|| evident_order(dates));

        for row in export.rows() {
            match export.table {
                Table::Nodes => add_node(&row, draft)?,
                Table::Transactions => draft.add_transaction(read_transaction(&row, date_order)?),
                Table::Routings => {
                    if draft.local_node.is_none() {
                        draft.local_node = Some(evident_local_node(export)?);
                    }
                    routings.extend(read_routing(&row, date_order, draft)?);
                }
            }
        }
    }

    for routing in merge(routings) {
        draft.add_transaction(routing);
    }
    Ok(())
}

fn add_node(row: &ExportRow, draft: &mut Draft) -> Result<(), String> {
    let name = row.require("MSGNODENAME")?;
    if row.get("LOCALDEFAULTFLG").is_some() && row.decode("LOCALDEFAULTFLG", &YES_OR_NO)? {
        draft.local_node.get_or_insert(name.into());
        return Ok(());
    }
    if name == ANY_NODE {
        return Ok(());
    }

    let node = draft.node(name);
    let kind = row.get("NODE_TYPE").unwrap_or_default();
    if kind.eq_ignore_ascii_case("PIA") {
        node.insert("kind".into(), "peoplesoft".into());
    }
    if !row.decode("ACTIVE_NODE", &YES_OR_NO)? {
        node.insert("active".into(), false.into());
    }

    if let Some(credential) = row.decode("AUTHOPTN", &AUTHOPTN)? {
        draft.notes.push(format!(
            "In PeopleSoft the node {name} has a {credential}, which no export holds. Add one to \
             have psigw ask for it."
        ));
    }
    Ok(())
}

fn read_transaction(row: &ExportRow, date_order: Option<DateOrder>) -> Result<Routing, String> {
    let kind = row
        .require("TRXTYPE")?
        .parse()
        .map_err(|problem| row.locate(&format!("TRXTYPE {problem}")))?;
    let node = row.require("MSGNODENAME")?;
    let operation = row.require("RQSTMSGNAME")?;
    let version = row.require("RQSTMSGVER")?;

    Ok(Routing {
        effective: effective_date(row, date_order)?,
        active: row.decode("EFF_STATUS", &EFF_STATUS)?,
        ..Routing::new(node, operation, version, kind)
    })
}

/// A routing names both of its ends. It makes a transaction for what comes in from the sender,
/// one for what goes out to the receiver, or both.
fn read_routing(
    row: &ExportRow,
    date_order: Option<DateOrder>,
    draft: &mut Draft,
) -> Result<Vec<Routing>, String> {
    let sender = row.require("SENDERNODENAME")?;
    let receiver = row.require("RECEIVERNODENAME")?;
    row.require("RTNGTYPE")?;
    let inbound = row.decode("RTNGTYPE", &RTNGTYPE)?;
    let mut log = row.decode("LOGMSGDTLFLG", &LOGMSGDTLFLG)?;
    if inbound != RoutingType::InboundSync {
        log = LogLevel::None;
    }

    let is_local = |node: &str| draft.local_node.as_deref() == Some(node);
    let mut ends = Vec::new();
    if !is_local(sender) || is_local(receiver) {
        ends.push((sender, inbound));
    }
    if !is_local(receiver) && receiver != ANY_NODE {
        ends.push((receiver, inbound.outbound()));
    }
    if ends.is_empty() {
        let note = row.locate("left out, because it names no node to send to");
        draft.notes.push(note);
    }

    let mut routings = Vec::new();
    for (node, kind) in ends {
        let operation = row.require("IB_OPERATIONNAME")?;
        let version = row.require("VERSIONNAME")?;
        routings.push(Routing {
            effective: effective_date(row, date_order)?,
            active: row.decode("EFF_STATUS", &EFF_STATUS)?,
            log,
            routing: row.get("ROUTINGDEFNNAME").map(Into::into),
            ..Routing::new(node, operation, version, kind)
        });
    }
    Ok(routings)
}

fn effective_date(row: &ExportRow, order: Option<DateOrder>) -> Result<Date, String> {
    let Some(text) = row.get("EFFDT") else {
        return Ok(Routing::ALWAYS);
    };

    read_date(text, order).map_err(|error| {
        let fix = match error {
            DateError::Ambiguous { .. } => ". Say which, with --dates mdy or --dates dmy",
            _ => "",
        };
        row.locate(&format!("in EFFDT, {error}{fix}"))
    })
}

/// Dates apply to each of PeopleSoft's routings by itself, and several routings may make one
/// transaction. It is active while any of them is.
fn merge(mut routings: Vec<Routing>) -> Vec<Routing> {
    routings.sort_by_key(|routing| routing.effective);

    let mut active_names: HashMap<RoutingKey, HashSet<Option<String>>> = HashMap::new();
    let mut merged = IndexMap::new();
    for routing in routings {
        let key = RoutingKey::of(&routing);
        let active = active_names.entry(key.clone()).or_default();
        if routing.active {
            active.insert(routing.routing.clone());
        } else {
            active.remove(&routing.routing);
        }

        // The end of one routing changes nothing while another goes on.
        if routing.active || active.is_empty() {
            merged.insert((key, routing.effective), routing);
        }
    }
    merged.into_values().collect()
}

/// The one node that takes part in every routing.
fn evident_local_node(export: &Export) -> Result<String, String> {
    let mut ends = export.rows().map(|row| {
        let nodes = [row.get("SENDERNODENAME"), row.get("RECEIVERNODENAME")];
        nodes.into_iter().flatten().collect::<HashSet<_>>()
    });

    let mut candidates = ends.next().unwrap_or_default();
    candidates.remove(STORED_ANY_NODE);
    for nodes in ends {
        candidates.retain(|node| nodes.contains(node));
    }

    match Vec::from_iter(candidates)[..] {
        [only] => Ok(only.to_owned()),
        _ => Err(format!(
            "{} does not show which node is the local one. Name it with --local-node, or import \
             PSMSGNODEDEFN too.",
            export.path.display()
        )),
    }
}
