//! Strings that are written once per sequence, and by number after that.

use clprof_api::Function;
use clprof_format::schema::{Argument, Category};
use clprof_spool::record::CommandType;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// A string in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text<'a> {
    /// The number of a string in [`Strings`].
    Known(u32),
    /// A string that is written in full.
    Inline(&'a [u8]),
}

/// A number below 128 takes one byte, so those go to the strings that each command repeats: the names
/// of arguments, the categories, and the first of the names that the program has chosen.
const ARGUMENTS: u32 = 1;
const CATEGORIES: u32 = ARGUMENTS + Argument::ALL.len() as u32;
const SHORT_NAMES: u32 = CATEGORIES + Category::ALL.len() as u32;
const COMMANDS: u32 = 128;
const _: () = assert!(SHORT_NAMES < COMMANDS);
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
    /// The one-byte numbers that are still free.
    short_numbers: Range<u32>,
}

impl Strings {
    /// Past this many, strings are written in full, and memory stays bounded.
    const MOST: usize = 1 << 14;

    pub fn new() -> Self {
        let texts = std::iter::once("")
            .chain(Argument::ALL.iter().map(|argument| argument.name()))
            .chain(Category::ALL.iter().map(|category| category.name()))
            .chain((SHORT_NAMES..COMMANDS).map(|_| ""))
            .chain(CommandType::ALL.iter().map(|command| command.name()))
            .chain(Function::all().map(Function::name));
        Self {
            texts: texts.map(Rc::from).collect(),
            numbers: FxHashMap::default(),
            short_numbers: SHORT_NAMES..COMMANDS,
        }
    }

    /// Numbers a string that is likely to be used again. If the table is full, the string is
    /// written in full.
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

    /// As [`intern`](Self::intern), for a string that many commands will repeat.
    pub fn intern_frequent<'a>(&mut self, text: &'a str) -> Text<'a> {
        if !self.numbers.contains_key(text)
            && let Some(number) = self.short_numbers.next()
        {
            self.texts[number as usize] = text.into();
            self.numbers.insert(self.texts[number as usize].clone(), number);
        }
        self.intern(text)
    }

    pub fn bytes(&self, number: u32) -> &[u8] {
        self.texts[number as usize].as_bytes()
    }
}
