//! Strings that are written once per sequence, and by number after that.

use clprof_api::Function;
use clprof_format::schema::{Argument, Category};
use clprof_spool::record::CommandType;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A string in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text<'a> {
    /// One of [`Strings`].
    Known(u32),
    /// Any other.
    Inline(&'a [u8]),
}

/// The fixed strings come first, the most frequent foremost, so that their numbers take one byte.
const ARGUMENTS: u32 = 1;
const CATEGORIES: u32 = ARGUMENTS + Argument::ALL.len() as u32;
const COMMANDS: u32 = CATEGORIES + Category::ALL.len() as u32;
const FUNCTIONS: u32 = COMMANDS + CommandType::ALL.len() as u32;

impl Text<'_> {
    /// The number under which an argument's name is interned.
    #[inline(always)]
    pub(super) fn number_of(argument: Argument) -> u32 {
        ARGUMENTS + argument as u32
    }
}

impl From<Argument> for Text<'_> {
    fn from(argument: Argument) -> Self {
        Self::Known(Self::number_of(argument))
    }
}

impl From<Category> for Text<'_> {
    fn from(category: Category) -> Self {
        Self::Known(CATEGORIES + category as u32)
    }
}

impl From<CommandType> for Text<'_> {
    fn from(command: CommandType) -> Self {
        Self::Known(COMMANDS + command as u32)
    }
}

impl From<Function> for Text<'_> {
    fn from(function: Function) -> Self {
        Self::Known(FUNCTIONS + function.index() as u32)
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Inline(text.as_bytes())
    }
}

/// The numbered strings of a process.
#[derive(Debug)]
pub struct Strings {
    texts: Vec<Rc<str>>,
    numbers: FxHashMap<Rc<str>, u32>,
}

impl Strings {
    /// Past this many, strings are written in full, and memory stays bounded.
    const MOST: usize = 1 << 14;

    pub fn new() -> Self {
        let texts = std::iter::once("")
            .chain(Argument::ALL.iter().map(|argument| argument.name()))
            .chain(Category::ALL.iter().map(|category| category.name()))
            .chain(CommandType::ALL.iter().map(|command| command.name()))
            .chain(Function::all().map(Function::name));
        Self { texts: texts.map(Rc::from).collect(), numbers: FxHashMap::default() }
    }

    /// A string that is likely to come again.
    pub fn intern<'a>(&mut self, text: &'a str) -> Text<'a> {
        if let Some(&number) = self.numbers.get(text) {
            return Text::Known(number);
        }
        if self.texts.len() >= Self::MOST {
            return text.into();
        }
        let (number, shared) = (self.texts.len() as u32, Rc::<str>::from(text));
        self.texts.push(shared.clone());
        self.numbers.insert(shared, number);
        Text::Known(number)
    }

    pub fn bytes(&self, number: u32) -> &[u8] {
        self.texts[number as usize].as_bytes()
    }
}
