//! The web monitor's files, compiled in.

use axum::response::{IntoResponse, Redirect, Response};
use http::Method;
use http::header::CONTENT_TYPE;

macro_rules! files {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!("web/", $name)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "actions.js",
    "administration.js",
    "api.js",
    "archive.js",
    "audit.js",
    "body.js",
    "calls.js",
    "catalog.js",
    "charts.js",
    "connection.js",
    "curl.js",
    "diff.js",
    "dom.js",
    "edit.js",
    "format.js",
    "forms.js",
    "icon.svg",
    "index.html",
    "lists.js",
    "live.js",
    "main.js",
    "message.js",
    "messages.js",
    "monitor.css",
    "overview.js",
    "preview.js",
    "records.js",
    "replay.js",
    "request.js",
    "requests.js",
    "router.js",
    "search.js",
    "selection.js",
    "tools.js",
    "widgets.js",
    "xml.js",
];

/// The file that a request asks for, if any. `path` is `whole_path` without its space.
pub(super) fn file(method: &Method, whole_path: &str, path: &str) -> Option<Response> {
    if method != Method::GET && method != Method::HEAD {
        return None;
    }

    let name = match path {
        // The page names its files and the API relative to itself.
        "" => return Some(Redirect::temporary(&format!("{whole_path}/")).into_response()),
        "/" => "index.html",
        _ => path.strip_prefix('/')?,
    };
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    Some(([(CONTENT_TYPE, media_type(name))], *text).into_response())
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=UTF-8",
        Some("css") => "text/css; charset=UTF-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=UTF-8",
    }
}
