//! The JSON Schema of every document that users write or the tools print.

use std::collections::BTreeMap;

use sb_shared::ErrorDocument;
use schemars::schema_for;
use serde_json::{Value, json};

pub(crate) type Schemas = BTreeMap<&'static str, Value>;

pub(crate) fn all() -> Schemas {
    let lists = [
        sb_seed::schemas(),
        sb_envelope::schemas(),
        sb_verify::schemas(),
        sb_runtime::schemas(),
        vec![("error", schema_for!(ErrorDocument))],
    ];
    let schemas = lists.into_iter().flatten();
    schemas.map(|(name, schema)| (name, as_read(name, schema.to_value()))).collect()
}

/// Adds what the reader of all documents admits and no type shows. The last two keys are for editors.
fn as_read(name: &str, mut schema: Value) -> Value {
    schema["title"] = format!("sb-{name}").into();
    if schema["additionalProperties"] == false {
        schema["properties"]["$schema"] = json!({"type": "string", "description": "Ignored."});
        schema["allowComments"] = true.into();
        schema["allowTrailingCommas"] = true.into();
    }
    schema
}
