//! The rows of the table as data: each function's name, its parameters and their meaning.

use crate::ObjectType;
use crate::constants::{self, Names};

/// What a parameter or result means, beyond its type. A string names the parameter that holds a
/// list's length.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// A number.
    Plain,
    /// A number that may be negative.
    Signed,
    /// A pointer that is not followed.
    Address,
    /// A platform.
    Platform,
    /// An object. Memory objects of every type are given as [`ObjectType::Buffer`].
    Handle(ObjectType),
    /// A list of objects.
    Handles(ObjectType, &'static str),
    /// A bit field.
    Flags(Names),
    /// A query, property or other enumerated value.
    Constant,
    /// A command's execution status.
    Status,
    /// A `cl_bool`.
    Bool,
    /// A terminated string.
    Text,
    /// A list of `size_t`.
    Sizes(&'static str),
    /// Three `size_t`: an origin or a region.
    Triple,
    /// Pairs of name and value, ended by zero.
    Properties,
    /// A `cl_image_format`.
    ImageFormat,
    /// A `cl_image_desc`.
    ImageDesc,
    /// Where the call leaves its error code.
    ErrorOut,
    /// Where the call leaves its event.
    EventOut,
    /// Where the call leaves a `size_t`.
    SizeOut,
    /// Where the call leaves a `cl_uint`.
    CountOut,
}

/// A function's parameters and result.
#[derive(Debug)]
pub struct Signature {
    /// The row's name, which differs from [`Function::name`] for an outdated signature.
    pub row: &'static str,
    /// Each parameter's name and role.
    pub parameters: &'static [(&'static str, Role)],
    /// The role of the result.
    pub result: Role,
}

macro_rules! role {
    () => {
        Role::Plain
    };
    ($role:expr) => {
        $role
    };
}

macro_rules! signatures {
    ($($name:ident($($parameter:ident: $type:ty $(= $role:expr)?),*) -> $result:ty $(= $made:expr)?;)*) => {{
        use {ObjectType::*, Role::*, constants::*};
        &[$(Signature {
            row: stringify!($name),
            parameters: &[$((stringify!($parameter), role!($($role)?))),*],
            result: role!($($made)?),
        }),*]
    }};
}

const DISPATCH: &[Signature] = crate::dispatch_functions!(signatures);
const EXTENSIONS: &[Signature] = crate::extension_functions!(signatures);

/// A traced function. The functions of the dispatch table come first, in the order of their slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Function(u16);

impl Function {
    /// How many slots the dispatch table has.
    pub const SLOTS: usize = DISPATCH.len();
    /// How many functions there are.
    pub const COUNT: usize = DISPATCH.len() + EXTENSIONS.len();

    /// Every function.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u16).map(Self)
    }

    /// The function with this [`index`](Self::index).
    pub fn from_index(index: usize) -> Option<Self> {
        (index < Self::COUNT).then_some(Self(index as u16))
    }

    /// The function whose row has this name. Use it in constants, where a wrong name fails the build.
    pub const fn of_row(row: &str) -> Self {
        let mut function = Self(0);
        while !function.signature().row.as_bytes().eq_ignore_ascii_case(row.as_bytes()) {
            function.0 += 1;
        }
        function
    }

    /// A number below [`COUNT`](Self::COUNT).
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The parameters and result.
    pub const fn signature(self) -> &'static Signature {
        match self.index().checked_sub(Self::SLOTS) {
            None => &DISPATCH[self.index()],
            Some(extension) => &EXTENSIONS[extension],
        }
    }

    /// The index of the parameter of this name.
    pub const fn parameter_index(self, name: &str) -> Option<usize> {
        let (parameters, mut index) = (self.signature().parameters, 0);
        while index < parameters.len() {
            if parameters[index].0.eq_ignore_ascii_case(name) {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    /// Whether the function belongs to an extension, so that programs may look it up by name. Some
    /// such functions have a dispatch slot too.
    pub const fn is_extension(self) -> bool {
        let mut name = self.signature().row.as_bytes();
        while let [_, rest @ ..] = name {
            if matches!(name, b"KHR" | b"EXT" | [b'G', b'L', ..]) {
                return true;
            }
            name = rest;
        }
        self.index() >= Self::SLOTS
    }

    /// The name that programs call the function by.
    pub fn name(self) -> &'static str {
        self.signature().row.trim_end_matches("_v0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_names_its_length() {
        assert_eq!(Function::SLOTS, 150);
        for signature in Function::all().map(Function::signature) {
            for (_, role) in signature.parameters {
                if let Role::Handles(_, length) | Role::Sizes(length) = role {
                    assert!(signature.parameters.iter().any(|p| p.0 == *length), "{signature:?}");
                }
            }
        }
    }

    #[test]
    fn codes_and_flags_have_names() {
        assert_eq!(constants::error_name(-30), "CL_INVALID_VALUE");
        assert_eq!(constants::error_name(-9999), "error -9999");
        assert_eq!(constants::constant_name(0x102B), "CL_DEVICE_NAME");
        assert_eq!(
            constants::flag_names(constants::MEM_FLAGS, 1 << 40 | 0x24),
            "CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR|0x10000000000"
        );
    }
}
