//! WADL, which PeopleSoft's Provide Web Service wizard writes for a REST service.

use std::collections::HashMap;
use std::path::Path;

use roxmltree::Node;

use super::Draft;
use super::rest::{Reply, Resource};
use crate::body::schema::{Examples, ParsedSet};
use crate::body::xml;
use crate::config::schemas::{self, LoadedService};

pub(super) fn is_wadl(text: &str) -> bool {
    xml::root_name(text).as_deref() == Some("application")
}

pub(super) fn resources(path: &Path, draft: &mut Draft) -> Result<Vec<Resource>, String> {
    let text = schemas::read_xml(path)?;
    let document = schemas::parse(&text)?;
    let root = document.root_element();

    let grammars = grammars(root, path, draft);
    let sets = grammars
        .iter()
        .map(|it| ParsedSet::new(&it.service.schemas));
    let sets: Vec<_> = sets.collect();

    // Of several with one id, the first stands.
    let elements = root.descendants().rev();
    let mut reader = Reader {
        by_id: elements
            .filter_map(|it| Some((it.attribute("id")?, it)))
            .collect(),
        grammars: grammars
            .iter()
            .zip(sets.iter().map(Examples::new))
            .collect(),
        resources: Vec::new(),
        draft,
    };
    for group in children(root, "resources") {
        for resource in children(group, "resource") {
            reader.read(resource, group.attribute("base").unwrap_or_default());
        }
    }
    Ok(reader.resources)
}

/// The schemas that it includes, from beside it. None is ever fetched.
fn grammars(root: Node, wadl: &Path, draft: &mut Draft) -> Vec<LoadedService> {
    let includes = children(root, "grammars").flat_map(|it| children(it, "include"));
    let mut loaded = Vec::new();
    for href in includes.filter_map(|it| it.attribute("href")) {
        let name = href.rsplit(['/', '\\', '=']).next().unwrap_or(href);
        let name = match name.to_ascii_lowercase().ends_with(".xsd") {
            true => name.to_owned(),
            false => format!("{name}.xsd"),
        };

        let path = wadl.with_file_name(&name);
        if !path.is_file() {
            draft.note(format!(
                "Save the schema {name} beside {}, and import again.",
                wadl.display()
            ));
            continue;
        }
        match LoadedService::open(&path) {
            Ok(schema) => loaded.push(schema),
            Err(problem) => draft.note(problem),
        }
    }
    loaded
}

/// Gathers the resources of one document.
struct Reader<'a, 'd> {
    by_id: HashMap<&'a str, Node<'a, 'a>>,
    grammars: Vec<(&'a LoadedService, Examples<'a>)>,
    resources: Vec<Resource>,
    draft: &'d mut Draft,
}

impl<'a> Reader<'a, '_> {
    fn read(&mut self, resource: Node<'a, 'a>, base: &str) {
        let path = without_patterns(resource.attribute("path").unwrap_or_default());
        let url = format!(
            "{}/{}",
            base.trim_end_matches('/'),
            path.trim_start_matches('/')
        );

        let types = resource
            .attribute("type")
            .unwrap_or_default()
            .split_whitespace();
        let owners: Vec<_> = types
            .filter_map(|it| self.referred(it))
            .chain([resource])
            .collect();
        for owner in owners {
            for method in children(owner, "method") {
                self.add_method(self.resolved(method), owner, &url);
            }
        }
        for inner in children(resource, "resource") {
            self.read(inner, &url);
        }
    }

    fn add_method(&mut self, method: Node<'a, 'a>, resource: Node<'a, 'a>, url: &str) {
        let owners = children(method, "request").chain([resource]);
        let query = owners
            .flat_map(|owner| children(owner, "param"))
            .map(|parameter| self.resolved(parameter))
            .filter(|parameter| parameter.attribute("style") == Some("query"))
            .filter_map(|parameter| parameter.attribute("name").map(Into::into));

        let resource = Resource {
            method: method
                .attribute("name")
                .unwrap_or_default()
                .trim()
                .to_uppercase(),
            url: url.into(),
            query: query.collect(),
            reply: self.reply(method),
        };
        self.resources.push(resource);
    }

    /// The first success. Its schema describes XML, so that is chosen if there is a choice.
    fn reply(&mut self, method: Node<'a, 'a>) -> Reply {
        let status_of = |response: Node| {
            let first = response.attribute("status")?.split_whitespace().next()?;
            first.parse::<u16>().ok()
        };
        let is_success = |it: &Node| status_of(*it).is_none_or(|it| (200..400).contains(&it));
        let Some(response) = children(method, "response").find(is_success) else {
            return Reply::default();
        };

        let status = status_of(response);
        let type_of = |it: &Node<'a, 'a>| it.attribute("mediaType").unwrap_or("text/xml");
        let offered = children(response, "representation").map(|it| self.resolved(it));
        let Some(chosen) = offered.min_by_key(|it| !type_of(it).contains("xml")) else {
            return Reply {
                status,
                ..Reply::default()
            };
        };

        let content_type = type_of(&chosen);
        let example = content_type.contains("xml").then(|| self.example(chosen));
        let body = example.flatten().unwrap_or_else(|| {
            self.draft
                .note("A reply with no XML schema is left empty. Write its stub's body.".into());
            empty_body(chosen, content_type)
        });
        Reply {
            status,
            content_type: (!content_type.contains('*')).then(|| content_type.into()),
            body,
        }
    }

    fn example(&self, representation: Node) -> Option<String> {
        let (prefix, name) = element_name(representation)?;
        let whole = representation
            .lookup_namespace_uri(prefix)
            .map(|it| format!("{{{it}}}{name}"));

        let mut spellings = whole.as_deref().into_iter().chain([name]);
        spellings.find_map(|wanted| {
            self.grammars.iter().find_map(|(grammar, examples)| {
                Some(examples.of(&grammar.element(Some(wanted)).ok()?))
            })
        })
    }

    /// What an element's `href` refers to, or itself.
    fn resolved(&self, element: Node<'a, 'a>) -> Node<'a, 'a> {
        let referred = element.attribute("href").and_then(|it| self.referred(it));
        referred.unwrap_or(element)
    }

    fn referred(&self, reference: &str) -> Option<Node<'a, 'a>> {
        self.by_id.get(reference.strip_prefix('#')?).copied()
    }
}

fn children<'a>(parent: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent
        .children()
        .filter(move |it| it.tag_name().name() == name)
}

/// The prefix and the name of the element that a representation holds.
fn element_name<'a>(representation: Node<'a, 'a>) -> Option<(Option<&'a str>, &'a str)> {
    let name = representation.attribute("element")?;
    Some(
        name.split_once(':')
            .map_or((None, name), |(prefix, name)| (Some(prefix), name)),
    )
}

fn empty_body(representation: Node, content_type: &str) -> String {
    if content_type.contains("json") {
        "{}".into()
    } else if content_type.contains("xml") {
        format!(
            "<{}/>",
            element_name(representation).map_or("response", |(_, name)| name)
        )
    } else {
        String::new()
    }
}

/// `{id}` for the `{id: [0-9]{4}}` of JAX-RS.
fn without_patterns(path: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_usize;
    let mut is_in_pattern = false;
    for c in path.chars() {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_in_pattern = depth > 0 && (is_in_pattern || c == ':');
        if !is_in_pattern {
            plain.push(c);
        }
    }
    plain
}
