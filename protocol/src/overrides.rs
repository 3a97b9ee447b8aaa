//! What a spec says for one cluster only.

use crate::Spec;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{
        DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
};
use serde_json::{Map, Value, json};
use std::{borrow::Cow, collections::BTreeMap, fmt, iter::empty, marker::PhantomData};

/// Fields of a spec in their wire form, each already checked. Null removes a field, or a variable of `env`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Overrides(pub Map<String, Value>);

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(Self::default())
    }
}

/// `Spec` reads the values, so that `007` stays text, mistakes keep their place, and a new field needs no code here.
impl<'de> Visitor<'de> for Overrides {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    /// An entry whose lines are all comments.
    fn visit_none<E: Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, map: A) -> Result<Self, A::Error> {
        let mut read = json!(Spec::deserialize(MapAccessDeserializer::new(KeyRecorder { map, named: &mut self.0 }))?);
        for (field, value) in self.0.iter_mut().filter(|(field, _)| *field != "env") {
            *value = read[field].take();
        }
        Ok(self)
    }
}

/// Notes which fields are named, which `Spec` forgets of those that are null or empty.
struct KeyRecorder<'a, A> {
    map: A,
    named: &'a mut Map<String, Value>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for KeyRecorder<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(field) = self.map.next_key::<String>()? {
            match field.as_str() {
                "clusters" => return Err(Error::custom("`clusters` cannot be nested: give each cluster one entry")),
                "env" => {
                    let variables: Option<BTreeMap<String, Option<String>>> = self.map.next_value()?;
                    self.named.insert(field, json!(variables));
                }
                _ => {
                    self.named.insert(field.clone(), Value::Null);
                    return seed.deserialize(field.into_deserializer()).map(Some);
                }
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(OrNull(seed))
    }
}

/// Lets null stand for a list too.
struct OrNull<S>(S);

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for OrNull<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de, S: DeserializeSeed<'de>> Visitor<'de> for OrNull<S> {
    type Value = S::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value or null")
    }

    fn visit_none<E: Error>(self) -> Result<S::Value, E> {
        self.0.deserialize(Nothing(PhantomData))
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(deserializer)
    }
}

/// Reads as an absent value, an empty list or an empty map.
struct Nothing<E>(PhantomData<E>);

impl<'de, E: Error> Deserializer<'de> for Nothing<E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_none()
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_seq(SeqDeserializer::new(empty::<()>()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_map(MapDeserializer::new(empty::<((), ())>()))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct tuple tuple_struct struct enum identifier ignored_any
    }
}

impl JsonSchema for Overrides {
    fn schema_name() -> Cow<'static, str> {
        "Overrides".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut fields = Spec::json_schema(generator).to_value()["properties"].take();
        fields["env"]["additionalProperties"]["type"] = json!(["string", "null"]);
        fields.as_object_mut().map(|fields| fields.remove("clusters"));
        for field in fields.as_object_mut().into_iter().flat_map(Map::values_mut) {
            if let Some(only @ Value::String(_)) = field.get_mut("type") {
                *only = json!([only, "null"]);
            }
        }
        json_schema!({
            "description": "Fields that replace the spec's. `env` is merged by variable, and null removes.",
            "type": "object",
            "properties": fields,
            "additionalProperties": false,
        })
    }
}
