//! What calls do besides being recorded. [`Unhooked`](crate::api::Unhooked) explains the three steps.

mod annotations;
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
mod regions;
mod waits;

pub use programs::Dumps;
pub use regions::Regions;

/// Gives each of several functions the same hooks.
macro_rules! hooks {
    ($($function:ident),+ => $hooks:tt) => {
        $(impl crate::api::$function $hooks)+
    };
}
use hooks;
