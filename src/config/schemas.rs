//! Reads a WSDL or an XSD with all that it imports, from disk and never from a URL.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node};

use super::file::At;
use super::problem::Diagnostics;
use super::read_text;
use crate::body::schema::{SchemaDocument, SchemaSet, XSD};
use crate::body::xml;
use crate::catalog::Service;

pub(super) const WSDL: &str = "http://schemas.xmlsoap.org/wsdl/";
const MOST_FILES: usize = 1000;
/// The tree parser recurses.
const DEEPEST: u32 = 200;

/// Reads each file once, however many operations name it.
#[derive(Default)]
pub(super) struct Library {
    services: HashMap<PathBuf, Option<Service>>,
    names: Names,
}

/// The name under which each file is served. All services share one folder, so no two files may share a name.
pub(super) type Names = HashMap<PathBuf, String>;

impl Library {
    pub fn load(&mut self, path: &At<PathBuf>, report: &mut Diagnostics) -> Option<Service> {
        let entry = self
            .services
            .entry(report.path(path))
            .or_insert_with_key(|whole| {
                let (service, files) = report.take(path.span(), load(whole, &mut self.names))?;
                report.files.extend(files);
                Some(service)
            });
        entry.clone()
    }
}

/// The documents, rewritten to name each other as bare siblings, and the files that they came from.
pub(super) fn load(path: &Path, names: &mut Names) -> Result<(Service, Vec<PathBuf>), String> {
    let mut reader = Reader {
        names,
        files: Vec::new(),
        wsdls: Vec::new(),
        schemas: Vec::new(),
    };
    reader.enqueue(path)?;
    let mut next = 0;
    while let Some((path, name)) = reader.files.get(next).cloned() {
        reader.read(&path, name)?;
        next += 1;
    }
    reader.link_imports_without_location()?;
    let schemas = SchemaSet::compile(reader.schemas)
        .map_err(|cause| format!("the schemas of {} are not valid: {cause}", path.display()))?;
    Ok((
        Service {
            wsdls: reader.wsdls,
            schemas: schemas.into(),
        },
        reader.files.into_iter().map(|(path, _)| path).collect(),
    ))
}

struct Reader<'n> {
    names: &'n mut Names,
    /// Each file, and the name under which it is served.
    files: Vec<(PathBuf, String)>,
    wsdls: Vec<(String, String)>,
    schemas: Vec<SchemaDocument>,
}

impl Reader<'_> {
    fn enqueue(&mut self, path: &Path) -> Result<String, String> {
        let path = path
            .canonicalize()
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if let Some((_, name)) = self.files.iter().find(|(known, _)| *known == path) {
            return Ok(name.clone());
        }
        if self.files.len() == MOST_FILES {
            return Err(format!(
                "it imports more than the limit of {MOST_FILES} files."
            ));
        }
        let plain = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(
                |c: char| !c.is_ascii_alphanumeric() && !".-".contains(c),
                "_",
            );
        let taken = self
            .names
            .values()
            .any(|name| name.eq_ignore_ascii_case(&plain));
        let fresh = if taken {
            format!("{}_{plain}", self.names.len())
        } else {
            plain
        };
        let name = self.names.entry(path.clone()).or_insert(fresh).clone();
        self.files.push((path, name.clone()));
        Ok(name)
    }

    fn read(&mut self, path: &Path, name: String) -> Result<(), String> {
        let text = read_text(path)?;
        xml::check(&text, DEEPEST).map_err(|fault| format!("{} {fault}.", path.display()))?;
        let text = text.trim_start();
        let mut edits = Vec::new();
        for node in parse(text)?.descendants() {
            let is_link = ["import", "include", "redefine"]
                .iter()
                .any(|link| node.has_tag_name((XSD, *link)));
            let key = if node.has_tag_name((WSDL, "import")) {
                "location"
            } else if is_link {
                "schemaLocation"
            } else {
                continue;
            };
            if let Some(location) = node.attribute_node(key) {
                edits.push((
                    location.range_value(),
                    self.enqueue(&find_import(path, location.value())?)?,
                ));
            }
        }
        let text = edited(text, edits);
        let tree = parse(&text)?;
        let root = tree.root_element();
        if root.has_tag_name((XSD, "schema")) {
            self.add_schema(name, root);
        } else if root.has_tag_name((WSDL, "definitions")) {
            let inline = root
                .descendants()
                .filter(|node| node.has_tag_name((XSD, "schema")));
            inline.enumerate().for_each(|(index, schema)| {
                self.add_schema(format!("{name}.{}.xsd", index + 1), schema)
            });
            self.wsdls.push((name, text.clone()));
        } else {
            return Err(format!(
                "{} is neither WSDL 1.1 nor XML Schema: its root is {}.",
                path.display(),
                root.tag_name().name()
            ));
        }
        Ok(())
    }

    /// A schema inside a WSDL takes along the namespaces that it inherits.
    fn add_schema(&mut self, name: String, schema: Node) {
        let source = &schema.document().input_text()[schema.range()];
        let inherited = schema
            .parent_element()
            .into_iter()
            .flat_map(|parent| parent.namespaces());
        let text = xml::with_namespaces(
            source,
            inherited.map(|namespace| (namespace.name().unwrap_or_default(), namespace.uri())),
        );
        self.schemas.push(SchemaDocument {
            name,
            namespace: schema
                .attribute("targetNamespace")
                .unwrap_or_default()
                .into(),
            text,
        });
    }

    /// Schemas inside one WSDL import each other by namespace alone, which the validator does not follow.
    fn link_imports_without_location(&mut self) -> Result<(), String> {
        let names: HashMap<_, _> = self
            .schemas
            .iter()
            .map(|schema| (schema.namespace.clone(), schema.name.clone()))
            .collect();
        for schema in &mut self.schemas {
            let tree = parse(&schema.text)?;
            let unlinked = tree.descendants().filter(|node| {
                node.has_tag_name((XSD, "import")) && !node.has_attribute("schemaLocation")
            });
            let edits = unlinked.filter_map(|import| {
                let namespace = import.attribute_node("namespace")?;
                let end = namespace.range().end;
                Some((
                    end..end,
                    format!(" schemaLocation=\"{}\"", names.get(namespace.value())?),
                ))
            });
            schema.text = edited(&schema.text, edits.collect());
        }
        Ok(())
    }
}

pub(super) fn parse(text: &str) -> Result<Document<'_>, String> {
    Document::parse(text).map_err(|error| error.to_string())
}

fn edited(text: &str, edits: Vec<(Range<usize>, String)>) -> String {
    let mut text = text.to_owned();
    edits
        .into_iter()
        .rev()
        .for_each(|(range, replacement)| text.replace_range(range, &replacement));
    text
}

/// For a URL, the file that a person would have saved it as, beside the importing one.
fn find_import(importer: &Path, location: &str) -> Result<PathBuf, String> {
    let folder = importer.parent().unwrap_or(Path::new(""));
    let location = percent_decode_str(location.trim())
        .decode_utf8_lossy()
        .replace('\\', "/");
    let is_url = location.contains("://");
    let saved_as = location.rsplit(['/', '=']).next().unwrap_or_default();
    let names = [
        saved_as.to_owned(),
        format!("{saved_as}.xsd"),
        format!("{saved_as}.wsdl"),
    ];
    let beside = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut beside = beside.filter(|path| {
        path.file_name()
            .is_some_and(|file| names.iter().any(|name| file.eq_ignore_ascii_case(name)))
    });
    let as_written = Some(folder.join(&location)).filter(|path| !is_url && path.is_file());
    as_written.or_else(|| beside.find(|path| path.is_file())).ok_or_else(|| {
        let cause = if is_url { "psigw never follows a URL" } else { "there is no such file" };
        let name = if saved_as.ends_with(".xsd") || saved_as.ends_with(".wsdl") { &names[0] } else { &names[1] };
        format!(
            "{} imports {location}, and {cause}. Save it as {}, or remove the import if nothing uses it.",
            importer.display(),
            folder.join(name).display()
        )
    })
}
