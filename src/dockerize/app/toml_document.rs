//! A TOML document, read by key paths such as `["package", "name"]`.
//!
//! A key that is missing or holds another type gives `None`, or an empty collection.

use toml::Value;

#[derive(Debug, Clone)]
pub struct TomlDocument {
    root: Value,
}

impl TomlDocument {
    /// Fails with a message that names the line of the syntax error.
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.parse::<toml::Table>() {
            Ok(table) => Ok(Self { root: table.into() }),
            Err(error) => {
                let offset = error.span().map_or(0, |span| span.start);
                let newlines = text.bytes().take(offset).filter(|&byte| byte == b'\n');
                let line = 1 + newlines.count();
                Err(format!("{} at line {line}", error.message().trim()))
            }
        }
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter()
            .try_fold(&self.root, |value, key| value.get(key))
    }

    pub fn has(&self, keys: &[&str]) -> bool {
        self.get(keys).is_some()
    }

    pub fn string(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str()
    }

    pub fn array(&self, keys: &[&str]) -> impl Iterator<Item = &Value> + use<'_> {
        let array = self.get(keys).and_then(Value::as_array);
        array.into_iter().flatten()
    }

    /// The strings in an array.
    pub fn strings(&self, keys: &[&str]) -> Vec<String> {
        let strings = self.array(keys).filter_map(Value::as_str);
        strings.map(str::to_owned).collect()
    }

    /// The keys and values of a table.
    pub fn entries(&self, keys: &[&str]) -> impl Iterator<Item = (&String, &Value)> + use<'_> {
        let table = self.get(keys).and_then(Value::as_table);
        table.into_iter().flatten()
    }
}
