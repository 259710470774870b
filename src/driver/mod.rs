//! The layer's own calls into the driver. They go straight to the next layer, so they are never
//! recorded. This folder imports no other.

pub mod describe;
mod event;
mod handle;
pub mod next;
pub mod raw;

pub use event::Event;
pub use handle::{Handle, kind};

/// Calls a function of the next layer that returns an error code, or gives `CL_INVALID_OPERATION` if
/// there is none. It expands to an unsafe call: `$type` must be the function's type.
macro_rules! call {
    ($name:ident as $type:ty, $($argument:expr),*) => {
        match $crate::driver::function!($name as $type) {
            Some(function) => function($($argument),*),
            None => opencl_sys::CL_INVALID_OPERATION,
        }
    };
}
pub(crate) use call;

/// The next layer's function of this name, as the `Option<fn>` that `$type` must be. It expands to an
/// unsafe cast.
macro_rules! function {
    ($name:ident as $type:ty) => {
        std::mem::transmute::<*const std::ffi::c_void, $type>($crate::driver::next::for_own_call(
            const { clprof_api::Function::of_row(stringify!($name)) },
        ))
    };
}
pub(crate) use function;
