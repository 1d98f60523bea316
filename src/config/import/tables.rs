//! Exports of PSMSGNODEDEFN, PSNODETRX and PSIBRTNGDEFN.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::date::{DateOrder, evident_order, read_date_with_advice};
use super::{Choices, Draft, Sheet};
use crate::model::{ANY_NODE, LogLevel, Routing, RoutingType, list};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    Nodes,
    Transactions,
    Routings,
}

const NEEDED: [(Table, &[&str]); 3] = [
    (
        Table::Routings,
        &[
            "SENDERNODENAME",
            "RECEIVERNODENAME",
            "RTNGTYPE",
            "IB_OPERATIONNAME",
            "VERSIONNAME",
        ],
    ),
    (
        Table::Transactions,
        &["MSGNODENAME", "TRXTYPE", "RQSTMSGNAME", "RQSTMSGVER"],
    ),
    (Table::Nodes, &["MSGNODENAME"]),
];
const STORED_ANY_NODE: &str = "~~ANY~~";

pub(super) struct Export {
    path: PathBuf,
    table: Table,
    sheet: Sheet,
}

struct Row<'a> {
    export: &'a Export,
    line: usize,
    cells: &'a [String],
}

impl Export {
    pub fn read(path: &Path, text: &str) -> Result<Self, String> {
        let file = path.display();
        let known_columns = |names: &[String]| {
            names
                .iter()
                .filter(|name| {
                    NEEDED
                        .iter()
                        .any(|(_, needed)| needed.contains(&name.as_str()))
                })
                .count()
        };
        let sheet = Sheet::read(text, known_columns).map_err(|problem| format!("{file}:{problem}"))?.ok_or_else(|| {
            format!("{file} is neither a WSDL nor a CSV export of PSNODETRX, PSIBRTNGDEFN or PSMSGNODEDEFN: no row names columns such as MSGNODENAME. Save it as CSV, with its column headers.")
        })?;
        let has = |name: &&str| sheet.column(name).is_some();
        let (table, needed) = NEEDED
            .into_iter()
            .find(|(table, needed)| {
                *table == Table::Nodes
                    || needed
                        .iter()
                        .any(|name| *name != "MSGNODENAME" && has(name))
            })
            .unwrap_or(NEEDED[2]);
        match list(needed.iter().filter(|name| !has(name))) {
            missing if missing.is_empty() => Ok(Self {
                path: path.into(),
                table,
                sheet,
            }),
            missing => Err(format!("{file} lacks the column {missing}. Export it too.")),
        }
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.sheet.rows.iter().map(|(line, cells)| Row {
            export: self,
            line: *line,
            cells,
        })
    }
}

impl<'a> Row<'a> {
    fn get(&self, column: &str) -> Option<&'a str> {
        self.cells
            .get(self.export.sheet.column(column)?)
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    fn need(&self, column: &str) -> Result<&'a str, String> {
        match self.get(column) {
            None => Err(self.problem(format!("{column} is empty. Fill it in, or remove the row"))),
            Some(cell) if cell.contains(char::REPLACEMENT_CHARACTER) => {
                Err(self.problem(format!("{column} is not UTF-8. Save the file as CSV UTF-8")))
            }
            Some(cell) if cell.contains(char::is_control) => {
                Err(self.problem(format!("{column} has a control character in it. Remove it")))
            }
            Some(cell) => Ok(if cell == STORED_ANY_NODE {
                ANY_NODE
            } else {
                cell
            }),
        }
    }

    /// The meaning of a code, in any letter case. An empty cell means the first.
    fn code<T: Copy>(&self, column: &str, meanings: &[(&str, T)]) -> Result<T, String> {
        // Some tools write whole numbers as 1.0.
        let given = self.get(column).map_or(meanings[0].0, |given| {
            given.strip_suffix(".0").unwrap_or(given)
        });
        let meaning = meanings
            .iter()
            .find(|(code, _)| code.eq_ignore_ascii_case(given))
            .map(|(_, meaning)| *meaning);
        meaning.ok_or_else(|| {
            self.problem(format!(
                "{column} is \"{given}\", not one of {}",
                list(meanings.iter().map(|(code, _)| code))
            ))
        })
    }

    fn problem(&self, message: String) -> String {
        format!("{}:{}: {message}.", self.export.path.display(), self.line)
    }

    /// `row` with this row's date and status.
    fn dated(&self, row: Routing, order: Option<DateOrder>) -> Result<Routing, String> {
        let read = |text| {
            read_date_with_advice(text, order, ". Say which, with --dates mdy or --dates dmy")
        };
        let effective = self
            .get("EFFDT")
            .map_or(Ok(Routing::ALWAYS), read)
            .map_err(|problem| self.problem(format!("in EFFDT, {problem}")))?;
        let active = self.code(
            "EFF_STATUS",
            &[
                ("A", true),
                ("I", false),
                ("Active", true),
                ("Inactive", false),
            ],
        )?;
        Ok(Routing {
            effective,
            active,
            ..row
        })
    }
}

pub(super) fn import(
    mut exports: Vec<Export>,
    choices: &Choices,
    draft: &mut Draft,
) -> Result<(), String> {
    exports.sort_by_key(|export| export.table);
    let mut routings = Vec::new();
    for export in &exports {
        let order = choices
            .date_order
            .or_else(|| evident_order(export.rows().filter_map(|row| row.get("EFFDT"))));
        if export.table == Table::Routings
            && draft.local_node.is_none()
            && !export.sheet.rows.is_empty()
        {
            draft.local_node = Some(evident_local_node(export)?);
        }
        for row in export.rows() {
            match export.table {
                Table::Nodes => node(&row, draft)?,
                Table::Transactions => {
                    let kind = row
                        .need("TRXTYPE")?
                        .parse()
                        .map_err(|problem| row.problem(format!("TRXTYPE {problem}")))?;
                    let plain = Routing::new(
                        row.need("MSGNODENAME")?,
                        row.need("RQSTMSGNAME")?,
                        row.need("RQSTMSGVER")?,
                        kind,
                    );
                    draft.add_transaction(row.dated(plain, order)?);
                }
                Table::Routings => routings.extend(routing(&row, order, draft)?),
            }
        }
    }
    merge(routings)
        .into_iter()
        .for_each(|row| draft.add_transaction(row));
    Ok(())
}

/// Dates apply to each routing by itself, and several routings may make one transaction. It is active while any is.
fn merge(mut rows: Vec<Routing>) -> Vec<Routing> {
    rows.sort_by_key(|row| row.effective);
    let mut active: HashMap<String, HashSet<Option<String>>> = HashMap::new();
    let mut merged = IndexMap::new();
    for row in rows {
        let key = format!("{}|{row}", row.node);
        let routings = active.entry(key.clone()).or_default();
        if row.active {
            routings.insert(row.routing.clone())
        } else {
            routings.remove(&row.routing)
        };
        // The end of one routing changes nothing while another goes on.
        if row.active || routings.is_empty() {
            merged.insert((key, row.effective), row);
        }
    }
    merged.into_values().collect()
}

fn node(row: &Row, draft: &mut Draft) -> Result<(), String> {
    const YES_OR_NO: [(&str, bool); 6] = [
        ("1", true),
        ("0", false),
        ("Y", true),
        ("N", false),
        ("TRUE", true),
        ("FALSE", false),
    ];
    let name = row.need("MSGNODENAME")?;
    if row.get("LOCALDEFAULTFLG").is_some() && row.code("LOCALDEFAULTFLG", &YES_OR_NO)? {
        draft.local_node.get_or_insert(name.into());
        return Ok(());
    }
    if name == ANY_NODE {
        return Ok(());
    }
    let active = row.code("ACTIVE_NODE", &YES_OR_NO)?;
    let node = draft.node(name);
    node.extend(
        row.get("NODE_TYPE")
            .filter(|kind| kind.eq_ignore_ascii_case("PIA"))
            .map(|_| ("kind".into(), "peoplesoft".into())),
    );
    node.extend((!active).then(|| ("active".into(), false.into())));
    if let Some(key) = row.code(
        "AUTHOPTN",
        &[
            ("N", None),
            ("P", Some("password")),
            ("C", Some("certificate")),
        ],
    )? {
        draft.notes.push(format!(
            "In PeopleSoft the node {name} has a {key}, which no export holds. Add one to have psigw ask for it."
        ));
    }
    Ok(())
}

fn routing(row: &Row, order: Option<DateOrder>, draft: &mut Draft) -> Result<Vec<Routing>, String> {
    let (sender, receiver) = (row.need("SENDERNODENAME")?, row.need("RECEIVERNODENAME")?);
    row.need("RTNGTYPE")?;
    let (asynchronous, synchronous) = (RoutingType::InboundAsync, RoutingType::InboundSync);
    let inbound = row.code(
        "RTNGTYPE",
        &[
            ("A", asynchronous),
            ("S", synchronous),
            ("R", asynchronous),
            ("X", asynchronous),
        ],
    )?;
    let log = row.code(
        "LOGMSGDTLFLG",
        &[
            ("2", LogLevel::None),
            ("0", LogLevel::Header),
            ("1", LogLevel::Detail),
        ],
    )?;
    let is_local = |node: &str| draft.local_node.as_deref() == Some(node);
    let comes_in = (!is_local(sender) || is_local(receiver)).then_some((sender, inbound));
    let goes_out =
        (!is_local(receiver) && receiver != ANY_NODE).then_some((receiver, inbound.outbound()));
    if comes_in.or(goes_out).is_none() {
        draft
            .notes
            .push(row.problem("left out, because it names no node to send to".into()));
    }
    let transaction = |(node, kind)| {
        let plain = Routing::new(
            node,
            row.need("IB_OPERATIONNAME")?,
            row.need("VERSIONNAME")?,
            kind,
        );
        let log = if inbound == synchronous {
            log
        } else {
            LogLevel::None
        };
        row.dated(
            Routing {
                log,
                routing: row.get("ROUTINGDEFNNAME").map(Into::into),
                ..plain
            },
            order,
        )
    };
    comes_in
        .into_iter()
        .chain(goes_out)
        .map(transaction)
        .collect()
}

/// The one node that takes part in every routing.
fn evident_local_node(export: &Export) -> Result<String, String> {
    let ends = |row: &Row| {
        [row.get("SENDERNODENAME"), row.get("RECEIVERNODENAME")].map(|end| end.map(str::to_owned))
    };
    let mut candidates: Vec<_> = export
        .rows()
        .take(1)
        .flat_map(|row| ends(&row))
        .flatten()
        .collect();
    candidates.dedup();
    candidates.retain(|node| {
        node != STORED_ANY_NODE
            && export
                .rows()
                .all(|row| ends(&row).contains(&Some(node.clone())))
    });
    <[String; 1]>::try_from(candidates).map(|[only]| only).map_err(|_| {
        format!(
            "{} does not show which node is the local one. Name it with --local-node, or import PSMSGNODEDEFN too.",
            export.path.display()
        )
    })
}
