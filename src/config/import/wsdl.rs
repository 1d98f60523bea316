//! A WSDL becomes open transactions, their schemas, and a stub with a valid reply for each.

use std::path::Path;

use roxmltree::Node;
use toml::Value;

use super::Draft;
use super::draft::table;
use crate::body::schema::Schema;
use crate::catalog::Service;
use crate::config::schemas::{self, WSDL};
use crate::model::{ANONYMOUS, ANY_NODE, LongAction, Routing, RoutingType};
use crate::stub::{StubSpec, When};

pub(super) fn import(path: &Path, draft: &mut Draft) -> Result<(), String> {
    let (service, files) = schemas::load(path, &mut schemas::Names::new())?;
    if service.wsdls.is_empty() {
        draft.notes.push(format!(
            "{} is a schema. It is read when a WSDL imports it.",
            path.display()
        ));
        return Ok(());
    }
    let trees = service
        .wsdls
        .iter()
        .map(|(_, text)| schemas::parse(text))
        .collect::<Result<Vec<_>, _>>()?;
    let wsdl = Wsdl {
        service: &service,
        roots: trees.iter().map(|tree| tree.root_element()).collect(),
    };
    let file = files[0].to_string_lossy();
    let name = wsdl
        .top("service")
        .chain(wsdl.roots.iter().copied())
        .find_map(|node| node.attribute("name"));
    let name = name.unwrap_or(service.wsdls[0].0.trim_end_matches(".wsdl"));
    let operations: Vec<_> = wsdl
        .top("portType")
        .flat_map(|port| children(port, "operation"))
        .collect();
    if operations.is_empty() {
        return Err(format!("{file} has no operations: it needs a portType."));
    }
    // Versions of a service share its name, and each has its own WSDL.
    let is_taken = draft
        .service(name)
        .get("wsdl")
        .is_some_and(|other| other.as_str() != Some(&file));
    let name = &if is_taken {
        format!("{name}_{}", service.wsdls[0].0.trim_end_matches(".wsdl"))
    } else {
        name.to_owned()
    };
    // Clients keep the path of the address, which may name the gateway's node.
    let address = wsdl
        .top("service")
        .flat_map(|service| service.descendants())
        .find_map(|node| node.attribute("location"));
    let node = address
        .and_then(|address| {
            address
                .split_once("ListeningConnector/")?
                .1
                .split('/')
                .next()
        })
        .filter(|node| !node.is_empty() && !node.contains('.'));
    draft.local_node = draft.local_node.take().or(node.map(Into::into));
    draft.node(ANONYMOUS);
    draft
        .service(name)
        .insert("wsdl".into(), file.as_ref().into());
    for operation in operations {
        wsdl.add(operation, name, &file, draft).map_err(|problem| {
            format!(
                "{file}: in the operation {}, {problem}",
                operation.attribute("name").unwrap_or_default()
            )
        })?;
    }
    Ok(())
}

struct Wsdl<'a> {
    service: &'a Service,
    roots: Vec<Node<'a, 'a>>,
}

fn children<'a>(node: Node<'a, 'a>, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children()
        .filter(move |child| child.has_tag_name((WSDL, name)))
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

impl<'a> Wsdl<'a> {
    fn top(&self, name: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
        self.roots
            .iter()
            .flat_map(move |root| children(*root, name))
    }

    fn add(
        &self,
        operation: Node<'a, 'a>,
        service: &str,
        file: &str,
        draft: &mut Draft,
    ) -> Result<(), String> {
        let name = operation.attribute("name").ok_or("the name is missing.")?;
        let mut action = self.action(name).unwrap_or(name);
        if let Some(long) = LongAction::find(action) {
            action = long.operation;
            draft.local_node = draft
                .local_node
                .take()
                .or((!long.to.is_empty()).then(|| long.to.into()));
            draft.node(if long.node.is_empty() {
                ANONYMOUS
            } else {
                long.node
            });
        }
        // PeopleSoft's action is ALIAS.version. Any other is kept whole, as an external name.
        let (alias, version) = action
            .rsplit_once('.')
            .filter(|_| !action.contains(['/', ':']))
            .unwrap_or((action, "v1"));
        let is_one_way = children(operation, "output").next().is_none();
        let kind = if is_one_way {
            RoutingType::InboundAsync
        } else {
            RoutingType::InboundSync
        };
        let external_name = (alias != name).then(|| alias.to_owned());
        draft.add_transaction(Routing {
            external_name,
            ..Routing::new(ANY_NODE, name, version, kind)
        });

        let (request, response) = (
            self.schema(operation, "input")?,
            self.schema(operation, "output")?,
        );
        if request.is_none() {
            draft.notes.push(format!(
                "{name} does not take one schema element, so its requests are not checked."
            ));
        }
        let mut messages = table([("name", version.into())]);
        for (key, schema) in [("request", &request), ("response", &response)] {
            let Some(Schema {
                namespace, element, ..
            }) = schema
            else {
                continue;
            };
            messages.insert(
                key.into(),
                table([
                    ("schema", file.into()),
                    ("element", format!("{{{namespace}}}{element}").into()),
                ])
                .into(),
            );
        }
        let entry = draft.operation(name);
        entry.entry("service").or_insert(service.into());
        let Value::Array(versions) = entry.entry("version").or_insert(Value::Array(Vec::new()))
        else {
            return Ok(());
        };
        if versions
            .iter()
            .any(|known| known.get("name") == messages.get("name"))
        {
            return Ok(());
        }
        versions.push(messages.into());
        if !is_one_way {
            let body =
                response.map_or_else(|| format!("<{name}Response/>"), |schema| schema.example());
            let when = When {
                version: Some(version.into()),
                ..When::default()
            };
            let template = !body.contains('{');
            draft.add_stub(StubSpec {
                operation: name.into(),
                when,
                body: Some(body),
                template,
                ..StubSpec::default()
            });
        }
        Ok(())
    }

    fn action(&self, operation: &str) -> Option<&'a str> {
        let bound = self
            .top("binding")
            .flat_map(|binding| children(binding, "operation"));
        let details = bound
            .filter(|bound| bound.attribute("name") == Some(operation))
            .flat_map(|bound| bound.children());
        details
            .filter_map(|detail| detail.attribute("soapAction"))
            .find(|action| !action.is_empty())
    }

    /// The element of the operation's input or output. `None` for RPC style, whose parts are types.
    fn schema(
        &self,
        operation: Node<'a, 'a>,
        direction: &'a str,
    ) -> Result<Option<Schema>, String> {
        let Some(name) = children(operation, direction)
            .find_map(|node| node.attribute("message"))
            .map(local)
        else {
            return Ok(None);
        };
        let message = self
            .top("message")
            .find(|message| message.attribute("name") == Some(name));
        let message = message.ok_or_else(|| format!("the message {name} is not defined."))?;
        let header_parts = self
            .top("binding")
            .flat_map(|binding| binding.descendants())
            .filter(|node| node.has_tag_name("header"));
        let header_parts: Vec<_> = header_parts
            .filter(|header| header.attribute("message").map(local) == Some(name))
            .collect();
        let mut parts = children(message, "part").filter(|part| {
            !header_parts
                .iter()
                .any(|header| header.attribute("part") == part.attribute("name"))
        });
        let Some((part, element)) = parts.find_map(|part| Some((part, part.attribute("element")?)))
        else {
            return Ok(None);
        };
        let namespace = part
            .lookup_namespace_uri(element.split_once(':').map(|(prefix, _)| prefix))
            .unwrap_or_default();
        self.service
            .schemas
            .element(Some(&format!("{{{namespace}}}{}", local(element))))
            .map(Some)
    }
}
