//! Writing a rowset message.

use std::fmt::Write;

use super::{AuditAction, Definition, FieldType};
use crate::body::xml::escape;

/// Builds a rowset message, one Transaction at a time.
pub struct Writer<'d> {
    definition: &'d Definition,
    text: String,
}

impl<'d> Writer<'d> {
    pub fn new(definition: &'d Definition) -> Self {
        let message = &definition.message;
        let mut text = format!("<?xml version=\"1.0\"?>\n<{message}><FieldTypes>");

        for (record, fields) in &definition.records {
            let _ = write!(text, "<{record} class=\"R\">");
            for (field, kind) in fields {
                let _ = write!(text, "<{field} type=\"{kind}\"/>");
            }
            let _ = write!(text, "</{record}>");
        }

        text += "<PSCAMA class=\"R\"><LANGUAGE_CD type=\"CHAR\"/><AUDIT_ACTN type=\"CHAR\"/>\
                 </PSCAMA></FieldTypes><MsgData>\n";
        Self { definition, text }
    }

    /// Adds a Transaction that is a change.
    pub fn transaction(&mut self, value: impl FnMut(&str, FieldType) -> String) {
        self.transaction_with_action(Some(AuditAction::Change), value);
    }

    /// Adds a row of the level 0 record, with one row of each other record inside it. `value` is
    /// asked for each field in turn.
    pub fn transaction_with_action(
        &mut self,
        action: Option<AuditAction>,
        mut value: impl FnMut(&str, FieldType) -> String,
    ) {
        let records = &self.definition.records;
        let text = &mut self.text;
        *text += "<Transaction>";

        for (position, (record, fields)) in records.iter().enumerate() {
            let _ = write!(text, "<{record} class=\"R\">");
            for (index, (field, kind)) in fields.iter().enumerate() {
                let changed = if index == 0 { " IsChanged=\"Y\"" } else { "" };
                let value = value(field, *kind);
                let _ = write!(text, "<{field}{changed}>{}</{field}>", escape(&value));
            }
            if position > 0 {
                let _ = write!(text, "</{record}>");
            }
        }
        if let Some(level_0) = records.keys().next() {
            let _ = write!(text, "</{level_0}>");
        }

        let action = action.map_or("", AuditAction::word);
        let _ = writeln!(
            text,
            "<PSCAMA class=\"R\"><LANGUAGE_CD>ENG</LANGUAGE_CD>\
             <AUDIT_ACTN>{action}</AUDIT_ACTN></PSCAMA></Transaction>"
        );
    }

    pub fn finish(self) -> String {
        self.text + "</MsgData></" + &self.definition.message + ">"
    }

    pub(super) fn written_bytes(&self) -> usize {
        self.text.len()
    }
}
