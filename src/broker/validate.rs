//! A body against its operation's rowset definition or request schema.

use crate::body::Warning;
use crate::body::xml::{self, MAX_TREE_BYTES};
use crate::catalog::Operation;
use crate::model::{MemoryBudget, OperationName, Reason, Refusal};

/// A body that passes may still have something to warn of.
pub(super) fn validate(
    operation: &Operation,
    name: OperationName,
    text: &str,
    max_depth: u32,
    memory: &MemoryBudget,
) -> Result<Vec<Warning>, Refusal> {
    let mut warnings = Vec::new();
    let Some(messages) = name.version.and_then(|it| operation.versions.get(it)) else {
        return Ok(warnings);
    };

    let invalid = |what: &str, breach| {
        let explanation = format!("The body breaks the {what} of {name}: {breach}");
        Refusal::new(Reason::InvalidBody, explanation)
    };

    if let Some(rowset) = &messages.rowset {
        let checked = rowset.validate(text, max_depth);
        warnings.extend(checked.map_err(|breach| invalid("rowset definition", breach))?);
    }

    if let Some(schema) = &messages.request
        && !messages.is_described_only
    {
        if text.len() > MAX_TREE_BYTES {
            let explanation = format!(
                "{name} has a schema, which is checked on bodies of up to {} MiB. Send this one \
                 in segments.",
                MAX_TREE_BYTES >> 20
            );
            return Err(Refusal::new(Reason::TooLarge, explanation));
        }

        let mut tree = memory.reservation();
        tree.grow(xml::tree_size(text))?;
        let checked = schema.validate(text, max_depth);
        warnings.extend(checked.map_err(|breach| invalid("request schema", breach))?);
    }
    Ok(warnings)
}
