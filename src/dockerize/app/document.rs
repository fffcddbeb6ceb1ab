//! A TOML document, read by key paths.

#[derive(Debug, Clone)]
pub struct Toml(pub(super) toml::Value);

impl Toml {
    pub fn get(&self, keys: &[&str]) -> Option<&toml::Value> {
        keys.iter().try_fold(&self.0, |value, key| value.get(key))
    }

    pub fn text(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str()
    }

    pub fn list(&self, keys: &[&str]) -> impl Iterator<Item = &toml::Value> + use<'_> {
        let list = self.get(keys).and_then(toml::Value::as_array);
        list.into_iter().flatten()
    }

    pub fn texts(&self, keys: &[&str]) -> Vec<String> {
        let texts = self.list(keys).filter_map(toml::Value::as_str);
        texts.map(str::to_owned).collect()
    }

    pub fn entries(
        &self,
        keys: &[&str],
    ) -> impl Iterator<Item = (&String, &toml::Value)> + use<'_> {
        let table = self.get(keys).and_then(toml::Value::as_table);
        table.into_iter().flatten()
    }
}
