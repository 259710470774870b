//! The wrapper of every function, made from the API table.
//!
//! Each row becomes a struct of the call's arguments. A hook is an inherent `before`, `forward` or
//! `after` on that struct, which takes the place of the one in [`Unhooked`].

mod hooks;
mod plan;
mod shortcut;
pub mod table;
mod untraced;
mod wrapper;

use crate::driver::next;
use crate::state::{Call, Session, Thread};
use clprof_api::Function;
use opencl_sys::cl_icd::*;
use opencl_sys::*;
use plan::{Plan, Word};
use shortcut::Shortcut;
use std::ffi::{c_char, c_void};
use wrapper::status_of;

/// The arguments of a call.
pub trait Arguments: Copy {
    type Result: Word;
    const FUNCTION: Function;
    const PLAN: Plan = Plan::of(Self::FUNCTION);

    fn words(&self) -> impl AsRef<[u64]>;
    fn error_out(&mut self) -> Option<&mut *mut cl_int>;
}

/// The hooks of a function that has none of its own.
///
/// # Safety
/// Every hook but `shortcut` is an `unsafe fn` with the same contract: `self` must be the arguments of the call that
/// is in progress, and the result the driver's answer to them. Their pointers are then as valid as
/// OpenCL demands. A faulty program's may not be, so a hook follows a pointer only once the driver has
/// accepted it, or where the driver is about to follow it too.
pub trait Unhooked: Arguments {
    /// On standby, takes the place of all other hooks if the call leaves nothing to keep track of.
    #[inline(always)]
    fn shortcut(&self, _: &Session) -> Option<Shortcut> {
        None
    }

    /// Runs first, and may change the arguments. What it returns is passed to the other two hooks.
    #[inline(always)]
    unsafe fn before(&mut self, _: &Call) {}

    /// Calls the driver. It must not panic, because it runs outside [`guard`](crate::state::guard),
    /// which would turn the cancelling of a blocked thread into an abort.
    #[inline(always)]
    unsafe fn forward<S>(
        self,
        _: &Call,
        _: &mut S,
        driver: impl Fn(Self) -> Self::Result,
    ) -> Self::Result {
        driver(self)
    }

    /// Runs last, also when the call failed.
    #[inline(always)]
    unsafe fn after<S>(&self, _: &Call, _: S, _: Self::Result) {}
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
            /// A value of the function's type, which `table` checks against its dispatch slot.
            #[allow(dead_code, reason = "an extension function has no slot to check against")]
            const SIGNATURE: Option<unsafe extern "C" fn($($type),*) -> $result> = None;

            /// The wrapper of the function in row `ROW` of [`next`]. It lets through an exception
            /// that a callback throws.
            unsafe extern "C-unwind" fn entry<const ROW: usize>($($parameter: $type),*) -> $result {
                // SAFETY: the program passes arguments as OpenCL requires, and the row holds the
                // next layer's function of this type.
                unsafe { Self::trace($($parameter,)* next::get(ROW, Self::FUNCTION)) }
            }

            /// # Safety
            /// `next` must be this function, and the arguments must be the program's.
            #[inline(never)]
            unsafe fn trace($($parameter: $type,)* next: *const c_void) -> $result {
                type Next = unsafe extern "C-unwind" fn($($type),*) -> $result;
                // SAFETY: the caller guarantees that `next` is this function and that the arguments
                // are the program's. Hooks replace arguments only with equally valid ones.
                unsafe {
                    let (thread, arguments) = (Thread::current(), Self { $($parameter),* });
                    let driver = |Self { $($parameter),* }| std::mem::transmute::<*const c_void, Next>(next)($($parameter),*);
                    if let Some(thread) = thread.filter(|thread| thread.session.is_unwatched())
                        && let Some(shortcut) = arguments.shortcut(thread.session)
                    {
                        return shortcut.call::<Self>(thread, || driver(arguments));
                    }
                    wrapper::intercept(
                        thread,
                        arguments,
                        driver,
                        |arguments, call| arguments.before(call),
                        |arguments, call, state, driver| arguments.forward(call, state, |a| driver.call(a)),
                        |arguments, call, state, result| arguments.after(call, state, result),
                    )
                }
            }
        }
    )*};
}

clprof_api::dispatch_functions!(wrappers);
clprof_api::extension_functions!(wrappers);
