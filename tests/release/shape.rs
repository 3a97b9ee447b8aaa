//! A JSON schema as a flat list of the shapes that it allows, so that two ways of writing one thing compare equal.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// One alternative of a schema, with `$ref` and `allOf` resolved.
#[derive(Clone, Default)]
pub(crate) struct Shape<'a> {
    /// The JSON type. `None` allows any.
    pub kind: Option<&'a str>,
    /// The only value allowed: a `const`, or one of an `enum`.
    pub constant: Option<&'a Value>,
    pub properties: BTreeMap<&'a str, &'a Value>,
    pub required: BTreeSet<&'a str>,
    /// `items`, `additionalProperties`, `format`, `pattern` and the bounds.
    pub keywords: BTreeMap<&'a str, &'a Value>,
}

impl<'a> Shape<'a> {
    /// `document` is what the schema's references point into.
    pub(crate) fn all(document: &'a Value, schema: &'a Value) -> Vec<Self> {
        let Some(keywords) = schema.as_object() else {
            return if *schema == true { vec![Self::default()] } else { Vec::new() };
        };
        let list = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
        let of = |schema| Self::all(document, schema);
        let mut shapes = vec![Self::default()];
        for (keyword, value) in keywords {
            let any = Self::default();
            let choices = match keyword.as_str() {
                "$ref" => of(document.pointer(&value.as_str().unwrap()[1..]).expect("a reference has a target")),
                "anyOf" | "oneOf" => list(value).flat_map(of).collect(),
                "allOf" => list(value).fold(vec![any], |shapes, part| Self::both(&shapes, &of(part))),
                "type" => list(value).map(|kind| Self { kind: kind.as_str(), ..any.clone() }).collect(),
                "enum" => list(value).map(|constant| Self { constant: Some(constant), ..any.clone() }).collect(),
                "const" => vec![Self { constant: Some(value), ..any }],
                "required" => vec![Self { required: list(value).filter_map(Value::as_str).collect(), ..any }],
                "properties" => {
                    let properties = value.as_object().unwrap().iter().map(|(name, schema)| (name.as_str(), schema));
                    vec![Self { properties: properties.collect(), ..any }]
                }
                "items"
                | "additionalProperties"
                | "format"
                | "pattern"
                | "minimum"
                | "maximum"
                | "minLength"
                | "maxLength"
                | "minItems"
                | "maxItems" => {
                    vec![Self { keywords: [(keyword.as_str(), value)].into(), ..any }]
                }
                "$schema" | "definitions" | "title" | "description" | "examples" | "default" | "deprecated" => continue,
                other => panic!("the comparison of schemas does not know `{other}`: add it to tests/release/shape.rs"),
            };
            shapes = Self::both(&shapes, &choices);
        }
        shapes
    }

    /// The shapes that one of `these` and one of `those` allow.
    fn both(these: &[Self], those: &[Self]) -> Vec<Self> {
        let pairs = these.iter().flat_map(|this| those.iter().map(move |that| (this.clone(), that.clone())));
        let merged = pairs.filter_map(|(mut this, that)| {
            if this.kind.zip(that.kind).is_some_and(|(a, b)| a != b) {
                return None;
            }
            this.properties.extend(that.properties);
            this.required.extend(that.required);
            this.keywords.extend(that.keywords);
            Some(Self { kind: this.kind.or(that.kind), constant: this.constant.or(that.constant), ..this })
        });
        merged.collect()
    }

    /// What tells it from the other alternatives of its type: its constant, or that of a property such as `type`.
    pub(crate) fn tag(&self) -> Option<&'a Value> {
        self.constant.or_else(|| self.properties.values().find_map(|schema| schema.get("const")))
    }

    pub(crate) fn name(&self) -> String {
        self.tag().map_or_else(|| self.kind.unwrap_or("any value").into(), Value::to_string)
    }

    /// The least and the greatest number that a format such as `uint32` holds.
    pub(crate) fn format_range(&self) -> (f64, f64) {
        let format = self.keywords.get("format").and_then(|format| format.as_str()).unwrap_or_default();
        match format.split_once("int").map(|(sign, bits)| (sign, 2f64.powi(bits.parse().unwrap_or(64)))) {
            Some(("u", count)) => (0.0, count - 1.0),
            Some((_, count)) => (-count / 2.0, count / 2.0 - 1.0),
            None => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    /// The bounds of a number, of a text's length and of a list's.
    pub(crate) fn ranges(&self) -> [(f64, f64); 3] {
        let bound = |keyword: &str| self.keywords.get(keyword).and_then(|bound| bound.as_f64());
        let range =
            |least, most, widest: (f64, f64)| (bound(least).unwrap_or(widest.0), bound(most).unwrap_or(widest.1));
        [
            range("minimum", "maximum", self.format_range()),
            range("minLength", "maxLength", (0.0, f64::INFINITY)),
            range("minItems", "maxItems", (0.0, f64::INFINITY)),
        ]
    }
}
