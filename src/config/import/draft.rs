use indexmap::IndexMap;
use toml::{Table, Value};

use crate::model::{ANY_NODE, LogLevel, Routing};
use crate::stub::StubSpec;

/// A config in the making, to be printed as TOML.
#[derive(Clone, Default)]
pub struct Draft {
    pub local_node: Option<String>,
    /// What the reader should know, printed as comments at the top.
    pub notes: Vec<String>,
    nodes: IndexMap<String, Table>,
    transactions: IndexMap<String, Routing>,
    operations: IndexMap<String, Table>,
    services: IndexMap<String, Table>,
    stubs: Vec<StubSpec>,
}

pub(super) fn table<const N: usize>(pairs: [(&str, Value); N]) -> Table {
    pairs
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

fn entry<'a>(tables: &'a mut IndexMap<String, Table>, name: &str) -> &'a mut Table {
    tables
        .entry(name.into())
        .or_insert_with(|| table([("name", name.into())]))
}

impl Draft {
    pub fn new(local_node: Option<String>) -> Self {
        Self {
            local_node,
            ..Self::default()
        }
    }

    pub fn node(&mut self, name: &str) -> &mut Table {
        entry(&mut self.nodes, name)
    }

    pub fn operation(&mut self, name: &str) -> &mut Table {
        entry(&mut self.operations, name)
    }

    pub(super) fn service(&mut self, name: &str) -> &mut Table {
        entry(&mut self.services, name)
    }

    /// Also adds its node. Of rows with the same key an active one stands.
    pub fn add_transaction(&mut self, row: Routing) {
        if row.node != ANY_NODE {
            self.node(&row.node);
        }
        let key = format!("{}|{row}|{}", row.node, row.effective);
        if self
            .transactions
            .get(&key)
            .is_none_or(|earlier| row.active && !earlier.active)
        {
            self.transactions.insert(key, row);
        }
    }

    pub fn add_stub(&mut self, stub: StubSpec) {
        self.stubs.push(stub);
    }

    pub fn to_toml(&self) -> String {
        let mut file = Table::new();
        if let Some(local) = &self.local_node {
            file.insert(
                "gateway".into(),
                table([("local_node", local.as_str().into())]).into(),
            );
        }
        let lists: [(&str, Vec<Table>); 5] = [
            ("node", self.nodes.values().cloned().collect()),
            (
                "transaction",
                self.transactions.values().map(transaction).collect(),
            ),
            ("service", self.services.values().cloned().collect()),
            ("operation", self.operations.values().cloned().collect()),
            ("stub", self.stubs.iter().filter_map(stub).collect()),
        ];
        file.extend(
            lists
                .into_iter()
                .filter(|(_, tables)| !tables.is_empty())
                .map(|(key, tables)| (key.into(), tables.into())),
        );
        let notes: String = self
            .notes
            .iter()
            .map(|note| format!("# {}\n", crate::model::printable(note)))
            .collect();
        format!("{notes}{}{file}", if notes.is_empty() { "" } else { "\n" })
    }
}

fn stub(spec: &StubSpec) -> Option<Table> {
    let mut table = Table::try_from(spec).ok()?;
    table.retain(|key, value| key != "template" || value.as_bool() == Some(false));
    Some(table)
}

fn transaction(row: &Routing) -> Table {
    let effective = row
        .effective
        .to_string()
        .parse()
        .ok()
        .filter(|_| row.effective != Routing::ALWAYS);
    let keys = [
        ("node", Some(row.node.as_str().into())),
        ("operation", Some(row.operation.as_str().into())),
        ("version", Some(row.version.as_str().into())),
        ("type", Some(row.kind.word().into())),
        ("external_name", row.external_name.clone().map(Value::from)),
        ("effective", effective.map(Value::Datetime)),
        ("active", (!row.active).then_some(false.into())),
        (
            "log",
            (row.log != LogLevel::None).then_some(row.log.word().into()),
        ),
        ("routing", row.routing.clone().map(Value::from)),
    ];
    keys.into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?)))
        .collect()
}
