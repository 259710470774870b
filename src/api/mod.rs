//! The wrapper of every function, made from the API table.
//!
//! Each row becomes a struct of the call's arguments. A hook is an inherent `before`, `forward` or
//! `after` on that struct, which takes the place of the one in [`Unhooked`].

mod arguments;
mod call;
pub mod driver;
mod plan;
pub mod raw;
pub mod table;

pub use arguments::kernel_argument;
pub use call::{Call, status_of};
pub use plan::Word;

use clprof_api::Function;
use opencl_sys::cl_icd::*;
use opencl_sys::*;
use plan::Plan;
use std::ffi::{c_char, c_void};

/// The arguments of a call, as the program passed them. Only a wrapper makes one, so its pointers are
/// as valid as OpenCL demands; they are known to be so once the driver has accepted them.
pub trait Arguments: Copy {
    type Result: Word;
    const FUNCTION: Function;
    const PLAN: Plan = Plan::of(Self::FUNCTION);

    fn words(&self) -> impl AsRef<[u64]>;
    fn error_out(&mut self) -> Option<&mut *mut cl_int>;
}

/// What a function without hooks does.
pub trait Unhooked: Arguments {
    /// Runs first, and may change the arguments. What it returns goes to the other two.
    #[inline(always)]
    fn before(&mut self, _: &Call) {}

    /// Calls the driver. It alone runs outside [`guard`](crate::session::guard), which would turn
    /// the cancelling of a blocked thread into an abort, so it must not panic.
    #[inline(always)]
    fn forward<S>(
        self,
        _: &Call,
        _: &mut S,
        driver: impl Fn(Self) -> Self::Result,
    ) -> Self::Result {
        driver(self)
    }

    /// Runs last, also when the call failed.
    #[inline(always)]
    fn after<S>(&self, _: &Call, _: S, _: Self::Result) {}
}

impl<A: Arguments> Unhooked for A {}

macro_rules! error_out {
    (errcode_ret, $field:expr) => {
        Some(&mut $field)
    };
    ($other:ident, $field:expr) => {
        None
    };
}

macro_rules! wrappers {
    ($($name:ident($($parameter:ident: $type:ty $(= $role:expr)?),*) -> $result:ty $(= $made:expr)?;)*) => {$(
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy)]
        pub struct $name {
            $(pub $parameter: $type,)*
        }

        impl Arguments for $name {
            type Result = $result;
            const FUNCTION: Function = Function::of_row(stringify!($name));

            #[inline(always)]
            fn words(&self) -> impl AsRef<[u64]> {
                [$(self.$parameter.word()),*]
            }

            #[inline(always)]
            fn error_out(&mut self) -> Option<&mut *mut cl_int> {
                None$(.or(error_out!($parameter, self.$parameter)))*
            }
        }

        #[allow(clippy::too_many_arguments, clippy::unused_unit)]
        impl $name {
            /// Stands for `entry` where its type is checked.
            #[allow(dead_code, reason = "an extension function has no slot to check against")]
            const SIGNATURE: Option<unsafe extern "C" fn($($type),*) -> $result> = None;

            /// The wrapper of the function in row `N` of [`table`]. It lets through an exception
            /// that a callback throws.
            unsafe extern "C-unwind" fn entry<const N: usize>($($parameter: $type),*) -> $result {
                // SAFETY: the caller keeps the function's contract.
                unsafe { Self::trace($($parameter,)* table::next(N, Self::FUNCTION)) }
            }

            /// # Safety
            /// `next` must be this function, and the arguments must be fit for it.
            #[inline(never)]
            unsafe fn trace($($parameter: $type,)* next: *const c_void) -> $result {
                type Next = unsafe extern "C-unwind" fn($($type),*) -> $result;
                call::intercept(
                    Self { $($parameter),* },
                    // SAFETY: as above; hooks only replace arguments by others that are as valid.
                    |Self { $($parameter),* }| unsafe {
                        std::mem::transmute::<*const c_void, Next>(next)($($parameter),*)
                    },
                    |arguments, call| arguments.before(call),
                    |arguments, call, state, driver| arguments.forward(call, state, |a| driver.call(a)),
                    |arguments, call, state, result| arguments.after(call, state, result),
                )
            }
        }
    )*};
}

clprof_api::dispatch_functions!(wrappers);
clprof_api::extension_functions!(wrappers);
