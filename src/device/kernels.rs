//! What all kernels of one name share.

use super::sampler::Shapes;
use super::{Queue, describe};
use crate::api::driver::Handle;
use crate::objects::Object;
use crate::session::{Thread, lock};
use clprof_format::schema::{KernelResources, program_name};
use clprof_os::thread::Uncancellable;
use clprof_spool::record::{Command, Note};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A kernel is described again once this many other programs and devices have come since.
const REMEMBERED: usize = 64;

pub struct KernelName {
    pub index: u64,
    pub name: String,
    /// The kernel filters let it through.
    pub is_wanted: bool,
    pub dispatches: AtomicU64,
    /// With `--sample`.
    pub shapes: Option<Box<Shapes>>,
    /// The programs and devices for which its resources are in the trace.
    described: Mutex<Vec<(u64, u64)>>,
}

#[derive(Default)]
pub struct Kernels(Mutex<FxHashMap<String, &'static KernelName>>);

impl Kernels {
    pub fn named(&self, thread: &Thread, name: String) -> &'static KernelName {
        let (mut names, options) = (lock(&self.0), &thread.session.options);
        let index = names.len() as u64;
        names.entry(name).or_insert_with_key(|name| {
            // Under the lock, so that no other thread's launch gets ahead of it.
            thread.note(&Note::KernelName { index, name: name.clone() });
            Box::leak(Box::new(KernelName {
                index,
                name: name.clone(),
                is_wanted: options.records_kernel(name),
                dispatches: AtomicU64::new(0),
                shapes: options.sample.map(|_| Box::default()),
                described: Mutex::default(),
            }))
        })
    }
}

impl KernelName {
    /// Puts the resources of `kernel` on the queue's device in the trace, unless they are there.
    #[inline]
    pub fn describe(
        &self,
        thread: &Thread,
        kernel: (&Object, Handle),
        program: u64,
        queue: &Queue,
    ) {
        let device = queue.device_id();
        if kernel.0.detail.load(Relaxed) != device + 1 {
            kernel.0.detail.store(device + 1, Relaxed);
            self.describe_once(thread, kernel.1, program, queue);
        }
    }

    #[cold]
    fn describe_once(&self, thread: &Thread, kernel: Handle, program: u64, queue: &Queue) {
        let (device, mut described) = (queue.device_id(), lock(&self.described));
        if described.contains(&(program, device)) {
            return;
        }
        described.insert(0, (program, device));
        described.truncate(REMEMBERED);
        drop(described);
        let Some(handle) = queue.device() else { return };
        let program =
            if program == Command::UNKNOWN_PROGRAM { String::new() } else { program_name(program) };
        let kernel_name = self.name.clone();
        let mut resources =
            KernelResources { kernel_name, program, device, ..describe::kernel(kernel, handle) };
        if thread.session.options.registers {
            let _uncancellable = Uncancellable::begin();
            thread.session.registers.add(thread, kernel, handle, &mut resources);
        }
        thread.note(&Note::KernelResources(resources));
    }
}
