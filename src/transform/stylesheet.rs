//! An XSLT stylesheet. xsltproc runs it; psigw reads it only to check it, and to label its result.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use regex::bytes::Regex;
use roxmltree::{Document, Node, ParsingOptions};

use super::Program;
use crate::body::{Segment, text};
use crate::model::{clip, percent_decoded, printable};

pub const XSLTPROC: &str = "xsltproc";

const XSL: &str = "http://www.w3.org/1999/XSL/Transform";
/// `--huge` lifts the parser's own limits, since psigw has applied its own to the body.
const FLAGS: [&str; 4] = ["--nonet", "--nowrite", "--nomkdir", "--huge"];
const MAX_QUOTED_CHARS: usize = 600;

static STRING_LITERAL: LazyLock<Regex> = LazyLock::new(|| regex(r#"'[^']*'|"[^"]*""#));
static DOCUMENT_CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:^|[^\w:.$-])document\s*\("));
static NAMED_DOCUMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:^|[^\w:.$'"-])document\s*\(\s*['"]([^'":#]+)['"]\s*\)"#));

/// A stylesheet that compiles.
#[derive(Clone)]
pub struct Stylesheet {
    pub(super) program: Program,
    output: OutputDeclaration,
}

/// What was learned on the way, whether or not a stylesheet could be loaded.
#[derive(Default)]
pub struct Findings {
    /// The stylesheet, and those that it includes or imports.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

/// All the `xsl:output` elements of a stylesheet together.
#[derive(Clone, Default)]
struct OutputDeclaration {
    method: Option<String>,
    media_type: Option<String>,
    encoding: Option<String>,
}

/// One pass over a stylesheet and all that it includes or imports.
#[derive(Default)]
struct Reader {
    files: Vec<PathBuf>,
    /// Canonical, so that a cycle ends.
    seen: HashSet<PathBuf>,
    output: OutputDeclaration,
    /// The place and the first argument of each call of `document()`.
    document_calls: Vec<(String, String)>,
    /// A warning for each file that `document()` names, and that is not there.
    missing_documents: Vec<String>,
    /// The variables and parameters that are somewhere given more than fixed text.
    computed_variables: HashSet<String>,
}

impl Stylesheet {
    /// `path` and `folder` are absolute. If xsltproc is missing, that is only a warning, so that
    /// a gateway starts and its other routings work.
    pub fn load(path: &Path, folder: &Path) -> (Result<Self, String>, Findings) {
        let mut reader = Reader::default();
        let read = reader.read(path);
        let mut warnings = reader.warnings();

        let mut program = Program {
            name: XSLTPROC.into(),
            arguments: FLAGS.map(Into::into).into(),
            folder: folder.into(),
        };
        program.arguments.push(path.into());
        let compiled = read.and_then(|()| compile(&program));
        program.arguments.push("-".into());

        let stylesheet = compiled.map(|remark| {
            warnings.extend(remark);
            Self {
                program,
                output: reader.output,
            }
        });
        let findings = Findings {
            files: reader.files,
            warnings,
        };
        (stylesheet, findings)
    }

    /// The character set and the Content-Type of what it writes.
    pub(super) fn result_labels(&self) -> Segment {
        let output = &self.output;
        let charset = output.encoding.as_deref().unwrap_or("UTF-8");
        let media_type = match (&output.media_type, output.method.as_deref()) {
            (Some(given), _) => given.split(';').next().unwrap_or_default().trim(),
            (None, Some("text")) => "text/plain",
            (None, Some("html")) => "text/html",
            (None, _) => "text/xml",
        };

        Segment {
            charset: Some(charset.into()),
            content_type: Some(format!("{media_type}; charset={charset}").into()),
            ..Segment::default()
        }
    }
}

impl Reader {
    fn read(&mut self, path: &Path) -> Result<(), String> {
        if !self.seen.insert(path.canonicalize().unwrap_or(path.into())) {
            return Ok(());
        }
        self.files.push(path.into());

        let file = path.display();
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {file}: {error}"))?;
        let source = text::read(&bytes, None)
            .map_err(|_| format!("{file} is not in the character set that it declares."))?;
        let options = ParsingOptions {
            allow_dtd: true,
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&source, options)
            .map_err(|error| format!("{file} is not XML: {error}."))?;

        for element in document.descendants().filter(Node::is_element) {
            self.read_element(path, element)?;
        }
        Ok(())
    }

    fn read_element(&mut self, path: &Path, element: Node) -> Result<(), String> {
        let place = || {
            let line = element.document().text_pos_at(element.range().start).row;
            format!("{}:{line}", path.display())
        };
        let is_xsl = element.tag_name().namespace() == Some(XSL);

        match (is_xsl, element.tag_name().name()) {
            (false, "psft_function") if element.attribute("name") == Some("codeset") => {
                return Err(format!(
                    "{} has a psft_function for a codeset, and psigw has no codesets. Map the \
                     values in the stylesheet, with xsl:choose or a table that document() reads.",
                    place()
                ));
            }
            // Imports come first, so that what is read later takes precedence.
            (true, "include" | "import") => {
                let address = element.attribute("href").unwrap_or_default();
                let file = percent_decoded(address.strip_prefix("file://").unwrap_or(address));
                if file.contains("://") {
                    return Err(format!(
                        "{} needs {address}, and stylesheets do not use the network. Save it as a \
                         file.",
                        place()
                    ));
                }
                self.read(&path.with_file_name("").join(file))?;
            }
            (true, "output") => self
                .output
                .add(element)
                .map_err(|cause| format!("{}: {cause}", place()))?,
            (true, "variable" | "param" | "with-param") if !is_fixed_text(element) => {
                let name = element.attribute("name").unwrap_or_default();
                self.computed_variables.insert(name.into());
            }
            _ => {}
        }

        for attribute in element.attributes() {
            // Elsewhere an expression stands in braces.
            if is_xsl || attribute.value().contains('{') {
                let arguments = document_arguments(attribute.value());
                let calls = arguments.into_iter().map(|argument| (place(), argument));
                self.document_calls.extend(calls);
                self.missing_documents
                    .extend(missing_documents(path, attribute.value()).map(|name| {
                        format!(
                            "{} reads {name}, which does not exist, so it finds no values.",
                            place()
                        )
                    }));
            }
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        let is_fixed = |word: &str| match word.strip_prefix('$') {
            Some(name) => !self.computed_variables.contains(name),
            None => ["", "''", "concat"].contains(&word),
        };

        let mut warnings = self.missing_documents.clone();
        for (place, argument) in &self.document_calls {
            let mut words = argument.split(|c: char| c.is_whitespace() || "(),".contains(c));
            if !words.all(is_fixed) {
                warnings.push(format!(
                    "{place} gives document() a name that may come from the message, so a sender \
                     could have it read any XML file that psigw can. Give it a fixed name."
                ));
            }
        }
        warnings
    }
}

impl OutputDeclaration {
    fn add(&mut self, element: Node) -> Result<(), String> {
        for (name, value) in [
            ("method", &mut self.method),
            ("media-type", &mut self.media_type),
            ("encoding", &mut self.encoding),
        ] {
            if let Some(given) = element.attribute(name) {
                *value = Some(given.trim().into());
            }
        }

        match &self.encoding {
            Some(name) if Encoding::for_label_no_replacement(name.as_bytes()).is_none() => Err(
                format!("psigw does not know the encoding {name}. Write UTF-8."),
            ),
            _ => Ok(()),
        }
    }
}

/// With no document, xsltproc only compiles. A success may come with a remark.
fn compile(program: &Program) -> Result<Option<String>, String> {
    let mut command = match program.command() {
        Ok(command) => command,
        Err(missing) => return Ok(Some(missing + ".")),
    };
    let ended = command
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("{XSLTPROC} cannot be started: {error}."))?;

    let said = String::from_utf8_lossy(&ended.stderr);
    let said = printable(&clip(said.trim(), MAX_QUOTED_CHARS)).into_owned();
    // It reports an instruction of a later XSLT, and then leaves it out of every result.
    if !ended.status.success() || said.contains("unknown xsl:") {
        return Err(format!(
            "the stylesheet does not compile as XSLT 1.0: {said}"
        ));
    }
    Ok((!said.is_empty()).then(|| format!("{XSLTPROC} says of the stylesheet: {said}")))
}

fn is_fixed_text(variable: Node) -> bool {
    match variable.attribute("select") {
        Some(select) => without_strings(select).trim() == "''",
        None => !variable.children().any(|child| child.is_element()),
    }
}

/// The first argument of each call of `document()`, with its strings emptied.
fn document_arguments(expression: &str) -> Vec<String> {
    let expression = without_strings(expression);

    let mut arguments = Vec::new();
    for call in DOCUMENT_CALL.find_iter(expression.as_bytes()) {
        let mut depth = 0;
        let is_inside = |character: &char| {
            match character {
                ',' | ')' if depth == 0 => return false,
                '(' => depth += 1,
                ')' => depth -= 1,
                _ => {}
            }
            true
        };
        let rest = expression[call.end()..].chars();
        arguments.push(rest.take_while(is_inside).collect());
    }
    arguments
}

fn missing_documents(stylesheet: &Path, expression: &str) -> impl Iterator<Item = String> {
    let calls = NAMED_DOCUMENT.captures_iter(expression.as_bytes());
    let names = calls.map(|call| percent_decoded(&String::from_utf8_lossy(&call[1])));
    names.filter(|name| !stylesheet.with_file_name("").join(name).exists())
}

fn without_strings(expression: &str) -> String {
    let emptied = STRING_LITERAL.replace_all(expression.as_bytes(), b"''");
    String::from_utf8_lossy(&emptied).into()
}

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_argument_of_each_document_call_is_found() {
        let expression = "document('a.xml')/x | document (concat(f(1, 2), ','), /)";

        assert_eq!(
            document_arguments(expression),
            ["''", "concat(f(1, 2), '')"]
        );
    }

    #[test]
    fn strings_and_other_functions_are_no_document_calls() {
        let expression = "concat('document(a)', my:document(b), is-document(c))";

        assert_eq!(document_arguments(expression), [""; 0]);
    }
}
