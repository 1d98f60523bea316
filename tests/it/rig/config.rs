//! Builds `psigw.toml`, so that a test says which table each of its keys belongs to.

use std::fmt;

use toml::Value;

/// A config under construction. Its `Display` is the TOML text.
#[derive(Clone, Default)]
pub struct Config(Table);

/// One table of a config: a node, an operation, a stub, or a table inside one of those.
#[derive(Clone, Default)]
pub struct Table(toml::Table);

/// A table with a `name`, for a node, an operation, a queue, a user or a handler.
pub fn named(name: &str) -> Table {
    Table::default().set("name", name)
}

/// A transaction, from its node, operation, version and type: "PAY ORDER.v1 IA".
#[track_caller]
pub fn transaction(line: &str) -> Table {
    let words: Vec<&str> = line.split(' ').collect();
    let [node, operation, kind] = words[..] else {
        panic!("{line:?} is not like \"PAY ORDER.v1 IA\"");
    };
    let (operation, version) = operation.split_once('.').expect("OPERATION.version");

    Table::default()
        .set("node", node)
        .set("operation", operation)
        .set("version", version)
        .set("type", kind)
}

/// A stub or a fault that applies to one operation.
pub fn for_operation(operation: &str) -> Table {
    Table::default().set("operation", operation)
}

impl Config {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key of a settings table: `set("delivery.timeout", "1s")`.
    pub fn set(self, path: &str, value: impl Into<Value>) -> Self {
        Self(self.0.set(path, value))
    }

    /// Adds a `[[list]]` table of any kind: `with("user", named("ANA"))`.
    pub fn with(self, list: &str, table: Table) -> Self {
        Self(self.0.with(list, table))
    }

    pub fn node(self, node: Table) -> Self {
        self.with("node", node)
    }

    /// Adds a node whose outbound transactions go to `url`.
    pub fn target(self, name: &str, url: &str) -> Self {
        self.node(named(name).set("url", url))
    }

    pub fn transaction(self, transaction: Table) -> Self {
        self.with("transaction", transaction)
    }

    /// Adds transactions that need no other keys, from lines such as "PAY ORDER.v1 IA".
    #[track_caller]
    pub fn transactions(mut self, lines: &[&str]) -> Self {
        for line in lines {
            self = self.transaction(transaction(line));
        }
        self
    }

    pub fn operation(self, operation: Table) -> Self {
        self.with("operation", operation)
    }

    pub fn queue(self, queue: Table) -> Self {
        self.with("queue", queue)
    }

    pub fn stub(self, stub: Table) -> Self {
        self.with("stub", stub)
    }

    /// Sets a key of the first `[[list]]` table that has all the keys and values of `like`:
    /// `set_in("node", named("A"), "active", false)`.
    #[track_caller]
    pub fn set_in(mut self, list: &str, like: Table, path: &str, value: impl Into<Value>) -> Self {
        let is_like = |table: &toml::Table| {
            like.0
                .iter()
                .all(|(key, value)| table.get(key) == Some(value))
        };
        let found = self
            .0
            .list(list)
            .iter_mut()
            .filter_map(Value::as_table_mut)
            .find(|table| is_like(table));
        let Some(table) = found else {
            panic!("no [[{list}]] has {}", like.0);
        };

        *table = Table(table.clone()).set(path, value).0;
        self
    }
}

impl fmt::Display for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.0.fmt(formatter)
    }
}

impl Table {
    /// Sets a key, or with dots a key of an inner table: `set("rest.method", "GET")`.
    /// An array is given as a `Vec`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        let mut parents: Vec<&str> = path.split('.').collect();
        let key = parents.pop().unwrap();

        let mut table = &mut self.0;
        for parent in parents {
            let inner = table.entry(parent).or_insert(Table::default().into());
            table = inner.as_table_mut().expect("only a table has keys");
        }
        table.insert(key.into(), value.into());
        self
    }

    /// Adds an inner `[[list]]` table: `with("version", named("v1"))`.
    pub fn with(mut self, list: &str, table: Table) -> Self {
        self.list(list).push(table.into());
        self
    }

    /// Adds an HTTP handler to an operation.
    pub fn handler(self, name: &str, url: &str) -> Self {
        self.with("handler", named(name).set("url", url))
    }

    fn list(&mut self, name: &str) -> &mut Vec<Value> {
        let list = self.0.entry(name).or_insert(Value::Array(Vec::new()));
        list.as_array_mut().expect("a list of tables")
    }
}

impl From<Table> for Value {
    fn from(table: Table) -> Self {
        Self::Table(table.0)
    }
}

/// The headers with which SRC sends JOB to a gateway of `hub_config`.
pub const JOB: &str = "From: SRC | OperationName: JOB.v1";

/// A hub that retries quickly. SRC sends JOB, which goes through the queue WORK to each of
/// `targets`, given as names and URLs.
pub fn hub_config(targets: &[(&str, &str)]) -> Config {
    let mut config = Config::new()
        .set("delivery.retry_delay", "20ms")
        .set("delivery.max_retries", 2)
        .set("delivery.lease", "2s")
        .node(named("SRC"))
        .operation(named("JOB").set("queue", "WORK"))
        .queue(named("WORK"))
        .transactions(&["SRC JOB.v1 IA"]);

    for (name, url) in targets {
        config = config
            .target(name, url)
            .transactions(&[&format!("{name} JOB.v1 OA")]);
    }
    config
}

/// The headers with which PAY sends PERSON to a gateway of `payroll_config`.
pub const PAY: &str = "From: PAY | OperationName: PERSON.v1";
/// The headers with which PAY asks it for BALANCE.
pub const BALANCE: &str = "From: PAY | OperationName: BALANCE";

/// A gateway with no targets. PAY and FIN send to it, and a stub answers anyone's BALANCE.
pub fn payroll_config() -> Config {
    let fin = named("FIN")
        .set("kind", "peoplesoft")
        .set("password", "p@ss-w0rd");

    Config::new()
        .node(named("PAY"))
        .node(fin)
        .node(named("OLD").set("active", false))
        .transaction(transaction("PAY PERSON.v1 IA").set("external_name", "PersonUpdate"))
        .transactions(&["FIN PERSON.v1 IA", "PAY ORDER.v1 IA", "PAY ORDER.v2 IA"])
        .transaction(transaction("* BALANCE.v1 IS"))
        .transaction(transaction("PAY LATER.v1 IA").set("effective", date("2999-01-01")))
        .stub(for_operation("BALANCE").set("body", "<B>12</B>"))
}

/// The same, with a BALANCE that takes this long.
pub fn slow_payroll_config(delay: &str) -> Config {
    payroll_config().set_in("stub", for_operation("BALANCE"), "delay", delay)
}

/// A TOML date, from text such as "2020-02-03".
pub fn date(text: &str) -> Value {
    Value::Datetime(text.parse().unwrap())
}
