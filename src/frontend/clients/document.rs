//! Reads and edits a settings file, and preserves its comments, order and layout.
//!
//! A file may be JSON, TOML or `.env`. In each format, a setting is addressed by a path of keys, and
//! its value is given as JSON.

use std::fmt;
use std::path::Path;

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike, TomlError};

use super::patch::Patch;
use super::transaction::{read_if_exists, unusable_file};
use crate::base;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The error says what is wrong with the file. The caller adds the file's name.
type EditResult<T> = Result<T, String>;

/// A parsed settings file. `Display` gives its text.
pub struct Document {
    content: Content,
    has_byte_order_mark: bool,
    has_crlf: bool,
}

enum Content {
    Json(CstRootNode),
    Toml(DocumentMut),
    /// Lines of `NAME=value`.
    Dotenv(Vec<String>),
    /// A script, which can only be replaced as a whole.
    Text(String),
}

impl Content {
    /// Parses `text` in the format that the extension of `file` names.
    fn parse(file: &Path, text: String) -> EditResult<Self> {
        match file.extension().and_then(|extension| extension.to_str()) {
            Some("json" | "jsonc") => CstRootNode::parse(&text, &Default::default())
                .map(Self::Json)
                .map_err(|error| error.to_string()),
            Some("toml") => text
                .parse()
                .map(Self::Toml)
                .map_err(|error: TomlError| error.message().to_owned()),
            // The name `.env` has no extension.
            None => Ok(Self::Dotenv(text.lines().map(String::from).collect())),
            Some(_) => Ok(Self::Text(text)),
        }
    }

    /// The whole content as one value, or `None` if it has none.
    fn to_value(&self) -> Option<Value> {
        match self {
            Self::Json(root) => root.value()?.to_serde_value(),
            Self::Toml(document) => toml::from_str(&document.to_string()).ok(),
            Self::Dotenv(lines) => {
                let variables = lines.iter().filter_map(|line| parse_assignment(line));
                Some(variables.collect())
            }
            Self::Text(text) if text.is_empty() => None,
            Self::Text(text) => Some(text.as_str().into()),
        }
    }
}

impl Document {
    /// Reads and parses a file. One that does not exist is an empty document.
    pub fn open(file: &Path) -> base::Result<Self> {
        Self::parse(file, read_if_exists(file)?.as_deref())
    }

    /// Parses `text` as the content of `file`, whose name tells the format. `None` is an empty document.
    pub fn parse(file: &Path, text: Option<&str>) -> base::Result<Self> {
        let text = text.unwrap_or_default();
        let normalized = text
            .trim_start_matches(BYTE_ORDER_MARK)
            .replace("\r\n", "\n");
        let content =
            Content::parse(file, normalized).map_err(|cause| unusable_file(file, cause))?;
        Ok(Self {
            content,
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            has_crlf: text.contains("\r\n"),
        })
    }

    pub fn get(&self, path: &[impl AsRef<str>]) -> Option<Value> {
        let root = self.content.to_value()?;
        path.iter()
            .try_fold(&root, |value, key| value.get(key.as_ref()))
            .cloned()
    }

    /// Whether applying the patch would change nothing.
    pub fn satisfies(&self, patch: &Patch) -> bool {
        match patch {
            Patch::Set { path, value } => self.get(path).as_ref() == Some(value),
            Patch::SetDefault { path, .. } => self.get(path).is_some(),
            Patch::AddHook { path, entry, .. } => {
                matches!(self.get(path), Some(Value::Array(hooks)) if hooks.contains(entry))
            }
            Patch::WholeFile(text) => {
                matches!(&self.content, Content::Text(current) if current == text)
            }
        }
    }

    /// Fails if the document has another kind of value on the patch's path, or if the patch would
    /// replace a file that dtool did not write.
    pub fn apply(&mut self, patch: &Patch) -> EditResult<()> {
        if self.satisfies(patch) {
            return Ok(());
        }
        match patch {
            Patch::Set { path, value } | Patch::SetDefault { path, value } => {
                self.set(path, Some(value))
            }
            Patch::AddHook {
                path,
                entry,
                command_suffix,
            } => self.set_hook(path, command_suffix, Some(entry)),
            Patch::WholeFile(text) => {
                if self.is_script_written_by_user() {
                    return Err("dtool did not write it, and would replace it".into());
                }
                self.content = Content::Text(text.clone());
                Ok(())
            }
        }
    }

    fn is_script_written_by_user(&self) -> bool {
        let Content::Text(text) = &self.content else {
            return false;
        };
        let first_line = text.lines().next();
        first_line.is_some_and(|line| !line.contains(Patch::GENERATED_FILE_MARKER))
    }

    /// Undoes a patch, given the document as it was `before` the patch. A value that the user has
    /// changed since then stays.
    pub fn revert(&mut self, patch: &Patch, before: &Self) -> EditResult<()> {
        match patch {
            Patch::Set { path, value } | Patch::SetDefault { path, value } => {
                if self.get(path).as_ref() == Some(value) {
                    self.set(path, before.get(path).as_ref())?;
                    self.remove_empty_collections(path, before)?;
                }
            }
            Patch::AddHook {
                path,
                command_suffix,
                ..
            } => {
                if self.get(path).is_some() {
                    self.set_hook(path, command_suffix, None)?;
                    self.remove_empty_collections(path, before)?;
                }
            }
            Patch::WholeFile(_) => {
                if self.satisfies(patch) {
                    self.content = Content::Text(before.to_string());
                }
            }
        }
        Ok(())
    }

    /// Removes the empty objects and lists along `path` that did not exist `before`, the deepest first.
    fn remove_empty_collections(&mut self, path: &[String], before: &Self) -> EditResult<()> {
        let prefixes = (1..=path.len())
            .rev()
            .filter_map(|length| path.get(..length));
        for prefix in prefixes {
            let is_empty = self.get(prefix).as_ref().is_some_and(is_empty_collection);
            if is_empty && before.get(prefix).is_none() {
                self.set(prefix, None)?;
            }
        }
        Ok(())
    }

    /// Sets the value at `path`, or removes its key if `value` is `None`.
    fn set(&mut self, path: &[String], value: Option<&Value>) -> EditResult<()> {
        let (key, parents) = path.split_last().ok_or("no key")?;
        match &mut self.content {
            Content::Json(root) => set_in_json(&json_object_at(root, parents)?, key, value),
            Content::Toml(document) => set_in_toml(toml_table_at(document, parents)?, key, value)?,
            Content::Dotenv(lines) => set_in_dotenv(lines, key, value),
            Content::Text(_) => return Err("it holds no settings".into()),
        }
        Ok(())
    }

    /// Removes dtool's entries from the list of hooks at `path`, and then appends `entry`, if any.
    fn set_hook(
        &mut self,
        path: &[String],
        command_suffix: &str,
        entry: Option<&Value>,
    ) -> EditResult<()> {
        let Content::Json(root) = &self.content else {
            return Err("it holds no list".into());
        };
        let (key, parents) = path.split_last().ok_or("it holds no list")?;
        let hooks = json_object_at(root, parents)?
            .array_value_or_create(key)
            .ok_or(format!("{} is not a list", path.join(".")))?;
        for element in hooks.elements() {
            let value = element.to_serde_value();
            if value.is_some_and(|value| is_dtool_hook(&value, command_suffix)) {
                element.remove();
            }
        }
        if let Some(entry) = entry {
            hooks.append(to_json(entry));
        }
        Ok(())
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match &self.content {
            Content::Json(root) => root.to_string(),
            Content::Toml(document) => document.to_string(),
            Content::Dotenv(lines) => lines.iter().map(|line| format!("{line}\n")).collect(),
            Content::Text(text) => text.clone(),
        };
        if self.has_byte_order_mark {
            write!(f, "{BYTE_ORDER_MARK}")?;
        }
        let line_ending = if self.has_crlf { "\r\n" } else { "\n" };
        f.write_str(&text.replace('\n', line_ending))
    }
}

/// Whether an entry in a list of hooks runs dtool's hook and nothing else. An entry either has a
/// command itself, or has a nested list of handlers that do.
fn is_dtool_hook(entry: &Value, command_suffix: &str) -> bool {
    let runs_dtool = |handler: &Value| {
        let command = handler["command"].as_str();
        command
            .is_some_and(|command| command.ends_with(command_suffix) && command.contains("dtool"))
    };
    if runs_dtool(entry) {
        return true;
    }
    let handlers = entry["hooks"].as_array();
    handlers.is_some_and(|handlers| !handlers.is_empty() && handlers.iter().all(runs_dtool))
}

fn is_empty_collection(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

/// The name and the unquoted value in a line of a `.env` file.
fn parse_assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    Some((name.trim(), value.trim().trim_matches(['"', '\''])))
}

fn set_in_dotenv(lines: &mut Vec<String>, key: &str, value: Option<&Value>) {
    lines.retain(|line| parse_assignment(line).is_none_or(|(name, _)| name != key));
    if let Some(text) = value.and_then(Value::as_str) {
        lines.push(format!("{key}='{text}'"));
    }
}

/// The object at `path`. Missing objects on the way are created.
fn json_object_at(root: &CstRootNode, path: &[String]) -> EditResult<CstObject> {
    let mut object = root.object_value_or_create().ok_or("it is not an object")?;
    for key in path {
        object = object
            .object_value_or_create(key)
            .ok_or(format!("{key} is not an object"))?;
    }
    Ok(object)
}

fn set_in_json(object: &CstObject, key: &str, value: Option<&Value>) {
    match (object.get(key), value) {
        (Some(property), Some(value)) => property.set_value(to_json(value)),
        (Some(property), None) => property.remove(),
        (None, Some(value)) => {
            object.append(key, to_json(value));
        }
        (None, None) => {}
    }
}

fn to_json(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(boolean) => (*boolean).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_json).collect()),
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, field)| (key.clone(), to_json(field)));
            CstInputValue::Object(fields.collect())
        }
    }
}

/// The table at `path`. Missing tables on the way are created.
fn toml_table_at<'a>(
    document: &'a mut DocumentMut,
    path: &[String],
) -> EditResult<&'a mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for key in path {
        if !table.contains_key(key) {
            let mut new_table = toml_edit::Table::new();
            // An implicit table gets no header as long as it holds only other tables.
            new_table.set_implicit(true);
            table.insert(key, new_table.into());
        }
        table = table
            .get_mut(key)
            .and_then(Item::as_table_like_mut)
            .ok_or(format!("{key} is not a table"))?;
    }
    Ok(table)
}

fn set_in_toml(table: &mut dyn TableLike, key: &str, value: Option<&Value>) -> EditResult<()> {
    let Some(value) = value else {
        table.remove(key);
        return Ok(());
    };
    let mut new_value = to_toml(value)?;
    if let Some(Item::Value(old_value)) = table.get_mut(key) {
        // The decor is the whitespace and the comment around a value.
        new_value.decor_mut().clone_from(old_value.decor());
        *old_value = new_value;
    } else {
        table.insert(key, new_value.into());
    }
    Ok(())
}

fn to_toml(value: &Value) -> EditResult<toml_edit::Value> {
    let value = toml::Value::try_from(value).map_err(|error| error.to_string())?;
    value
        .to_string()
        .parse()
        .map_err(|error: TomlError| error.to_string())
}
