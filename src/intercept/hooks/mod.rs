//! What calls do besides being recorded. [`Unhooked`](super::Unhooked) explains the hooks, and
//! what makes it safe to call them.

mod annotations;
mod build_callbacks;
mod builds;
mod commands;
pub(super) mod enqueue;
mod events;
mod extensions;
mod kernels;
mod launches;
mod lifetimes;
pub(super) mod memory;
mod programs;
mod queues;
mod transfer;
mod waits;

/// Gives each of several functions the same hooks.
macro_rules! hooks {
    ($($function:ident),+ => $hooks:tt) => {
        $(impl crate::intercept::$function $hooks)+
    };
}
use hooks;
