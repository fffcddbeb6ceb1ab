//! Tolerant reading of JSON whose shape differs between engine and compose versions.

use serde_json::Value;

/// Accessors that return an empty value, and do not fail, if the JSON has another type.
pub trait Json {
    /// Returns a string without its quotes, an empty string for null, and anything else as JSON.
    fn text(&self) -> String;
    /// Returns the elements of an array.
    fn items(&self) -> impl Iterator<Item = &Value>;
    /// Returns the keys and values of an object.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// Returns a non-negative integer, or 0 for anything else.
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

/// Removes the null fields of all objects in `value`. Go writes an empty list or map as null, and
/// serde applies its default only to a field that is missing.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            for field in map.values_mut() {
                drop_nulls(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}
