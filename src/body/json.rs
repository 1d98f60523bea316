//! JSON bodies, read without holding more than is asked for.

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// About the most memory that `text` takes as a `serde_json::Value`.
pub fn tree_size(text: &str) -> usize {
    let count = |byte| memchr::memchr_iter(byte, text.as_bytes()).count();
    text.len() * 2 + (count(b'{') + count(b'[')) * 400 + count(b',') * 200
}

/// For each name, the value of that field of the top-level object, as far as the text is JSON.
pub fn field_values(text: &str, names: &[String]) -> Vec<String> {
    let mut values = vec![String::new(); names.len()];
    let _ = serde_json::Deserializer::from_str(text).deserialize_map(Fields {
        names,
        values: &mut values,
    });
    values
}

struct Fields<'a> {
    names: &'a [String],
    values: &'a mut [String],
}

impl<'de> Visitor<'de> for Fields<'_> {
    type Value = ();

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<String, &RawValue>()? {
            if let Some(index) = self.names.iter().position(|name| *name == key) {
                let text_or_null = serde_json::from_str::<Option<String>>(value.get());
                self.values[index] =
                    text_or_null.map_or_else(|_| value.get().into(), Option::unwrap_or_default);
            }
        }
        Ok(())
    }
}
