//! Tolerant reading of JSON whose shape differs between engine and compose versions.

use serde_json::Value;

pub trait Json {
    /// A string as it is, nothing for null, and anything else as JSON.
    fn text(&self) -> String;
    fn items(&self) -> impl Iterator<Item = &Value>;
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn number(&self) -> u64;
}

impl Json for Value {
    fn text(&self) -> String {
        match self {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        }
    }

    fn items(&self) -> impl Iterator<Item = &Value> {
        self.as_array().into_iter().flatten()
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn number(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }
}

/// Go writes an empty list or map as null. Without the nulls, serde's defaults cover both.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
