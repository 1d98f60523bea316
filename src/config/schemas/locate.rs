//! Finds the file that an import means.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::parse;
use super::reader::read_xml;
use crate::body::schema::XSD;

/// Larger files are not opened to see whether they are schemas.
const MAX_SEARCHED_BYTES: u64 = 16 << 20;

/// Looks for imported files, and searches each folder's schemas only once.
#[derive(Default)]
pub(super) struct Locator {
    folders: HashMap<PathBuf, SchemasByNamespace>,
}

/// `None` stands for several schemas that differ, of which none can be chosen.
type SchemasByNamespace = HashMap<String, Option<PathBuf>>;

/// An import whose file was not found. It is shown as a sentence with the fix.
pub struct MissingFile {
    importer: PathBuf,
    location: Location,
}

/// A path or a URL, without escapes and with forward slashes.
struct Location(String);

impl Locator {
    /// The file at `location`. Or else, beside the importing file, the one that a person would have
    /// saved it as, or the schema that has the imported `namespace`.
    pub fn find(
        &mut self,
        importer: &Path,
        location: &str,
        namespace: Option<&str>,
    ) -> Result<PathBuf, MissingFile> {
        let folder = folder_of(importer);
        let location = Location::new(location);

        let found = location
            .find_in(folder)
            .or_else(|| self.schema_of(namespace?, folder));
        found.ok_or_else(|| MissingFile {
            importer: importer.to_owned(),
            location,
        })
    }

    fn schema_of(&mut self, namespace: &str, folder: &Path) -> Option<PathBuf> {
        let entry = self.folders.entry(folder.to_owned());
        let schemas = entry.or_insert_with(|| schemas_in(folder));
        schemas.get(namespace)?.clone()
    }
}

impl MissingFile {
    /// Where it would be found.
    pub fn expected_path(&self) -> PathBuf {
        folder_of(&self.importer).join(self.location.file_name())
    }
}

impl fmt::Display for MissingFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = if self.location.is_url() {
            "psigw never follows a URL"
        } else {
            "there is no such file"
        };
        write!(
            out,
            "{} imports {}, and {cause}. Save it as {}, or remove the import if nothing uses it.",
            self.importer.display(),
            self.location.0,
            self.expected_path().display()
        )
    }
}

impl Location {
    fn new(written: &str) -> Self {
        let decoded = percent_decode_str(written.trim()).decode_utf8_lossy();
        Self(decoded.replace('\\', "/"))
    }

    fn is_url(&self) -> bool {
        self.0.contains("://")
    }

    /// The end of the path, or of a query such as `?Operation=GetSchema&xsd=NAME`.
    fn last_part(&self) -> &str {
        self.0.rsplit(['/', '=']).next().unwrap_or_default()
    }

    /// The name to save it under.
    fn file_name(&self) -> String {
        match self.last_part() {
            name if name.ends_with(".xsd") || name.ends_with(".wsdl") => name.to_owned(),
            stem => format!("{stem}.xsd"),
        }
    }

    fn find_in(&self, folder: &Path) -> Option<PathBuf> {
        let as_written = folder.join(&self.0);
        if !self.is_url() && as_written.is_file() {
            return Some(as_written);
        }

        let names = ["", ".xsd", ".wsdl"].map(|suffix| format!("{}{suffix}", self.last_part()));
        files_in(folder).into_iter().find(|path| {
            let file_name = path.file_name().unwrap_or_default();
            names
                .iter()
                .any(|name| file_name.eq_ignore_ascii_case(name))
        })
    }
}

fn schemas_in(folder: &Path) -> SchemasByNamespace {
    let mut schemas = SchemasByNamespace::new();
    for path in files_in(folder) {
        let Some(namespace) = target_namespace(&path) else {
            continue;
        };

        // A second download of the same schema is no rival.
        let chosen = schemas.entry(namespace).or_insert(Some(path.clone()));
        chosen.take_if(|first| *first != path && read_xml(first) != read_xml(&path));
    }
    schemas
}

/// `None` unless the file is a schema that has one. Browsers save a schema as `.xml` too.
fn target_namespace(path: &Path) -> Option<String> {
    let extension = path.extension()?.to_ascii_lowercase();
    let size = path.metadata().ok()?.len();
    if (extension != "xsd" && extension != "xml") || size > MAX_SEARCHED_BYTES {
        return None;
    }

    let text = read_xml(path).ok()?;
    let tree = parse(&text).ok()?;
    let root = tree.root_element();
    if !root.has_tag_name((XSD, "schema")) {
        return None;
    }
    root.attribute("targetNamespace").map(Into::into)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// In the order of their names. A folder that cannot be listed has none.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
        .collect();
    files.sort();
    files
}
