//! What calls do besides being recorded. [`Unhooked`](super::Unhooked) explains the three hooks, and
//! what makes it safe to call them.

mod annotations;
mod builds;
mod commands;
mod enqueue;
mod events;
mod extensions;
mod kernels;
mod launches;
mod lifetimes;
mod memory;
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
