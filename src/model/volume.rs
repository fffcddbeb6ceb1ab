//! A volume, as the engine lists and inspects it.

use std::collections::BTreeMap;

use super::Labels;

engine_json! {
    pub struct Volume {
        pub name: String,
        pub driver: String,
        pub mountpoint: String,
        pub created_at: String,
        pub labels: Labels,
        pub options: BTreeMap<String, String>,
    }
}
