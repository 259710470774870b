//! The TOML file of `--config`.

use super::{OPTIONS, Spec};
use clprof_text::{decode, suggestion};
use std::path::Path;
use toml::Value;

/// An option that a file sets.
pub struct Entry {
    pub spec: &'static Spec,
    /// The key as the file spells it, for messages.
    pub key: String,
    /// The value as it would be typed after a flag.
    pub value: String,
}

/// Each entry of a file, or what is wrong with it.
pub fn read(path: &Path) -> Result<Vec<Result<Entry, String>>, String> {
    let text = decode(&std::fs::read(path).map_err(|error| error.to_string())?)?;
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        format!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let mut seen = Vec::new();
    let entry = |(key, value): (String, Value)| {
        if value.is_table() {
            return Err(format!("options stand at the top, not in a section such as [{key}]"));
        }
        let Some(spec) = Spec::named(&key.to_lowercase().replace('_', "-")) else {
            let names: Vec<_> = OPTIONS.iter().map(Spec::name).collect();
            let hint = suggestion(&key, names.iter().map(String::as_str));
            return Err(format!("unknown key {key}{hint}"));
        };
        if seen.contains(&spec.name()) {
            return Err(format!("{} is set twice", spec.name()));
        }
        seen.push(spec.name());
        if spec.is_path() && !value.is_str() {
            return Err(format!("{key} takes one path, in quotes"));
        }
        let text = as_text(spec, &value).ok_or_else(|| format!("{key} takes no date or table"))?;
        Ok(Entry { spec, key, value: text })
    };
    Ok(table.into_iter().map(entry).collect())
}

/// Converts a TOML value to the text that the flag takes. A list of regular expressions becomes one
/// that matches any of them, and a list of lists becomes groups separated by semicolons.
fn as_text(spec: &Spec, value: &Value) -> Option<String> {
    Some(match value {
        Value::String(text) => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(on) => on.to_string(),
        Value::Array(items) => {
            let separator = match spec.value {
                "REGEX" => "|",
                _ if items.iter().any(Value::is_array) => ";",
                _ => ",",
            };
            let items = items.iter().map(|item| as_text(spec, item));
            items.collect::<Option<Vec<_>>>()?.join(separator)
        }
        Value::Datetime(_) | Value::Table(_) => return None,
    })
}
