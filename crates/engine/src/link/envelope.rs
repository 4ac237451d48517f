//! A side record's text: one JSON object, with a version and a revision before the document's fields.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

pub const VERSION: u32 = 1;

/// It is read by hand, since serde's `flatten` would build the whole document twice.
pub struct Envelope<T> {
    pub version: Option<u32>,
    /// Makes every write differ from the last, so that a delayed one never matches again.
    pub revision: Option<u64>,
    pub document: T,
}

/// A document as a JSON object, which is likely to take about `size` bytes.
pub fn fields(document: &impl Serialize, size: usize) -> String {
    let mut json = Vec::with_capacity(size);
    serde_json::to_writer(&mut json, document).expect("a record has only text for keys");
    String::from_utf8(json).expect("JSON is UTF-8")
}

/// The record for `fields`, which are not empty.
pub fn wrap(fields: &str, revision: u64) -> String {
    [&head(revision), &fields[1..]].concat()
}

/// Whether `wrap` would give `text`.
pub fn wraps(text: &str, fields: &str, revision: u64) -> bool {
    text.strip_suffix(&fields[1..]).is_some_and(|start| start == head(revision))
}

fn head(revision: u64) -> String {
    format!(r#"{{"version":{VERSION},"revision":{revision},"#)
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Envelope<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EnvelopeVisitor(PhantomData))
    }
}

struct EnvelopeVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EnvelopeVisitor<T> {
    type Value = Envelope<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a side record")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Envelope<T>, A::Error> {
        let mut rest = DocumentFields { map, version: None, revision: None };
        let document = T::deserialize(MapAccessDeserializer::new(&mut rest))?;
        Ok(Envelope { version: rest.version, revision: rest.revision, document })
    }
}

/// An object's fields, less the envelope's two, which it keeps as it passes them.
struct DocumentFields<A> {
    map: A,
    version: Option<u32>,
    revision: Option<u64>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for DocumentFields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            match key.as_str() {
                "version" => self.version = Some(self.map.next_value()?),
                "revision" => self.revision = Some(self.map.next_value()?),
                _ => return seed.deserialize(key.into_deserializer()).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_envelopes_fields_are_found_anywhere_and_left_out_of_the_document() {
        let document = json!({"a": 1, "b": {"version": 9}});
        let text = wrap(&fields(&document, 0), 7);
        assert_eq!(text, r#"{"version":1,"revision":7,"a":1,"b":{"version":9}}"#);
        for text in [&text, r#"{"a":1, "revision":7, "b":{"version":9}, "version":1}"#] {
            let read: Envelope<Value> = serde_json::from_str(text).unwrap();
            assert_eq!((read.version, read.revision), (Some(1), Some(7)));
            assert_eq!(read.document, document);
        }
    }
}
