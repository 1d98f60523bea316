//! Whether a REST call fits its operation.

use http::Method;

use super::resolve::wrong_method;
use super::{Catalog, Rest};
use crate::model::{Pairs, Reason, Refusal, Routing, list};

impl Rest {
    /// HEAD is GET without the reply's body.
    pub fn takes(&self, method: &Method) -> bool {
        *method == self.method || (*method == Method::HEAD && self.method == Method::GET)
    }

    /// The variables of the template that fits best: the one with the most fixed text, then the
    /// one that takes the most variables, then the first.
    fn best_fit(&self, path: &str, query: &Pairs) -> Option<Pairs> {
        let fits = self.templates.iter().rev().filter_map(|template| {
            let variables = template.fit(path, query)?;
            Some((template.fixed_length(), variables))
        });
        let (_, variables) = fits.max_by_key(|(fixed, variables)| (*fixed, variables.len()))?;
        Some(variables)
    }
}

impl Catalog {
    /// The values that a call gives to the variables of its operation's URI template.
    pub fn rest_variables(
        &self,
        routing: &Routing,
        method: &Method,
        path: &str,
        query: &Pairs,
    ) -> Result<Pairs, Refusal> {
        let refuse = |problem: &str, hint: String| {
            let name = routing.versioned_name();
            Refusal::new(Reason::NoTransaction, format!("{name} {problem}."))
                .with_parameters([&name])
                .with_hint(hint)
        };

        let operation = self.operation(&routing.operation);
        let Some(rest) = operation.and_then(|operation| operation.rest.as_ref()) else {
            return Err(refuse(
                "is not a REST operation, so this is the wrong connector",
                "Post it to another, or give its [[operation]] a rest key.".into(),
            ));
        };
        if !rest.takes(method) {
            return Err(wrong_method(
                &routing.versioned_name(),
                method,
                [&rest.method],
            ));
        }

        rest.best_fit(path, query).ok_or_else(|| {
            let templates = list(rest.templates.iter().map(|template| template.text()));
            refuse(
                &format!("has no URI template that fits \"{path}\""),
                format!("It has: {templates}."),
            )
        })
    }
}
