//! The resources of an OpenAPI or a WADL document become REST operations, each with stubs.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use toml::Table;

use super::Draft;
use crate::catalog::UriTemplate;
use crate::model::{ANONYMOUS, ANY_NODE, Routing, RoutingType, is_valid_name, rest_method};
use crate::stub::{StubSpec, Template, When};

const CONNECTOR: &str = "/RESTListeningConnector";

/// One method of one path.
pub(super) struct Resource {
    /// In upper case.
    pub method: String,
    /// The server's address and the path, with `{variables}`.
    pub url: String,
    pub query: Vec<String>,
    pub reply: Reply,
}

/// What a resource answers when all is well.
#[derive(Default)]
pub(super) struct Reply {
    pub status: Option<u16>,
    pub content_type: Option<String>,
    pub body: String,
}

/// The resources of all files, by operation. Several files may add to one.
#[derive(Default)]
pub(super) struct RestImport {
    /// By the name in the URL, and then by method.
    names: IndexMap<String, IndexMap<String, Vec<Entry>>>,
}

/// A resource, as a part of its operation.
struct Entry {
    version: String,
    template: UriTemplate,
    reply: Reply,
}

/// A URL as the connector reads it.
struct Address<'a> {
    node: Option<&'a str>,
    name: &'a str,
    /// `None` if the URL is not PeopleSoft's, and psigw serves it at another.
    version: Option<&'a str>,
    template: String,
}

impl RestImport {
    /// A resource that psigw cannot serve is left out, with a note.
    pub fn add(
        &mut self,
        file: &Path,
        resources: Vec<Resource>,
        draft: &mut Draft,
    ) -> Result<(), String> {
        if resources.is_empty() {
            return Err(format!("{} has no resource with a method.", file.display()));
        }

        for resource in resources {
            let label = format!("{} {}", resource.method, path_of(&resource.url));
            if let Err(problem) = self.add_one(resource, draft) {
                draft.note(format!("{label} is left out: {problem}"));
            }
        }
        Ok(())
    }

    pub fn finish(self, draft: &mut Draft) {
        for (name, methods) in self.names {
            draft.node(ANONYMOUS);
            // An operation has one method, so each further one makes another under the same name.
            for (index, (method, entries)) in methods.into_iter().enumerate() {
                let operation = if index == 0 {
                    name.clone()
                } else {
                    format!("{name}_{method}")
                };
                add_operation(&operation, &name, &method, entries, draft);
            }
        }
    }

    fn add_one(&mut self, resource: Resource, draft: &mut Draft) -> Result<(), String> {
        if rest_method(&resource.method).is_none() {
            return Err("the connector has no such method.".into());
        }
        let address = Address::of(&resource.url).ok_or("its path names no operation.")?;
        let template = UriTemplate::parse(&with_query(&address.template, &resource.query))?;

        if let Some(node) = address.node {
            draft.local_node.get_or_insert(node.into());
        }
        let name = address.name;
        if address.version.is_none() {
            draft.note(format!(
                "The path /{name} has no version, as PeopleSoft's have. It is served at \
                 /PSIGW{CONNECTOR}/{name}.v1."
            ));
        }

        let methods = self.names.entry(name.into()).or_default();
        methods
            .entry(resource.method.clone())
            .or_default()
            .push(Entry {
                version: address.version.unwrap_or("v1").into(),
                template,
                reply: resource.reply,
            });
        Ok(())
    }
}

impl<'a> Address<'a> {
    /// The operation is the first part that has a version, and a node may stand before it.
    fn of(url: &'a str) -> Option<Self> {
        let (path, query) = path_of(url).split_once('?').unwrap_or((path_of(url), ""));
        let (path, has_connector) = match path.split_once(CONNECTOR) {
            Some((_, after)) => (after, true),
            None => (path, false),
        };
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();

        let is_fixed = |part: &str| is_valid_name(part) && !part.contains(['{', '}']);
        let versioned = parts.iter().take(2).enumerate().find_map(|(index, part)| {
            let (name, version) = part.rsplit_once('.')?;
            let is_version = version.starts_with(['v', 'V']) || has_connector;
            (is_fixed(name) && is_fixed(version) && is_version).then_some((
                index,
                name,
                Some(version),
            ))
        });
        let (index, name, version) =
            versioned.or_else(|| Some((0, *parts.first().filter(|it| is_fixed(it))?, None)))?;

        let separator = if query.is_empty() { "" } else { "?" };
        Some(Self {
            node: parts[..index].first().copied().filter(|it| is_fixed(it)),
            name,
            version,
            template: [&parts[index + 1..].join("/"), separator, query].concat(),
        })
    }
}

fn path_of(url: &str) -> &str {
    match url.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("", |start| &rest[start..]),
        None => url,
    }
}

/// A parameter whose name a template cannot hold reaches the stub all the same.
fn with_query(template: &str, names: &[String]) -> String {
    let is_plain = |name: &str| {
        name.chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    let names: IndexSet<_> = names
        .iter()
        .map(String::as_str)
        .filter(|it| !it.is_empty() && is_plain(it))
        .collect();
    if names.is_empty() || template.contains('?') {
        return template.into();
    }
    format!("{template}{{?{}}}", Vec::from_iter(names).join(","))
}

fn add_operation(
    operation: &str,
    name: &str,
    method: &str,
    mut entries: Vec<Entry>,
    draft: &mut Draft,
) {
    let templates: IndexSet<_> = entries.iter().map(|entry| entry.template.text()).collect();
    let has_several = templates.len() > 1;
    let mut rest = Table::new();
    rest.insert("method".into(), method.into());
    rest.insert("templates".into(), Vec::from_iter(templates).into());
    draft
        .operation(operation)
        .insert("rest".into(), rest.into());

    // The last stub that matches wins, as the template with the most fixed text does.
    entries.sort_by_key(|entry| {
        let fixed_values = entry
            .template
            .query()
            .iter()
            .filter_map(|it| it.fixed_value());
        (entry.template.fixed_length(), fixed_values.count())
    });
    for Entry {
        version,
        template,
        reply,
    } in entries
    {
        draft.add_transaction(Routing {
            external_name: (operation != name).then(|| name.into()),
            ..Routing::new(ANY_NODE, operation, &version, RoutingType::InboundSync)
        });
        draft.add_stub(StubSpec {
            operation: operation.into(),
            when: When {
                version: Some(version),
                resource: has_several.then(|| template.text().into()),
                ..When::default()
            },
            status: reply.status.filter(|status| *status != 200),
            content_type: reply.content_type,
            // A brace in an example must not be read as the start of an expression.
            template: !Template::has_tags(&reply.body),
            body: Some(reply.body),
            ..StubSpec::default()
        });
    }
}
