//! Follows the imports of a WSDL or a schema, file by file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use roxmltree::{Attribute, Node};

use super::link::{is_schema_link, link_imports, remove_incomplete};
use super::locate::{Locator, MissingFile};
use super::{LoadedService, WSDL, parse};
use crate::body::schema::{SchemaDocument, SchemaSet, XSD};
use crate::body::{Edits, xml};
use crate::catalog::Service;
use crate::config::read_text;

const MAX_FILES: usize = 1000;
/// The tree parser recurses.
const MAX_DEPTH: u32 = 200;

/// The name under which each file is served. All services share one folder, so no two files may
/// share a name.
#[derive(Default)]
pub(super) struct ServedNames(HashMap<PathBuf, String>);

pub(super) fn load(path: &Path, names: &mut ServedNames) -> Result<LoadedService, String> {
    let mut reader = Reader {
        names,
        locator: Locator::default(),
        files: Vec::new(),
        missing: Vec::new(),
        wsdls: Vec::new(),
        schemas: Vec::new(),
    };

    reader.enqueue(path)?;
    // Reading a file adds those that it imports to the list.
    let mut next = 0;
    while let Some(file) = reader.files.get(next).cloned() {
        reader.read(&file)?;
        next += 1;
    }

    let incomplete = reader.incomplete_namespaces();
    remove_incomplete(&mut reader.schemas, incomplete)?;
    link_imports(&mut reader.schemas)?;

    let schemas = SchemaSet::compile(reader.schemas)
        .map_err(|cause| format!("the schemas of {} cannot be used: {cause}", path.display()))?;
    Ok(LoadedService {
        service: Service {
            wsdls: reader.wsdls,
            schemas: schemas.into(),
        },
        files: reader.files,
        missing: reader
            .missing
            .into_iter()
            .map(|schema| schema.file)
            .collect(),
    })
}

/// The text of a file that is well-formed XML, and safe to give to the tree parser.
pub fn read_xml(path: &Path) -> Result<String, String> {
    let text = read_text(path)?;
    xml::check(&text, MAX_DEPTH).map_err(|error| format!("{} {error}.", path.display()))?;
    Ok(text.trim_start().to_owned())
}

impl ServedNames {
    fn name_of(&mut self, path: &Path) -> String {
        if let Some(name) = self.0.get(path) {
            return name.clone();
        }

        let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-';
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut name = file_name.replace(is_unsafe, "_");
        if self
            .0
            .values()
            .any(|taken| taken.eq_ignore_ascii_case(&name))
        {
            name = format!("{}_{name}", self.0.len());
        }

        self.0.insert(path.to_owned(), name.clone());
        name
    }
}

/// The documents of one service, as far as they have been read.
struct Reader<'n> {
    names: &'n mut ServedNames,
    locator: Locator,
    /// Those that have been read, then those that wait.
    files: Vec<PathBuf>,
    missing: Vec<MissingSchema>,
    /// Served names and texts.
    wsdls: Vec<(String, String)>,
    schemas: Vec<SchemaDocument>,
}

/// A schema that was not found, and the namespace that it belongs to.
struct MissingSchema {
    file: MissingFile,
    namespace: String,
    /// An included schema is a part of its namespace, and an imported one the whole of it.
    is_part: bool,
}

impl MissingSchema {
    fn new(link: Node, file: MissingFile) -> Self {
        let is_part = !link.has_tag_name((XSD, "import"));
        let namespace = match link.parent_element() {
            Some(schema) if is_part => schema.attribute("targetNamespace"),
            _ => link.attribute("namespace"),
        };
        Self {
            file,
            namespace: namespace.unwrap_or_default().into(),
            is_part,
        }
    }
}

impl Reader<'_> {
    /// Has a file read, unless it is known already. Returns the name under which it is served.
    fn enqueue(&mut self, path: &Path) -> Result<String, String> {
        let path = path
            .canonicalize()
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;

        if !self.files.contains(&path) {
            if self.files.len() == MAX_FILES {
                return Err(format!(
                    "it imports more than the limit of {MAX_FILES} files."
                ));
            }
            self.files.push(path.clone());
        }
        Ok(self.names.name_of(&path))
    }

    fn read(&mut self, path: &Path) -> Result<(), String> {
        let name = self.names.name_of(path);
        let text = self.follow_links(path, &read_xml(path)?)?;
        let tree = parse(&text)?;
        let root = tree.root_element();

        if root.has_tag_name((XSD, "schema")) {
            self.schemas.push(schema_document(name, root));
            return Ok(());
        }
        if !root.has_tag_name((WSDL, "definitions")) {
            return Err(format!(
                "{} is neither WSDL 1.1 nor XML Schema: its root is {}.",
                path.display(),
                root.tag_name().name()
            ));
        }

        let inline = root
            .descendants()
            .filter(|node| node.has_tag_name((XSD, "schema")));
        for (number, schema) in (1..).zip(inline) {
            let name = format!("{name}.{number}.xsd");
            self.schemas.push(schema_document(name, schema));
        }
        self.wsdls.push((name, text.clone()));
        Ok(())
    }

    /// Enqueues the files that `text` names, and returns it with their served names put in.
    fn follow_links(&mut self, path: &Path, text: &str) -> Result<String, String> {
        let mut edits = Edits::new(text);
        for node in parse(text)?.descendants() {
            let Some(location) = location_attribute(node) else {
                continue;
            };

            let is_wsdl = node.has_tag_name((WSDL, "import"));
            let namespace = node.attribute("namespace").filter(|_| !is_wsdl);
            match self.locator.find(path, location.value(), namespace) {
                Ok(file) => edits.replace(location.range_value(), Some(self.enqueue(&file)?)),
                // Without all of the WSDL, not even the operations are known.
                Err(missing) if is_wsdl => return Err(missing.to_string()),
                Err(missing) => self.missing.push(MissingSchema::new(node, missing)),
            }
        }
        Ok(edits.finish())
    }

    /// The namespaces that lack a schema. A missing import may be made up for by another one.
    fn incomplete_namespaces(&self) -> Vec<String> {
        let is_supplied = |namespace: &str| {
            let mut schemas = self.schemas.iter();
            !namespace.is_empty() && schemas.any(|schema| schema.namespace == namespace)
        };
        self.missing
            .iter()
            .filter(|missing| missing.is_part || !is_supplied(&missing.namespace))
            .map(|missing| missing.namespace.clone())
            .collect()
    }
}

/// The attribute that names another file, if `node` is an element that can have one.
fn location_attribute<'a, 'text>(node: Node<'a, 'text>) -> Option<Attribute<'a, 'text>> {
    if node.has_tag_name((WSDL, "import")) {
        node.attribute_node("location")
    } else if is_schema_link(node) {
        node.attribute_node("schemaLocation")
    } else {
        None
    }
}

/// A schema inside a WSDL takes along the namespaces that it inherits.
fn schema_document(name: String, schema: Node) -> SchemaDocument {
    let source = &schema.document().input_text()[schema.range()];
    let inherited = schema
        .parent_element()
        .into_iter()
        .flat_map(|parent| parent.namespaces())
        .map(|namespace| (namespace.name().unwrap_or_default(), namespace.uri()));

    SchemaDocument {
        name,
        namespace: schema.attribute("targetNamespace").unwrap_or("").into(),
        text: xml::with_namespaces(source, inherited),
    }
}
