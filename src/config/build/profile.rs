//! The file that `gateway.profile` names.

use crate::config::diagnostics::Diagnostics;
use crate::config::file::File;
use crate::config::friendlier;
use crate::config::problem::copying_mistake;
use crate::model::Profile;

pub(super) fn profile(file: &File, report: &mut Diagnostics) -> Option<Profile> {
    let path = file.gateway.profile.as_ref()?;
    let text = report.read_text(path, path.span())?;

    let read = toml::from_str(&text).inspect_err(|error| {
        let span = error.span().unwrap_or_default();
        let line = text
            .get(..span.start)
            .unwrap_or_default()
            .split('\n')
            .count();
        let message = copying_mistake(&text, span).unwrap_or_else(|| friendlier(error.message()));
        report.error_in(path, line, message);
    });
    read.ok()
}
