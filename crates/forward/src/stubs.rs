//! The stubs that replace a loader's own functions, one for each row of the API table.

#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::chain::CHAINS;
use core::ffi::{CStr, c_char, c_void};
use opencl_sys::{cl_icd::*, *};

/// A dispatch table, as addresses.
pub type Table = [usize; NAMES.len()];

/// The slot of the function called `name`.
pub fn slot(name: &CStr) -> Option<usize> {
    name.to_bytes().starts_with(b"cl").then(|| NAMES.iter().position(|known| *known == name))?
}

/// The stubs that lead into one of the [`CHAINS`].
pub fn table(chain: usize) -> Table {
    let tables: [fn() -> Table; CHAINS.len()] = [stubs::<0>, stubs::<1>, stubs::<2>];
    tables[chain]()
}

macro_rules! stubs {
    ($($name:ident($($parameter:ident: $type:ty $(= $role:expr)?),*) -> $result:ty $(= $made:expr)?;)*) => {
        /// The index of each function in a dispatch table.
        #[allow(non_camel_case_types, clippy::enum_variant_names)]
        pub enum Slot { $($name),* }

        /// The name of each slot.
        pub const NAMES: &[&CStr] = &[$(terminated(concat!(stringify!($name), "\0"))),*];

        fn stubs<const CHAIN: usize>() -> Table {
            $(unsafe extern "C" fn $name<const CHAIN: usize>($($parameter: $type),*) -> $result {
                let next = crate::chain::entry::<CHAIN>(Slot::$name as usize);
                // SAFETY: a slot holds a function of its row's type, and the caller's arguments are
                // passed on unchanged.
                unsafe {
                    core::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>(next)($($parameter),*)
                }
            })*
            [$($name::<CHAIN> as *const () as usize),*]
        }
    };
}

clprof_api::dispatch_functions!(stubs);

const fn terminated(name: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(name.as_bytes()) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    }
}
