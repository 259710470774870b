//! Rewrites an OpenCL kernel so that CUDA can load and launch it.
//!
//! | In OpenCL's PTX | For CUDA |
//! |---|---|
//! | `%envreg0` to `9`, which hold the launch's shape | Loads from a table in constant memory |
//! | A pointer to local memory as a parameter | An offset into one dynamic array |
//! | Constant memory, if any kernel takes a pointer to it | Global memory that is read through the read-only cache, as OpenCL's driver has it |
//! | Local variables | The same, after a gap: OpenCL's driver keeps address 0 free, and alignment decides which loads are joined |
//! | Images and samplers, apart from each other | Texture and surface objects, whose handles are in the table |
//!
//! The shape is loaded and not written into the code, because the assembler would fold those
//! constants, and the kernel would then run fewer instructions than it does under OpenCL.

use super::edits::Edits;
use super::lines;
use super::module::{Function, Module, Tokens, is_directive, unguarded};
use super::token::{Token, tokenize};
use anyhow::{Context, Result, bail};
use std::collections::HashMap;

/// The name of the table. Each of its entries has eight bytes.
pub const TABLE: &str = "clprof_table";
/// The name of the array that holds every local argument.
const LOCAL: &str = "clprof_local";
const ENVIRONMENT_REGISTERS: usize = 10;

/// A kernel that CUDA can load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crossed {
    /// The module, which has no other kernel.
    pub text: String,
    /// What to pass for each argument.
    pub parameters: Vec<Parameter>,
    /// What to put into [`TABLE`] before a launch.
    pub table: Vec<Entry>,
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// By its bytes, of which it has this many.
    Value(usize),
    /// As an address in global memory.
    Pointer,
    /// As an offset into the dynamic shared memory, with this alignment.
    Local(u64),
    /// An image or a sampler. Its eight bytes are not read, as the table has its handles.
    Opaque,
}

/// An entry of the table. Images and samplers are named by the index of their argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// The first group in a dimension, which is 0 unless the driver splits the launch.
    FirstGroup,
    /// The global offset in this dimension.
    Offset(usize),
    /// The number of groups in this dimension.
    Groups(usize),
    /// The number of dimensions.
    Dimensions,
    /// A texture object that reads this image with this sampler.
    Texture(usize, SamplerSource),
    /// A surface object for this image.
    Surface(usize),
    /// A property of this image.
    Query(usize, Query),
}

/// Where a sampler's settings come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SamplerSource {
    /// The argument of this index.
    Argument(usize),
    /// The kernel's source.
    Literal(Sampler),
}

/// A sampler's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// Whether coordinates run from 0 to 1.
    pub is_normalized: bool,
    /// Whether it interpolates.
    pub is_linear: bool,
    /// Its `CUaddress_mode`.
    pub address_mode: u32,
}

/// The property that a `get_image_` function asks for.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Query {
    Width,
    Height,
    Depth,
    ArraySize,
    ChannelOrder,
    ChannelType,
}

/// Rewrites the module for one of its kernels. `path_of` gives the path under which NVIDIA's tools
/// should look for a source file. The error says why the kernel cannot cross.
pub fn for_cuda(text: &str, kernel: &str, path_of: &dyn Fn(&str) -> String) -> Result<Crossed> {
    let tokens = tokenize(text)?;
    let module = Module::parse(&tokens)?;
    let (kernel, body) = module.kernel(kernel)?;
    let mut all_parameters = module.functions.iter().flat_map(|function| &function.parameters);
    let has_global_constants = all_parameters.any(|it| find(it, ".const").is_some());
    let mut rewriter = Rewriter { has_global_constants, ..Rewriter::default() };
    rewriter.leave_gap(&body.statements);
    for &statement in &module.statements {
        rewriter.module_statement(statement, path_of)?;
    }
    let parameters = rewriter.parameters(kernel)?;
    for function in &module.functions {
        let is_defined = |it: &Function| it.name == function.name && it.body.is_some();
        match (function.tokens[0].text, &function.body) {
            _ if function.is_kernel && function.name != kernel.name => {
                rewriter.edits.remove(function.tokens);
                continue;
            }
            (".entry", _) => rewriter.edits.insert_before(function.tokens, ".visible "),
            // The driver itself supplies such a function, as it does `vprintf`.
            (".func", None) if !module.functions.iter().any(is_defined) => {
                rewriter.edits.insert_before(function.tokens, ".extern ");
            }
            _ => {}
        }
        for &statement in function.body.iter().flat_map(|body| &body.statements) {
            let line = statement[0].line;
            rewriter.instruction(statement).with_context(|| format!("line {line} of its PTX"))?;
        }
    }

    let Rewriter { mut edits, table, .. } = rewriter;
    let header = module.statements.iter().find(|it| it[0].text == ".address_size");
    let header = header.filter(|it| it.last().is_some_and(|size| size.text == "64"));
    let header = header.context("its PTX does not have 64-bit addresses")?;
    let entries = table.len().max(1);
    edits.insert_after(header, format!(" .visible .const .align 8 .b64 {TABLE}[{entries}];"));
    if parameters.iter().any(|it| matches!(it, Parameter::Local(_))) {
        edits.insert_after(header, format!(" .extern .shared .align 128 .b8 {LOCAL}[];"));
    }
    Ok(Crossed { text: edits.apply(text), parameters, table })
}

#[derive(Default)]
struct Rewriter<'a> {
    edits: Edits,
    table: Vec<Entry>,
    /// The kernel's parameters that hold an image, by name.
    images: HashMap<&'a str, usize>,
    samplers: HashMap<&'a str, SamplerSource>,
    /// The names of the kernel's parameters that point to local memory.
    locals: Vec<&'a str>,
    /// The kernel's first local variable, and the gap before it.
    gap: Option<(&'a str, u64)>,
    has_global_constants: bool,
}

impl<'a> Rewriter<'a> {
    fn module_statement(
        &mut self,
        statement: Tokens<'a>,
        path_of: &dyn Fn(&str) -> String,
    ) -> Result<()> {
        if let Some((number, name)) = lines::file(statement) {
            let path = path_of(name).replace(['"', '\\', '\n'], "_");
            self.edits.replace(statement, format!(".file {number} \"{path}\""));
        } else if let Some(at) = find(statement, "texmode_independent") {
            self.edits.remove(&statement[at.saturating_sub(1)..=at]);
        } else if statement[0].text == ".metadata_section" {
            self.edits.remove(statement);
        } else if let Some(at) = find(statement, ".samplerref") {
            let name = statement.get(at + 1).context("a sampler in its PTX has no name")?;
            self.samplers.insert(name.text, SamplerSource::Literal(literal_sampler(statement)));
            self.edits.remove(statement);
        } else if let Some(at) = find(statement, ".const").filter(|_| self.has_global_constants) {
            self.edits.replace(&statement[at..=at], ".global");
        }
        Ok(())
    }

    /// Enlarges the first local variable by its alignment. Its uses are then moved by as much.
    fn leave_gap(&mut self, statements: &[Tokens<'a>]) {
        let first = statements.iter().find(|statement| statement[0].text == ".shared");
        let number = |token: &Token| token.text.parse::<u64>().ok();
        if let Some([_, _, alignment, Token { text: ".b8", .. }, name, _, size, ..]) = first
            && let Some((gap, bytes)) = number(alignment).zip(number(size))
        {
            self.edits.replace(&[*size], bytes.saturating_add(gap).to_string());
            self.gap = Some((name.text, gap));
        }
    }

    fn parameters(&mut self, kernel: &Function<'a>) -> Result<Vec<Parameter>> {
        let declarations = kernel.parameters.iter().enumerate();
        declarations.map(|(index, tokens)| self.parameter(index, tokens)).collect()
    }

    fn parameter(&mut self, index: usize, tokens: Tokens<'a>) -> Result<Parameter> {
        let has = |word| find(tokens, word).is_some();
        let number_after = |word| tokens.get(find(tokens, word)? + 1)?.text.parse::<usize>().ok();
        let name = tokens[find(tokens, "[").unwrap_or(tokens.len()).saturating_sub(1)].text;
        let parameter = if has(".texref") || has(".surfref") {
            self.images.insert(name, index);
            Parameter::Opaque
        } else if has(".samplerref") {
            self.samplers.insert(name, SamplerSource::Argument(index));
            Parameter::Opaque
        } else if has(".shared") {
            self.locals.push(name);
            Parameter::Local(number_after(".align").unwrap_or(1).max(1) as u64)
        } else if has(".const") || has(".global") {
            Parameter::Pointer
        } else {
            let bits = tokens.iter().find_map(|token| token.text.get(2..)?.parse::<usize>().ok());
            let bits = bits.with_context(|| format!("argument {index} has an unknown type"))?;
            return Ok(Parameter::Value((bits / 8).saturating_mul(number_after("[").unwrap_or(1))));
        };
        let attribute = if parameter == Parameter::Pointer { ".ptr .global .align 1 " } else { "" };
        if !has(".global") {
            self.edits.replace(tokens, format!(".param .u64 {attribute}{name}"));
        }
        Ok(parameter)
    }

    fn instruction(&mut self, statement: Tokens<'a>) -> Result<()> {
        let instruction = unguarded(statement);
        let Some(opcode) = instruction.first().filter(|it| !is_directive(it.text)) else {
            return Ok(());
        };
        let parts: Vec<_> = opcode.text.split('.').collect();
        match parts[..] {
            ["tex" | "tld4" | "suld" | "sust" | "sured" | "txq" | "suq", ..] => {
                return self.image_instruction(statement, &parts);
            }
            _ if !self.has_global_constants => {}
            ["ld", ..] if parts.contains(&"const") => {
                self.edits.replace(&[*opcode], opcode.text.replace(".const", ".global.nc"));
            }
            _ if parts.contains(&"const") => {
                self.edits.replace(&[*opcode], opcode.text.replace(".const", ".global"));
            }
            _ => {}
        }
        for token in &instruction[1..] {
            if let Some(number) = token.text.strip_prefix("%envreg") {
                let entry = match number.parse().unwrap_or(ENVIRONMENT_REGISTERS) {
                    0..3 => Entry::FirstGroup,
                    number @ 3..6 => Entry::Offset(number - 3),
                    number @ 6..9 => Entry::Groups(number - 6),
                    9 => Entry::Dimensions,
                    _ => bail!("it reads {}, which only OpenCL's driver can set", token.text),
                };
                self.load_first(statement, &[*token], "b32", entry);
            } else if let Some((_, gap)) = self.gap.filter(|&(name, _)| name == token.text) {
                self.edits.insert_after(&[*token], format!("+{gap}"));
            } else if self.locals.contains(&token.text) {
                self.add_local_base(statement, &parts)?;
            } else if self.images.contains_key(token.text) || self.samplers.contains_key(token.text)
            {
                bail!("it keeps an image or a sampler in a variable");
            }
        }
        Ok(())
    }

    /// Follows the load of a local argument, which gives an offset, with the step to its address.
    fn add_local_base(&mut self, statement: Tokens<'a>, opcode: &[&str]) -> Result<()> {
        let (["ld", "param", kind], [_, register, _, _, _, _, _]) = (opcode, statement) else {
            bail!("it uses a local argument in a way that clprof does not know");
        };
        let (bits, register) = (kind.get(1..).unwrap_or_default(), register.text);
        self.edits.insert_after(
            statement,
            format!(
                " {{ .reg .b{bits} clprof_base; mov.u{bits} clprof_base, {LOCAL}; \
                 add.u{bits} {register}, {register}, clprof_base; }}"
            ),
        );
        Ok(())
    }

    fn image_instruction(&mut self, statement: Tokens<'a>, opcode: &[&str]) -> Result<()> {
        const CHOSEN: &str = "it chooses an image or a sampler at run time";
        let operands = &statement[find(statement, "[").context(CHOSEN)? + 1..];
        let text = |index: usize| operands.get(index).map_or("", |token| token.text);
        let image = *self.images.get(text(0)).context(CHOSEN)?;
        match *opcode {
            ["txq" | "suq", property, _] => {
                let query = match property {
                    "width" => Query::Width,
                    "height" => Query::Height,
                    "depth" => Query::Depth,
                    "array_size" => Query::ArraySize,
                    "channel_order" => Query::ChannelOrder,
                    "channel_data_type" => Query::ChannelType,
                    _ => bail!("it asks for an image's {property}"),
                };
                let address = self.address_of(Entry::Query(image, query));
                self.edits.replace(&unguarded(statement)[..1], "ld.const.b32");
                self.edits.replace(&operands[..1], address);
            }
            ["tex" | "tld4", ..] => {
                let sampler = *self.samplers.get(text(2)).context(CHOSEN)?;
                self.load_first(statement, &operands[..3], "b64", Entry::Texture(image, sampler));
            }
            _ => self.load_first(statement, &operands[..1], "b64", Entry::Surface(image)),
        }
        Ok(())
    }

    /// Loads an entry of the table before a statement, which then uses that in place of `operand`.
    fn load_first(&mut self, statement: Tokens, operand: &[Token], kind: &str, entry: Entry) {
        let address = self.address_of(entry);
        let load =
            format!("{{ .reg .{kind} clprof_entry; ld.const.{kind} clprof_entry, [{address}]; ");
        self.edits.insert_before(statement, load);
        self.edits.replace(operand, "clprof_entry");
        self.edits.insert_after(statement, " }");
    }

    fn address_of(&mut self, entry: Entry) -> String {
        let index = self.table.iter().position(|known| *known == entry).unwrap_or_else(|| {
            self.table.push(entry);
            self.table.len() - 1
        });
        format!("{TABLE}+{}", index * 8)
    }
}

fn find(tokens: Tokens, text: &str) -> Option<usize> {
    tokens.iter().position(|token| token.text == text)
}

/// Reads a declaration such as `.global .samplerref s = { filter_mode = linear };`.
fn literal_sampler(statement: Tokens) -> Sampler {
    let setting = |name| Some(statement.get(find(statement, name)? + 2)?.text);
    let modes = ["wrap", "clamp_to_edge", "mirror", "clamp_to_border"];
    let mode = modes.iter().position(|&mode| Some(mode) == setting("addr_mode_0"));
    Sampler {
        is_normalized: setting("force_unnormalized_coords") != Some("1"),
        is_linear: setting("filter_mode") == Some("linear"),
        address_mode: mode.unwrap_or(modes.len() - 1) as u32,
    }
}
