//! Builds a config's text, for `import` and for a gateway that learns or records.

use indexmap::IndexMap;
use jiff::civil::Date;
use toml::{Table, Value};

use crate::model::{ANY_NODE, LogLevel, Routing, RoutingType, printable};
use crate::stub::StubSpec;

/// A config in the making, to be printed as TOML.
#[derive(Clone, Default)]
pub struct Draft {
    pub local_node: Option<String>,
    /// What the reader should know, printed as comments at the top.
    pub notes: Vec<String>,
    nodes: IndexMap<String, Table>,
    transactions: IndexMap<(RoutingKey, Date), Routing>,
    operations: IndexMap<String, Table>,
    services: IndexMap<String, Table>,
    stubs: Vec<StubSpec>,
}

/// What the dated rows of one transaction have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RoutingKey {
    node: String,
    operation: String,
    version: String,
    kind: RoutingType,
}

impl Draft {
    pub fn new(local_node: Option<String>) -> Self {
        Self {
            local_node,
            ..Self::default()
        }
    }

    /// Adds a note, unless it is there already.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The `[[node]]` of this name, which is added if it is new.
    pub fn node(&mut self, name: &str) -> &mut Table {
        named_table(&mut self.nodes, name)
    }

    /// The `[[operation]]` of this name, which is added if it is new.
    pub fn operation(&mut self, name: &str) -> &mut Table {
        named_table(&mut self.operations, name)
    }

    /// The `[[service]]` of this name, which is added if it is new.
    pub(super) fn service(&mut self, name: &str) -> &mut Table {
        named_table(&mut self.services, name)
    }

    /// Also adds its node. Of transactions that differ only in status, an active one stands.
    pub fn add_transaction(&mut self, routing: Routing) {
        if routing.node != ANY_NODE {
            self.node(&routing.node);
        }

        let key = (RoutingKey::of(&routing), routing.effective);
        let earlier = self.transactions.get(&key);
        if earlier.is_none_or(|earlier| routing.active && !earlier.active) {
            self.transactions.insert(key, routing);
        }
    }

    pub fn add_stub(&mut self, stub: StubSpec) {
        self.stubs.push(stub);
    }

    pub fn to_toml(&self) -> String {
        let mut text = String::new();
        for note in &self.notes {
            text += &format!("# {}\n", printable(note));
        }
        if !text.is_empty() {
            text.push('\n');
        }
        text + &self.tables().to_string()
    }

    fn tables(&self) -> Table {
        let mut file = Table::new();
        if let Some(local_node) = &self.local_node {
            let gateway = table([("local_node", local_node)]);
            file.insert("gateway".into(), gateway.into());
        }

        let transactions = self.transactions.values().map(transaction_table);
        let lists: [(&str, Vec<Table>); 5] = [
            ("node", self.nodes.values().cloned().collect()),
            ("transaction", transactions.collect()),
            ("service", self.services.values().cloned().collect()),
            ("operation", self.operations.values().cloned().collect()),
            ("stub", self.stubs.iter().filter_map(stub_table).collect()),
        ];
        for (key, tables) in lists {
            if !tables.is_empty() {
                file.insert(key.into(), tables.into());
            }
        }
        file
    }
}

impl RoutingKey {
    pub fn of(routing: &Routing) -> Self {
        Self {
            node: routing.node.clone(),
            operation: routing.operation.clone(),
            version: routing.version.clone(),
            kind: routing.kind,
        }
    }
}

/// A table whose values are all text.
pub(super) fn table<const N: usize>(pairs: [(&str, &str); N]) -> Table {
    pairs
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value.into()))
        .collect()
}

fn named_table<'a>(tables: &'a mut IndexMap<String, Table>, name: &str) -> &'a mut Table {
    tables
        .entry(name.into())
        .or_insert_with(|| table([("name", name)]))
}

/// Leaves out the keys that have their defaults.
fn stub_table(spec: &StubSpec) -> Option<Table> {
    let mut keys = Table::try_from(spec).ok()?;
    if spec.template {
        keys.retain(|key, _| key != "template");
    }
    Some(keys)
}

/// Leaves out the keys that have their defaults.
fn transaction_table(routing: &Routing) -> Table {
    let mut keys = table([
        ("node", &routing.node),
        ("operation", &routing.operation),
        ("version", &routing.version),
        ("type", routing.kind.word()),
    ]);

    if let Some(name) = &routing.external_name {
        keys.insert("external_name".into(), name.as_str().into());
    }
    if routing.effective != Routing::ALWAYS
        && let Ok(date) = routing.effective.to_string().parse()
    {
        keys.insert("effective".into(), Value::Datetime(date));
    }
    if !routing.active {
        keys.insert("active".into(), false.into());
    }
    if routing.log != LogLevel::None {
        keys.insert("log".into(), routing.log.word().into());
    }
    if let Some(name) = &routing.routing {
        keys.insert("routing".into(), name.as_str().into());
    }
    keys
}
