//! Rows as the rowset messages that PeopleSoft publishes.

use std::fmt::Write;

use super::{Change, Record, RecordsError, RowTree, Selection, Tables};
use crate::body::rowset::AuditAction;
use crate::body::xml::escape;
use crate::model::MemoryBudget;

const PSCAMA_TYPES: &str = "<PSCAMA class=\"R\"><LANGUAGE_CD type=\"CHAR\"/>\
    <AUDIT_ACTN type=\"CHAR\"/><BASE_LANGUAGE_CD type=\"CHAR\"/><MSG_SEQ_FLG type=\"CHAR\"/>\
    <PROCESS_INSTANCE type=\"NUMBER\"/><PUBLISH_RULE_ID type=\"CHAR\"/>\
    <MSGNODENAME type=\"CHAR\"/></PSCAMA>";

/// How all the rows of a record are sent.
#[derive(Clone, Copy)]
pub struct FullSync {
    /// A message takes no further row once it has this many bytes.
    pub chunk_bytes: usize,
    pub has_header: bool,
    pub has_trailer: bool,
}

/// A message while it is written.
struct Message<'a> {
    /// Its root element.
    name: &'a str,
    record: &'a Record,
    /// What the messages of one full sync share. Others have none.
    process_instance: Option<u32>,
    text: String,
    transactions: usize,
}

/// A message named `name`, with one Transaction. It leaves out the rows that did not change.
pub fn change_message(name: &str, record: &Record, change: &Change) -> String {
    let mut message = Message::new(name, record, None);
    message.add(change.before.as_ref(), change.after.as_ref());
    message.finish()
}

impl FullSync {
    /// PeopleSoft's maximum message size.
    pub const DEFAULT_CHUNK_BYTES: usize = 10_000_000;

    /// Hands `send` one message after the other, and holds only the one that it is writing.
    pub fn write<E: From<RecordsError>>(
        self,
        name: &str,
        record: &Record,
        tables: &Tables,
        memory: &MemoryBudget,
        mut send: impl FnMut(String) -> Result<(), E>,
    ) -> Result<(), E> {
        let process_instance = fastrand::u32(1..1_000_000_000);
        let new_message = || Message::new(name, record, Some(process_instance));
        if self.has_header {
            send(new_message().into_marker("H"))?;
        }

        let mut chunk = new_message();
        tables.select(record, &Selection::default(), |row| {
            if chunk.transactions > 0 && chunk.text.len() >= self.chunk_bytes {
                send(std::mem::replace(&mut chunk, new_message()).finish())?;
            }
            let mut memory = memory.reservation();
            let tree = tables.with_collections(record, row, &mut memory)?;
            chunk.add(None, Some(&tree));
            Ok::<_, E>(())
        })?;
        if chunk.transactions > 0 {
            send(chunk.finish())?;
        }

        if self.has_trailer {
            send(new_message().into_marker("T"))?;
        }
        Ok(())
    }
}

impl<'a> Message<'a> {
    fn new(name: &'a str, record: &'a Record, process_instance: Option<u32>) -> Self {
        let mut text = format!("<?xml version=\"1.0\"?>\n<{name}><FieldTypes>");
        for member in record.family() {
            let _ = write!(text, "<{} class=\"R\">", member.name);
            for field in &member.fields {
                let _ = write!(text, "<{} type=\"{}\"/>", field.name, field.kind);
            }
            let _ = write!(text, "</{}>", member.name);
        }
        let _ = writeln!(text, "{PSCAMA_TYPES}</FieldTypes><MsgData>");

        Self {
            name,
            record,
            process_instance,
            text,
            transactions: 0,
        }
    }

    fn add(&mut self, before: Option<&RowTree>, after: Option<&RowTree>) {
        self.text += "<Transaction>";
        write_row(&mut self.text, self.record, before, after);
        self.end_transaction(action_word(before, after), "");
    }

    /// A header or a trailer, whose one row is empty.
    fn into_marker(mut self, sequence_flag: &str) -> String {
        let record = self.record;
        let _ = write!(self.text, "<Transaction><{} class=\"R\">", record.name);
        for name in record.field_names() {
            let _ = write!(self.text, "<{name}/>");
        }
        let _ = write!(self.text, "</{}>", record.name);

        self.end_transaction("", sequence_flag);
        self.finish()
    }

    fn end_transaction(&mut self, action: &str, sequence_flag: &str) {
        let (instance, rule) = match self.process_instance {
            Some(instance) => (instance, self.name),
            None => (0, ""),
        };
        let _ = writeln!(
            self.text,
            "<PSCAMA class=\"R\"><LANGUAGE_CD>ENG</LANGUAGE_CD><AUDIT_ACTN>{action}</AUDIT_ACTN>\
             <BASE_LANGUAGE_CD>ENG</BASE_LANGUAGE_CD><MSG_SEQ_FLG>{sequence_flag}</MSG_SEQ_FLG>\
             <PROCESS_INSTANCE>{instance}</PROCESS_INSTANCE>\
             <PUBLISH_RULE_ID>{rule}</PUBLISH_RULE_ID><MSGNODENAME/></PSCAMA></Transaction>"
        );
        self.transactions += 1;
    }

    fn finish(self) -> String {
        self.text + "</MsgData></" + self.name + ">"
    }
}

/// Empty for a row that did not change itself, as the parent of a changed child.
fn action_word(before: Option<&RowTree>, after: Option<&RowTree>) -> &'static str {
    match (before, after) {
        (None, _) => AuditAction::Add.word(),
        (_, None) => AuditAction::Delete.word(),
        (Some(before), Some(after)) if before.values != after.values => AuditAction::Change.word(),
        _ => "",
    }
}

fn write_row(
    text: &mut String,
    record: &Record,
    before: Option<&RowTree>,
    after: Option<&RowTree>,
) {
    let Some(shown) = after.or(before) else {
        return;
    };

    let _ = write!(text, "<{} class=\"R\">", record.name);
    for (index, (field, value)) in record.fields.iter().zip(&shown.values).enumerate() {
        let earlier = before.map_or("", |before| &before.values[index]);
        let mark = if earlier == value {
            ""
        } else {
            " IsChanged=\"Y\""
        };
        let name = &field.name;
        let _ = write!(
            text,
            "<{name}{mark}>{}</{name}>",
            escape(&field.show(value))
        );
    }

    for (index, child) in record.children.iter().enumerate() {
        for (before, after) in changed_rows(index, before, after) {
            write_row(text, child, before, after);
            let _ = write!(
                text,
                "<PSCAMA class=\"R\"><AUDIT_ACTN>{}</AUDIT_ACTN></PSCAMA>",
                action_word(before, after)
            );
        }
    }
    let _ = write!(text, "</{}>", record.name);
}

/// The rows of one collection that differ, each as it was and as it is.
fn changed_rows<'t>(
    collection: usize,
    before: Option<&'t RowTree>,
    after: Option<&'t RowTree>,
) -> impl Iterator<Item = (Option<&'t RowTree>, Option<&'t RowTree>)> {
    let [old, new] = [before, after].map(|tree| tree.map(|tree| &tree.collections[collection]));

    let kept_or_deleted = old.into_iter().flatten();
    let kept_or_deleted =
        kept_or_deleted.map(move |(key, row)| (Some(row), new.and_then(|new| new.get(key))));
    let added = new.into_iter().flatten();
    let added = added
        .filter(move |(key, _)| old.is_none_or(|old| !old.contains_key(*key)))
        .map(|(_, row)| (None, Some(row)));

    kept_or_deleted
        .chain(added)
        .filter(|(before, after)| before != after)
}
