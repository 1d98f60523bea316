use percent_encoding::percent_decode_str;

/// A REST operation's URI template, such as `employee/{id}`, `find?name={name}` or `find{?name,city}`.
#[derive(Clone, Debug)]
pub struct UriTemplate {
    text: String,
    path: Vec<Vec<Piece>>,
    /// Parameter names, each with its fixed value or its variable.
    query: Vec<(String, Piece)>,
}

#[derive(Clone, Debug)]
enum Piece {
    Literal(String),
    Variable(String),
}

impl UriTemplate {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut expanded = text.to_owned();
        if let Some((path, names)) = text
            .strip_suffix('}')
            .and_then(|text| text.split_once("{?"))
        {
            let pairs: Vec<_> = names
                .split(',')
                .map(|name| format!("{0}={{{0}}}", name.trim()))
                .collect();
            expanded = format!("{path}?{}", pairs.join("&"));
        }
        let (path, query) = expanded.split_once('?').unwrap_or((&expanded, ""));
        let parameter = |pair: &str| {
            let (name, value) = pair.split_once('=')?;
            let [value] = <[Piece; 1]>::try_from(pieces(value)?).ok()?;
            Some((name.to_owned(), value))
        };
        let path = segments(path).map(pieces).collect::<Option<_>>();
        let query = query
            .split('&')
            .filter(|pair| !pair.is_empty())
            .map(parameter)
            .collect::<Option<_>>();
        let (path, query) = path.zip(query).ok_or_else(|| {
            format!("\"{text}\" is not a URI template. Write it like employee/{{id}} or find?name={{name}}.")
        })?;
        Ok(Self {
            text: text.into(),
            path,
            query,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The path alone, as OpenAPI writes it.
    pub fn path(&self) -> &str {
        self.text
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('{')
            .trim_matches('/')
    }

    pub fn path_variables(&self) -> impl Iterator<Item = &str> {
        self.path.iter().flatten().filter_map(|piece| match piece {
            Piece::Variable(name) => Some(name.as_str()),
            Piece::Literal(_) => None,
        })
    }

    pub fn query_parameters(&self) -> impl Iterator<Item = &str> {
        self.query.iter().map(|(name, _)| name.as_str())
    }

    /// Of several templates that fit, the one with the most fixed text is meant.
    pub fn fixed_length(&self) -> usize {
        self.path().len()
            - self
                .path_variables()
                .map(|name| name.len() + 2)
                .sum::<usize>()
    }

    /// The variables, if the request fits. A query variable may be absent.
    pub fn fit(&self, path: &str, query: &[(String, String)]) -> Option<Vec<(String, String)>> {
        let mut variables = Vec::new();
        (segments(path).count() == self.path.len()).then_some(())?;
        for (segment, pieces) in segments(path).zip(&self.path) {
            fit_segment(
                &percent_decode_str(segment).decode_utf8_lossy(),
                pieces,
                &mut variables,
            )?;
        }
        for (name, expected) in &self.query {
            let given = query
                .iter()
                .find(|(given, _)| given == name)
                .map(|(_, value)| value);
            match expected {
                Piece::Literal(fixed) => (given == Some(fixed)).then_some(())?,
                Piece::Variable(variable) => {
                    variables.extend(given.map(|value| (variable.clone(), value.clone())))
                }
            }
        }
        Some(variables)
    }
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn pieces(mut text: &str) -> Option<Vec<Piece>> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        if let Some(rest) = text.strip_prefix('{') {
            let (name, rest) = rest.split_once('}')?;
            let is_name = !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.".contains(c));
            (is_name && !rest.starts_with('{'))
                .then(|| pieces.push(Piece::Variable(name.into())))?;
            text = rest;
        } else {
            let (literal, rest) = text.split_at(text.find('{').unwrap_or(text.len()));
            (!literal.contains('}')).then(|| pieces.push(Piece::Literal(literal.into())))?;
            text = rest;
        }
    }
    Some(pieces)
}

fn fit_segment(
    mut rest: &str,
    pieces: &[Piece],
    variables: &mut Vec<(String, String)>,
) -> Option<()> {
    for (index, piece) in pieces.iter().enumerate() {
        match (piece, &pieces[index + 1..]) {
            (Piece::Literal(literal), _) => rest = rest.strip_prefix(literal)?,
            (Piece::Variable(name), following) => {
                let end = match following {
                    [Piece::Literal(last)] => rest.rfind(last)?,
                    [Piece::Literal(next), ..] => rest.find(next)?,
                    _ => rest.len(),
                };
                variables.push((name.clone(), rest[..end].to_owned()));
                rest = &rest[end..];
            }
        }
    }
    rest.is_empty().then_some(())
}
