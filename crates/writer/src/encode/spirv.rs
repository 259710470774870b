//! SPIR-V as text, with names in place of numbers as `spirv-dis` gives them.

use rspirv::binary::Disassemble;
use rustc_hash::{FxHashMap, FxHashSet};

/// The module's instructions, one on a line, or why it cannot be read.
pub fn disassemble(spirv: &[u8]) -> Result<String, String> {
    let attempt = || rspirv::dr::load_bytes(spirv).map(|module| module.disassemble());
    match std::panic::catch_unwind(attempt) {
        Ok(result) => result.map(|text| with_names(&text)).map_err(|error| error.to_string()),
        Err(_) => Err("it uses a feature that the disassembler lacks".to_owned()),
    }
}

fn with_names(text: &str) -> String {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with(';'));
    let instructions: Vec<Vec<&str>> = lines.map(words).collect();
    let mut names = Names::default();
    instructions.iter().for_each(|words| names.learn(words));
    let line = |words: &Vec<&str>| {
        let named =
            |word: &&str| names.by_id.get(word).map_or(word.to_string(), |name| format!("%{name}"));
        words.iter().map(named).collect::<Vec<_>>().join(" ") + "\n"
    };
    instructions.iter().map(line).collect()
}

/// Splits a line at the spaces that are outside its quoted strings.
fn words(line: &str) -> Vec<&str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let splits = |c| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c == ' ' && !is_quoted
    };
    line.split(splits).filter(|word| !word.is_empty()).collect()
}

#[derive(Default)]
struct Names<'a> {
    /// The name of each id that has one, by the id as it is written, such as `%4`.
    by_id: FxHashMap<&'a str, String>,
    taken: FxHashSet<String>,
    /// For each name that was wanted twice, the next number to append to it.
    next_suffix: FxHashMap<String, u64>,
}

impl<'a> Names<'a> {
    fn of<'s>(&'s self, id: &'s str) -> &'s str {
        self.by_id.get(id).map_or(id.trim_start_matches('%'), String::as_str)
    }

    /// Names the id that an instruction defines or describes, if it suggests a name.
    fn learn(&mut self, words: &[&'a str]) {
        let (id, name) = match *words {
            ["OpName", id, name] => (id, name.trim_matches('"').to_owned()),
            [id, "=", "OpTypeVoid"] => (id, "void".to_owned()),
            [id, "=", "OpTypeBool"] => (id, "bool".to_owned()),
            [id, "=", "OpTypeInt", bits, is_signed] => {
                let sign = if is_signed == "0" { "u" } else { "" };
                let sizes = [("8", "char"), ("16", "short"), ("32", "int"), ("64", "long")];
                let Some((_, name)) = sizes.iter().find(|size| size.0 == bits) else { return };
                (id, format!("{sign}{name}"))
            }
            [id, "=", "OpTypeFloat", "16"] => (id, "half".to_owned()),
            [id, "=", "OpTypeFloat", "32"] => (id, "float".to_owned()),
            [id, "=", "OpTypeFloat", "64"] => (id, "double".to_owned()),
            [id, "=", "OpTypeVector", item, count] => (id, format!("v{count}{}", self.of(item))),
            [id, "=", "OpTypeArray", item, count] => {
                (id, format!("_arr_{}_{}", self.of(item), self.of(count)))
            }
            [id, "=", "OpTypePointer", storage, item] => {
                (id, format!("_ptr_{storage}_{}", self.of(item)))
            }
            [id, "=", "OpTypeStruct", ..] => (id, format!("_struct_{}", &id[1..])),
            [id, "=", "OpConstantTrue", _] => (id, "true".to_owned()),
            [id, "=", "OpConstantFalse", _] => (id, "false".to_owned()),
            [id, "=", "OpConstant", r#type, value] => {
                (id, format!("{}_{}", self.of(r#type), value.replace('-', "n")))
            }
            _ => return,
        };
        if !self.by_id.contains_key(id) {
            let name = self.unique(name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
            self.by_id.insert(id, name);
        }
    }

    /// `wanted`, with a number after it if another id has that name or could be mistaken for it.
    fn unique(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while name.bytes().all(|byte| byte.is_ascii_digit()) || !self.taken.insert(name.clone()) {
            let suffix = self.next_suffix.entry(wanted.clone()).or_default();
            name = format!("{wanted}_{suffix}");
            *suffix += 1;
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_get_distinct_names_and_strings_stay_as_they_are() {
        let numbered = r#"; SPIR-V
OpName %1 "a  \"%2"
OpName %5 "uint"
OpName %6 "7"
%2 = OpTypeInt 32 0
%3 = OpConstant  %2  4
%4 = OpTypeArray %2 %3
%7 = OpIAdd  %2  %5 %6"#;
        let named = r#"OpName %a_____2 "a  \"%2"
OpName %uint "uint"
OpName %7_0 "7"
%uint_0 = OpTypeInt 32 0
%uint_0_4 = OpConstant %uint_0 4
%_arr_uint_0_uint_0_4 = OpTypeArray %uint_0 %uint_0_4
%7 = OpIAdd %uint_0 %uint %7_0
"#;
        assert_eq!(with_names(numbered), named);
    }
}
