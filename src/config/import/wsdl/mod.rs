//! A WSDL becomes open transactions, their schemas, and a stub with a valid reply for each.

mod document;

use std::path::Path;

use roxmltree::Node;
use toml::{Table, Value};

use super::Draft;
use super::draft::table;
use crate::body::schema::{Examples, ParsedSet, Schema};
use crate::config::schemas::{self, LoadedService};
use crate::model::{ANONYMOUS, ANY_NODE, LongAction, Routing, RoutingType};
use crate::stub::{StubSpec, When};
use document::{ElementName, Wsdl, is_one_way};

/// The version of an operation whose SOAP action names none.
const DEFAULT_VERSION: &str = "v1";

pub(super) fn import(path: &Path, draft: &mut Draft) -> Result<(), String> {
    let loaded = LoadedService::open(path)?;
    let Some((served_name, _)) = loaded.service.wsdls.first() else {
        draft.notes.push(format!(
            "{} is a schema. It is read when a WSDL imports it.",
            path.display()
        ));
        return Ok(());
    };

    let mut documents = Vec::new();
    for (_, text) in &loaded.service.wsdls {
        documents.push(schemas::parse(text)?);
    }
    let wsdl = Wsdl::new(&documents);
    let file = loaded.files[0].to_string_lossy();
    let operations = wsdl.operations();
    if operations.is_empty() {
        return Err(format!("{file} has no operations: it needs a portType."));
    }

    if draft.local_node.is_none() {
        draft.local_node = wsdl.address().and_then(node_in_address).map(Into::into);
    }
    draft.node(ANONYMOUS);
    let stem = served_name.trim_end_matches(".wsdl");
    let service = add_service(wsdl.name().unwrap_or(stem), stem, &file, draft);

    let parsed = ParsedSet::new(&loaded.service.schemas);
    let mut importer = Importer {
        wsdl,
        examples: Examples::new(&parsed),
        loaded: &loaded,
        service: &service,
        file: &file,
        draft,
    };
    for operation in operations {
        importer.add_operation(operation).map_err(|problem| {
            let name = operation.attribute("name").unwrap_or_default();
            format!("{file}: in the operation {name}, {problem}")
        })?;
    }
    Ok(())
}

/// Clients keep the path of the address, which may name the gateway's node.
fn node_in_address(address: &str) -> Option<&str> {
    let (_, path) = address.split_once("ListeningConnector/")?;
    let node = path.split('/').next()?;
    (!node.is_empty() && !node.contains('.')).then_some(node)
}

/// Returns the name that the service got. Versions of a service share its name, and each has its
/// own WSDL, so a later one is told apart by its file's `stem`.
fn add_service(name: &str, stem: &str, file: &str, draft: &mut Draft) -> String {
    let name = match draft.service(name).get("wsdl") {
        Some(other) if other.as_str() != Some(file) => format!("{name}_{stem}"),
        _ => name.to_owned(),
    };

    draft.service(&name).insert("wsdl".into(), file.into());
    name
}

/// Adds the operations of one WSDL to a draft.
struct Importer<'a> {
    wsdl: Wsdl<'a>,
    examples: Examples<'a>,
    loaded: &'a LoadedService,
    service: &'a str,
    /// The WSDL's absolute path.
    file: &'a str,
    draft: &'a mut Draft,
}

impl<'a> Importer<'a> {
    fn add_operation(&mut self, operation: Node<'a, 'a>) -> Result<(), String> {
        let name = operation.attribute("name").ok_or("the name is missing.")?;
        let kind = if is_one_way(operation) {
            RoutingType::InboundAsync
        } else {
            RoutingType::InboundSync
        };
        let routing = self.add_routing(name, kind);

        let input = self.wsdl.body_element(operation, "input")?;
        let output = self.wsdl.body_element(operation, "output")?;
        if input.is_none() {
            self.draft.notes.push(format!(
                "{name} does not take one schema element, so its requests are not checked."
            ));
        }
        let request = input.and_then(|element| {
            self.schema(&element, &format!("the requests of {name} are not checked"))
        });
        let response = output.as_ref().and_then(|element| {
            self.schema(element, &format!("the stub of {name} gives an empty reply"))
        });

        let mut version = table([("name", &routing.version)]);
        for (key, schema) in [("request", &request), ("response", &response)] {
            if let Some(schema) = schema {
                version.insert(key.into(), self.schema_table(schema).into());
            }
        }
        let is_new = self.add_version(name, version);

        if is_new && kind == RoutingType::InboundSync {
            let body = match (response, output) {
                (Some(schema), _) => self.examples.of(&schema),
                (None, Some(element)) => element.to_empty_xml(),
                (None, None) => format!("<{name}Response/>"),
            };
            self.draft.add_stub(stub(&routing, body));
        }
        Ok(())
    }

    /// Adds the transaction that the operation's SOAP action asks for, and the nodes that it names.
    fn add_routing(&mut self, name: &str, kind: RoutingType) -> Routing {
        let mut action = self.wsdl.soap_action(name).unwrap_or(name);
        if let Some(long) = LongAction::find(action) {
            action = long.operation;
            if !long.to.is_empty() {
                self.draft.local_node.get_or_insert(long.to.into());
            }
            if !long.node.is_empty() {
                self.draft.node(long.node);
            }
        }

        // PeopleSoft's action is ALIAS.version. Any other is kept whole, as an external name.
        let (alias, version) = match action.rsplit_once('.') {
            Some(parts) if !action.contains(['/', ':']) => parts,
            _ => (action, DEFAULT_VERSION),
        };
        let routing = Routing {
            external_name: (alias != name).then(|| alias.to_owned()),
            ..Routing::new(ANY_NODE, name, version, kind)
        };

        self.draft.add_transaction(routing.clone());
        routing
    }

    /// The element's schema. If it has none that is whole, a note gives the `consequence`.
    fn schema(&mut self, element: &ElementName, consequence: &str) -> Option<Schema> {
        let schema = self.loaded.element(Some(&element.to_string())).ok();
        if schema.is_none() {
            self.draft.notes.push(format!(
                "The schema of {element}, or one that it needs, is missing, so {consequence}."
            ));
        }
        schema
    }

    fn schema_table(&self, schema: &Schema) -> Table {
        let element = ElementName {
            namespace: &schema.namespace,
            name: &schema.element,
        };
        table([("schema", self.file), ("element", &element.to_string())])
    }

    /// Returns false if the operation has this version already, as from another port type.
    fn add_version(&mut self, operation: &str, version: Table) -> bool {
        let keys = self.draft.operation(operation);
        keys.entry("service").or_insert(self.service.into());

        let empty = Value::Array(Vec::new());
        let Value::Array(versions) = keys.entry("version").or_insert(empty) else {
            return false;
        };
        let name = version.get("name");
        if versions.iter().any(|known| known.get("name") == name) {
            return false;
        }

        versions.push(version.into());
        true
    }
}

fn stub(routing: &Routing, body: String) -> StubSpec {
    StubSpec {
        operation: routing.operation.clone(),
        when: When {
            version: Some(routing.version.clone()),
            ..When::default()
        },
        // A brace in an invented value must not be read as the start of an expression.
        template: !body.contains('{'),
        body: Some(body),
        ..StubSpec::default()
    }
}
