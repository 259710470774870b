//! What a wrapper does with its arguments, worked out from their roles when the layer is compiled.

use clprof_api::{Function, Role};
use clprof_format::schema::ObjectType;

/// An argument or a result.
pub trait Word: Copy {
    /// Whether a result of this type is an error code.
    const IS_STATUS: bool = false;
    fn word(self) -> u64;
}

macro_rules! words {
    ($(impl$(<$($generic:ident),*>)? for $type:ty = |$value:pat_param| $word:expr;)*) => {$(
        impl$(<$($generic),*>)? Word for $type {
            #[inline(always)]
            fn word(self) -> u64 {
                let $value = self;
                $word as u64
            }
        }
    )*};
}

words! {
    impl for () = |()| 0_u8;
    impl for u32 = |number| number;
    impl for u64 = |number| u128::from(number);
    impl for usize = |number| number;
    impl<T> for *const T = |pointer| pointer.expose_provenance();
    impl<T> for *mut T = |pointer| pointer.expose_provenance();
    impl<A> for Option<unsafe extern "C" fn(A)> = |f| f.map_or(0, |f| f as usize);
    impl<A, B> for Option<unsafe extern "C" fn(A, B)> = |f| f.map_or(0, |f| f as usize);
    impl<A, B, C> for Option<unsafe extern "C" fn(A, B, C)> = |f| f.map_or(0, |f| f as usize);
    impl<A, B, C, D> for Option<unsafe extern "C" fn(A, B, C, D)> = |f| f.map_or(0, |f| f as usize);
}

impl Word for i32 {
    const IS_STATUS: bool = true;

    #[inline(always)]
    fn word(self) -> u64 {
        self as u64
    }
}

/// An argument that holds a handle or, if it has a `length` argument, points to a list of them.
#[derive(Clone, Copy)]
pub struct Check {
    pub argument: usize,
    pub length: Option<usize>,
    pub kind: ObjectType,
}

/// Programs call these far more often than all others together.
const FREQUENT: [Function; 4] = [
    Function::of_row("clSetKernelArg"),
    Function::of_row("clSetKernelArgSVMPointer"),
    Function::of_row("clSetKernelArgMemPointerINTEL"),
    Function::of_row("clEnqueueNDRangeKernel"),
];

pub struct Plan {
    /// The handles that the function takes.
    pub checks: [Option<Check>; 4],
    /// Its wrapper is worth a copy of every step, fitted to it.
    pub is_frequent: bool,
}

impl Plan {
    pub const fn of(function: Function) -> Self {
        let parameters = function.signature().parameters;
        let (mut checks, mut count, mut argument) = ([None; 4], 0, 0);
        while argument < parameters.len() {
            let check = match parameters[argument].1 {
                // Root devices are never made or released, so any device handle may be good.
                Role::Handle(ObjectType::SubDevice) | Role::Handles(ObjectType::SubDevice, _) => {
                    None
                }
                Role::Handle(kind) => Some(Check { argument, length: None, kind }),
                Role::Handles(kind, length) => {
                    Some(Check { argument, length: Some(position(function, length)), kind })
                }
                _ => None,
            };
            if check.is_some() {
                checks[count] = check;
                count += 1;
            }
            argument += 1;
        }
        let mut index = 0;
        while index < FREQUENT.len() && FREQUENT[index].index() != function.index() {
            index += 1;
        }
        Self { checks, is_frequent: index < FREQUENT.len() }
    }
}

/// The index of a parameter.
pub const fn position(function: Function, name: &str) -> usize {
    let mut index = 0;
    while !function.signature().parameters[index].0.eq_ignore_ascii_case(name) {
        index += 1;
    }
    index
}
