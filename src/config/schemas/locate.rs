//! Finds the file that an import means.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// The file at `location`, or else the one that a person would have saved it as, beside the
/// importing one.
pub(super) fn find_import(importer: &Path, location: &str) -> Result<PathBuf, String> {
    let folder = importer.parent().unwrap_or(Path::new(""));
    let location = Location::new(location);
    if let Some(file) = location.find_in(folder) {
        return Ok(file);
    }

    let cause = if location.is_url() {
        "psigw never follows a URL"
    } else {
        "there is no such file"
    };
    Err(format!(
        "{} imports {}, and {cause}. Save it as {}, or remove the import if nothing uses it.",
        importer.display(),
        location.0,
        folder.join(location.file_name()).display()
    ))
}

/// A path or a URL, without escapes and with forward slashes.
struct Location(String);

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
        files_in(folder).find(|path| {
            let file_name = path.file_name().unwrap_or_default();
            names
                .iter()
                .any(|name| file_name.eq_ignore_ascii_case(name))
        })
    }
}

/// A folder that cannot be listed has none.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| entry.path())
        .filter(|path| path.is_file())
}
