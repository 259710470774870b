//! The source line of each PTX instruction, from the `.loc` directives.

use super::module::{Module, Tokens, is_directive, unguarded};
use super::token::{Token, tokenize};
use anyhow::Result;
use clprof_inspection::Location;
use std::collections::{BTreeMap, HashMap};

/// Where a PTX instruction comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The instruction's opcode, such as `cvt.f64.f32`.
    pub opcode: String,
    /// Its source line, then the lines that it was inlined at. It is empty without line information.
    pub frames: Vec<Location>,
}

/// A file's number, a line and a column.
type Position = [u32; 3];

/// The origin of each line of PTX that holds an instruction or begins a function.
pub fn origins(text: &str) -> Result<BTreeMap<u32, Origin>> {
    let tokens = tokenize(text)?;
    let module = Module::parse(&tokens)?;
    let files: HashMap<u32, &str> = module.statements.iter().filter_map(|it| file(it)).collect();
    let mut origins = BTreeMap::new();
    for function in &module.functions {
        // A directive names only the place that it was inlined at. The rest of its frames are those
        // of the latest directive for that place.
        let mut stacks: HashMap<Position, Vec<Location>> = HashMap::new();
        let mut frames = Vec::new();
        // The function's prologue, and the moves at the start of a block that the compiler gives
        // line 0, count for the next line that is named.
        let mut unplaced = vec![(function.tokens[0].line, "")];
        for &statement in function.body.iter().flat_map(|body| &body.statements) {
            if statement[0].text == ".loc" {
                let location = |[file, line, _]: Position| {
                    let file = files.get(&file).filter(|_| line > 0)?;
                    Some(Location { file: (*file).to_owned(), line })
                };
                let Some(own) = position(&statement[1..]) else { continue };
                let caller = statement.iter().position(|token| token.text == "inlined_at");
                let caller = caller.and_then(|index| position(&statement[index + 1..]));
                let callers = caller.map_or(Vec::new(), |caller| {
                    stacks.get(&caller).cloned().unwrap_or_else(|| Vec::from_iter(location(caller)))
                });
                frames = location(own).into_iter().chain(callers).collect();
                stacks.insert(own, frames.clone());
            } else if let Some(opcode) = unguarded(statement).first()
                && !is_directive(opcode.text)
            {
                unplaced.push((opcode.line, opcode.text));
            }
            if !frames.is_empty() {
                origins.extend(unplaced.drain(..).map(|it| origin(it, &frames)));
            }
        }
        origins.extend(unplaced.into_iter().map(|it| origin(it, &[])));
    }
    Ok(origins)
}

fn origin((line, opcode): (u32, &str), frames: &[Location]) -> (u32, Origin) {
    (line, Origin { opcode: opcode.to_owned(), frames: frames.to_vec() })
}

/// The number and the name that a `.file` directive gives.
pub(super) fn file<'a>(statement: Tokens<'a>) -> Option<(u32, &'a str)> {
    let [Token { text: ".file", .. }, number, name, ..] = statement else { return None };
    Some((number.text.parse().ok()?, name.text.strip_prefix('"')?.strip_suffix('"')?))
}

fn position(tokens: Tokens) -> Option<Position> {
    let [file, line, column] = tokens.first_chunk()?.map(|token| token.text.parse().ok());
    Some([file?, line?, column?])
}
