//! The markers that programs have got in place of captured launches' events. Each answers queries as
//! its launch's event would.

use crate::driver::{Event, raw};
use crate::state::{Call, CallArguments, lock};
use clprof_api::Function;
use clprof_format::schema::ObjectType;
use opencl_sys::*;
use rustc_hash::FxHashMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const INFO: Function = Function::of_row("clGetEventInfo");
const PROFILING_INFO: Function = Function::of_row("clGetEventProfilingInfo");

/// The layer's reference to the marker keeps the driver from giving its handle to another event.
struct Substitute {
    marker: Event,
    kernel: Event,
}

#[derive(Default)]
pub struct Substitutes {
    /// No call of the driver is made under this lock, since callbacks take it.
    by_marker: Mutex<FxHashMap<usize, Arc<Substitute>>>,
    count: AtomicUsize,
}

impl Substitutes {
    pub fn observes(function: Function) -> bool {
        [INFO, PROFILING_INFO].contains(&function)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Takes over these two references.
    pub fn add(&self, marker: Event, kernel: Event) {
        self.count.fetch_add(1, Relaxed);
        lock(&self.by_marker)
            .insert(marker.handle().address(), Arc::new(Substitute { marker, kernel }));
    }

    /// Corrects the answer to a query that has returned, if it was about a marker.
    pub fn amend(&self, call: &Call, arguments: CallArguments) {
        let word = |name| arguments.get(name).unwrap_or(0) as usize;
        let found = lock(&self.by_marker).get(&word("event")).cloned();
        let Some(Substitute { kernel, .. }) = found.as_deref().filter(|_| call.succeeded()) else {
            return;
        };
        let (name, value) =
            (word("param_name") as u32, with_exposed_provenance_mut::<u8>(word("param_value")));
        // SAFETY: the driver has just written an answer of this type there, unless the place is null.
        unsafe {
            match name {
                _ if call.function == PROFILING_INFO => {
                    raw::amend(value.cast(), |own: u64| {
                        kernel.handle().profiling_info().get(name).unwrap_or(own)
                    });
                }
                CL_EVENT_COMMAND_TYPE => raw::amend(value.cast(), |own: u32| {
                    kernel.handle().info().get(name).unwrap_or(own)
                }),
                CL_EVENT_REFERENCE_COUNT => {
                    raw::amend(value.cast(), |count: u32| count.saturating_sub(1))
                }
                CL_EVENT_COMMAND_EXECUTION_STATUS => {
                    raw::amend(value.cast(), |own: cl_int| match (own, kernel.status()) {
                        (CL_COMPLETE, _) => own,
                        // To the program, the kernel runs until its memory has been read.
                        (CL_RUNNING.., status) => status.max(CL_RUNNING),
                        (_, status) => {
                            if status < CL_COMPLETE {
                                status
                            } else {
                                own
                            }
                        }
                    })
                }
                _ => {}
            }
        }
    }

    /// Lets go of the markers that the program has released and that no callback will bring back.
    pub fn release_unused(&self, call: &Call) {
        let is_released = |(handle, _): &(&usize, _)| {
            call.session.objects.get(**handle, ObjectType::Event).is_none()
        };
        let released: Vec<_> =
            lock(&self.by_marker).iter().filter(is_released).map(|entry| entry.1.clone()).collect();
        for substitute in released {
            let marker = substitute.marker.handle();
            // The driver has a reference of its own until the marker has ended and its callbacks have run.
            if marker.info().get::<u32>(CL_EVENT_REFERENCE_COUNT).is_ok_and(|count| count <= 1)
                && substitute.marker.status() <= CL_COMPLETE
                && lock(&self.by_marker).remove(&marker.address()).is_some()
            {
                self.count.fetch_sub(1, Relaxed);
            }
        }
    }
}

impl Drop for Substitute {
    fn drop(&mut self) {
        for event in [&self.marker, &self.kernel] {
            // SAFETY: the reference is ours, and the `Event` that has it is never used again.
            unsafe { Event::own(event.handle().raw()) }.release();
        }
    }
}
