//! YAML's aliases. The library limits how many are followed, but not how much each one copies.

use std::fmt;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

/// Beyond one for each byte of the text, which no document without aliases passes.
const MAX_COPIED_VALUES: usize = 1_000_000;
/// This much of a string counts as another value.
const BYTES_PER_VALUE: usize = 64;

/// Measures the document without building it. Any other fault is left to its reader.
pub(super) fn check(text: &str) -> Result<(), String> {
    let mut counter = Counter {
        values: 0,
        limit: text.len() + MAX_COPIED_VALUES,
    };
    let _ = counter.deserialize(yaml_serde::Deserializer::from_str(text));

    if counter.values > counter.limit {
        return Err(format!(
            "has aliases that copy more than the limit of {MAX_COPIED_VALUES} values. \
             Use $ref in their place."
        ));
    }
    Ok(())
}

/// Takes every kind of value that a `yaml_serde::Value` does, and stops past its limit.
struct Counter {
    values: usize,
    limit: usize,
}

impl Counter {
    fn add<E: Error>(&mut self, values: usize) -> Result<(), E> {
        self.values += values;
        if self.values > self.limit {
            return Err(E::custom("there are too many values"));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Counter {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.add(1)?;
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Counter {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_key_seed(&mut *self)?.is_some() {
            map.next_value_seed(&mut *self)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        let ((), value) = tagged.variant_seed(&mut *self)?;
        value.newtype_variant_seed(self)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len() / BYTES_PER_VALUE)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Values of every kind come first, since the count would end at one that it does not take.
    fn repeating(value: &str, times: usize) -> String {
        let aliases = "*a,".repeat(times);
        format!("kinds: [1, -1, 1.5, true, null, !tag {{b: }}]\na: &a {value}\nb: [{aliases}]")
    }

    #[test]
    fn aliases_that_copy_too_much_are_refused() {
        for value in [format!("[{}]", "x,".repeat(2000)), "x".repeat(128_000)] {
            assert_eq!(check(&repeating(&value, 100)), Ok(()));
            assert!(check(&repeating(&value, 1000)).is_err());
        }
    }
}
