//! What a wrapper does with its arguments, worked out from their roles when the layer is compiled.

use clprof_api::{Function, Role};
use clprof_format::schema::ObjectType;

/// An argument or a result, which can be widened to 64 bits.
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

const FAIL_WITH_NULL: [Function; 2] =
    [Function::of_row("clSVMAlloc"), Function::of_row("clSVMAllocARM")];

pub struct Plan {
    /// The handles that the function takes.
    pub checks: [Option<Check>; 4],
    /// Whether the function is called so often that its wrapper gets its own inlined copy of each step.
    pub is_frequent: bool,
    /// Whether the function has no error code, and fails by returning null.
    pub fails_with_null: bool,
    /// Whether a program may look the function up although it has a dispatch slot. If the loader answers,
    /// the call passes through the wrapper of the look-up and then through that of the slot.
    pub may_be_wrapped_twice: bool,
}

impl Plan {
    pub const fn of(function: Function) -> Self {
        let parameters = function.signature().parameters;
        let (mut checks, mut count, mut argument) = ([None; 4], 0, 0);
        while argument < parameters.len() {
            let check = match parameters[argument].1 {
                // Root devices are never made or released, so any device handle may be valid.
                Role::Handle(ObjectType::SubDevice) | Role::Handles(ObjectType::SubDevice, _) => {
                    None
                }
                Role::Handle(kind) => Some(Check { argument, length: None, kind }),
                Role::Handles(kind, length) => {
                    Some(Check { argument, length: function.parameter_index(length), kind })
                }
                _ => None,
            };
            if check.is_some() {
                checks[count] = check;
                count += 1;
            }
            argument += 1;
        }
        Self {
            checks,
            is_frequent: is_among(function, &FREQUENT),
            fails_with_null: is_among(function, &FAIL_WITH_NULL),
            may_be_wrapped_twice: function.index() < Function::SLOTS && function.is_extension(),
        }
    }
}

const fn is_among(function: Function, functions: &[Function]) -> bool {
    match functions {
        [] => false,
        [first, rest @ ..] => first.index() == function.index() || is_among(function, rest),
    }
}
