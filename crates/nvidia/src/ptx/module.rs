//! Groups the tokens of a PTX module into functions and statements.

use super::token::Token;
use anyhow::{Context, Result, bail, ensure};

pub type Tokens<'a> = &'a [Token<'a>];

/// The directives that end with their line, where all others end with a semicolon.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];

#[derive(Default)]
pub struct Module<'a> {
    /// The statements outside any function. A section, with its braces, is one statement.
    pub statements: Vec<Tokens<'a>>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// All of it.
    pub tokens: Tokens<'a>,
    /// The declaration of each parameter.
    pub parameters: Vec<Tokens<'a>>,
    /// It is `None` for a function that is only declared.
    pub body: Option<Body<'a>>,
}

pub struct Body<'a> {
    pub opening_brace: Token<'a>,
    /// The statements of all its blocks, without labels.
    pub statements: Vec<Tokens<'a>>,
}

impl<'a> Module<'a> {
    pub fn parse(mut tokens: Tokens<'a>) -> Result<Self> {
        let is_ptx = tokens.first().is_some_and(|token| token.text == ".version");
        ensure!(is_ptx, "the driver's binary is not PTX");
        let mut module = Self::default();
        while !tokens.is_empty() {
            let mut directives = tokens.iter().map(|it| it.text).take_while(|it| is_directive(it));
            if matches!(tokens[0].text, ".section" | ".metadata_section") {
                let open = position(tokens, &["{"])?;
                let length = open + group_length(&tokens[open..])?;
                module.statements.push(take(&mut tokens, length));
            } else if !is_line_directive(tokens) && directives.any(is_function_keyword) {
                module.functions.push(Function::parse(&mut tokens)?);
            } else {
                module.statements.push(take_statement(&mut tokens)?);
            }
        }
        Ok(module)
    }

    /// The kernel of this name, with its body.
    pub fn kernel(&self, name: &str) -> Result<(&Function<'a>, &Body<'a>)> {
        let mut kernels = self.functions.iter().filter(|it| it.is_kernel && it.name == name);
        let found = kernels.find_map(|kernel| Some((kernel, kernel.body.as_ref()?)));
        found.with_context(|| format!("the PTX has no kernel named {name}"))
    }
}

impl<'a> Function<'a> {
    fn parse(tokens: &mut Tokens<'a>) -> Result<Self> {
        let end_of_header = position(tokens, &["{", ";"])?;
        let has_body = tokens[end_of_header].text == "{";
        let rest = if has_body { group_length(&tokens[end_of_header..])? } else { 1 };
        let all = take(tokens, end_of_header + rest);

        let keyword = position(all, &[".entry", ".func"])?;
        let mut header = all.get(keyword + 1..end_of_header).unwrap_or_default();
        // A function's results come before its name.
        take_list(&mut header)?;
        let name = header.split_off_first().context("a function in the PTX has no name")?.text;
        let parameters = take_list(&mut header)?;
        let body = match has_body {
            true => Some(Body::parse(&all[end_of_header..])?),
            false => None,
        };
        Ok(Self { name, is_kernel: all[keyword].text == ".entry", tokens: all, parameters, body })
    }
}

impl<'a> Body<'a> {
    fn parse(mut tokens: Tokens<'a>) -> Result<Self> {
        let (opening_brace, mut statements) = (tokens[0], Vec::new());
        loop {
            match tokens {
                [] => return Ok(Self { opening_brace, statements }),
                [Token { text: "{" | "}", .. }, rest @ ..]
                | [_, Token { text: ":", .. }, rest @ ..] => tokens = rest,
                _ => statements.push(take_statement(&mut tokens)?),
            }
        }
    }
}

/// An instruction without its guard, such as `@!%p1`. It then begins with its opcode.
pub fn unguarded<'a>(statement: Tokens<'a>) -> Tokens<'a> {
    match statement {
        [Token { text: "@", .. }, Token { text: "!", .. }, _, rest @ ..]
        | [Token { text: "@", .. }, _, rest @ ..] => rest,
        _ => statement,
    }
}

pub fn is_directive(text: &str) -> bool {
    text.starts_with('.')
}

fn is_function_keyword(text: &str) -> bool {
    text == ".entry" || text == ".func"
}

fn is_line_directive(tokens: Tokens) -> bool {
    LINE_DIRECTIVES.contains(&tokens[0].text)
}

fn take<'a>(tokens: &mut Tokens<'a>, count: usize) -> Tokens<'a> {
    let (taken, rest) = tokens.split_at(count);
    *tokens = rest;
    taken
}

fn take_statement<'a>(tokens: &mut Tokens<'a>) -> Result<Tokens<'a>> {
    let length = match is_line_directive(tokens) {
        true => tokens.iter().take_while(|token| token.line == tokens[0].line).count(),
        false => position(tokens, &[";"])? + 1,
    };
    Ok(take(tokens, length))
}

/// Takes the items of a list in parentheses, if one comes next.
fn take_list<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Tokens<'a>>> {
    if tokens.first().is_none_or(|token| token.text != "(") {
        return Ok(Vec::new());
    }
    let list = take(tokens, position(tokens, &[")"])? + 1);
    let items = list[1..list.len() - 1].split(|token| token.text == ",");
    Ok(items.filter(|item| !item.is_empty()).collect())
}

fn position(tokens: Tokens, wanted: &[&str]) -> Result<usize> {
    let found = tokens.iter().position(|token| wanted.contains(&token.text));
    found.with_context(|| format!("no {} follows line {} of the PTX", wanted[0], tokens[0].line))
}

/// The number of tokens from an opening brace to the one that closes it.
fn group_length(tokens: Tokens) -> Result<usize> {
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        if depth == 0 {
            return Ok(index + 1);
        }
    }
    bail!("the brace on line {} of the PTX is not closed", tokens[0].line)
}
