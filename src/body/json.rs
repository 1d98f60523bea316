//! JSON bodies, read without holding more than is asked for.

use std::fmt;
use std::ops::ControlFlow;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// About the most memory that `text` takes as a `serde_json::Value`.
pub fn tree_size(text: &str) -> usize {
    const CONTAINER_BYTES: usize = 400;
    const MEMBER_BYTES: usize = 200;

    let count = |byte| memchr::memchr_iter(byte, text.as_bytes()).count();
    let containers = count(b'{') + count(b'[');
    text.len() * 2 + containers * CONTAINER_BYTES + count(b',') * MEMBER_BYTES
}

/// For each name, the value of that field of the top-level object, as far as the text is JSON.
pub(super) fn field_values(text: &str, names: &[String]) -> Vec<String> {
    let mut values = vec![String::new(); names.len()];
    let fields = TopLevelFields {
        names,
        values: &mut values,
    };
    let _ = serde_json::Deserializer::from_str(text).deserialize_map(fields);
    values
}

/// Calls `each` with the index of the name and the value, for the fields of those names at any
/// depth, as far as the text is JSON.
pub(super) fn each_value(
    text: &str,
    names: &[String],
    each: impl FnMut(usize, &str) -> ControlFlow<()>,
) {
    let mut fields = NestedFields { names, each };
    let _ = serde_json::Deserializer::from_str(text).deserialize_any(&mut fields);
}

/// A string without its quotes, nothing for null, and anything else as it was written.
fn plain_text(value: &RawValue) -> String {
    match serde_json::from_str::<Option<String>>(value.get()) {
        Ok(text_or_null) => text_or_null.unwrap_or_default(),
        Err(_) => value.get().into(),
    }
}

/// Fills `values` from one object.
struct TopLevelFields<'a> {
    names: &'a [String],
    values: &'a mut [String],
}

impl<'de> Visitor<'de> for TopLevelFields<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<String, &RawValue>()? {
            if let Some(index) = self.names.iter().position(|name| *name == key) {
                self.values[index] = plain_text(value);
            }
        }
        Ok(())
    }
}

/// Goes into every object and array, and passes over all other values.
struct NestedFields<'a, F> {
    names: &'a [String],
    each: F,
}

impl<'de, F: FnMut(usize, &str) -> ControlFlow<()>> DeserializeSeed<'de>
    for &mut NestedFields<'_, F>
{
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de, F: FnMut(usize, &str) -> ControlFlow<()>> Visitor<'de> for &mut NestedFields<'_, F> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key::<compact_str::CompactString>()? {
            let Some(index) = self.names.iter().position(|name| *name == key) else {
                object.next_value_seed(&mut *self)?;
                continue;
            };
            if (self.each)(index, &plain_text(object.next_value()?)).is_break() {
                return Err(de::Error::custom("the caller has seen enough"));
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while array.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}
