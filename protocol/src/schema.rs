//! Generates the OpenRPC document and the JSON Schemas in `protocol/schemas/` from the types.

use crate::{
    Error, VERSION,
    messages::{Hello, Stalled},
    methods::{self, Method, Subscription},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

/// The checked-in document, which a test keeps equal to `openrpc()`.
pub const OPENRPC: &str = include_str!("../schemas/openrpc.json");

pub(crate) struct Describer {
    generator: SchemaGenerator,
    methods: Vec<Value>,
}

impl Describer {
    pub(crate) fn method<M: Method>(&mut self, summary: &str) {
        let params = M::Params::json_schema(&mut self.generator).to_value();
        let required = |name: &str| params["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let properties = params["properties"].as_object().into_iter().flatten();
        let mut described: Vec<_> = properties
            .map(|(name, schema)| json!({"name": name, "required": required(name), "schema": schema}))
            .collect();
        // OpenRPC wants the required parameters first.
        described.sort_by_key(|param| param["required"] == false);
        let result = json!({"name": "result", "schema": self.generator.subschema_for::<M::Result>()});
        self.methods.push(json!({
            "name": M::NAME, "summary": summary, "paramStructure": "by-name", "params": described, "result": result,
        }));
    }

    pub(crate) fn items<S: Subscription>(&mut self) {
        let items = json!({"method": S::NOTIFICATION, "schema": self.generator.subschema_for::<S::Item>()});
        for method in self.methods.iter_mut().filter(|method| method["name"] == S::NAME) {
            method["x-notification"] = items.clone();
        }
    }
}

pub fn openrpc() -> String {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut describer = Describer { generator: settings.into_generator(), methods: Vec::new() };
    methods::describe(&mut describer);
    describer.generator.subschema_for::<Error>();
    describer.generator.subschema_for::<Hello>();
    describer.generator.subschema_for::<Stalled>();
    let document = json!({
        "openrpc": "1.3.2",
        "info": {"title": "rmproxy", "version": VERSION},
        "methods": describer.methods,
        "components": {"schemas": describer.generator.take_definitions(true)},
    });
    format!("{document:#}\n")
}

/// The schema of a YAML file, in the draft that editors support best.
pub fn json_schema<T: JsonSchema>() -> String {
    format!("{:#}\n", SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value())
}

#[cfg(test)]
mod tests {
    use expect_test::expect_file;

    #[test]
    fn generated_files_are_current() {
        expect_file!["../schemas/openrpc.json"].assert_eq(&super::openrpc());
        expect_file!["../schemas/spec.schema.json"].assert_eq(&super::json_schema::<crate::Spec>());
        expect_file!["../schemas/project.schema.json"].assert_eq(&super::json_schema::<crate::project::ProjectFile>());
    }
}
