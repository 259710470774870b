//! Kernels: the state of each, and the names and variants that they share.

use super::arguments::Arguments;
use super::atomic_ref::AtomicRef;
use super::pool::Pool;
use super::{Call, Object, Queue, Thread, lock};
use crate::driver::{Handle, describe, kind};
use clprof_format::schema::{KernelResources, ProgramId, Variant};
use clprof_options::Options;
use clprof_spool::record::Note;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Stands for `None` in the atomic ids of a [`Kernel`].
const NO_ID: u64 = u64::MAX;

/// What all kernels of one name share. Names are never freed, because launches are numbered by name.
pub struct KernelName {
    pub index: u64,
    pub name: String,
    /// Whether the kernel filters accept this name.
    pub is_wanted: AtomicBool,
    /// How many launches there have been of kernels with this name.
    pub dispatches: AtomicU64,
    /// How many of them came before the present attachment.
    pub earlier_dispatches: AtomicU64,
}

/// Which kernel a launch runs.
#[derive(Clone, Copy)]
pub struct Identity {
    pub name: &'static KernelName,
    /// The id of the kernel's program, unless the kernel's creation was not seen.
    pub program: Option<u64>,
    /// The id of the kernel's variant: its name with its program's content and build options.
    pub variant: u64,
}

/// The state of a kernel. It lives in a [`Pool`].
#[derive(Default)]
pub struct Kernel {
    id: AtomicU64,
    name: AtomicRef<KernelName>,
    program: AtomicU64,
    variant: AtomicU64,
    /// The device of the last recorded launch, for which the kernel has been described.
    described_for: AtomicU64,
    /// The name that the program has given this kernel object.
    label: Mutex<Option<String>>,
    pub arguments: Arguments,
    /// The values that `clSetKernelExecInfo` has set, by the parameter's name.
    pub exec_info: Mutex<BTreeMap<u32, ExecInfo>>,
}

/// A value that `clSetKernelExecInfo` has set.
#[derive(Clone, Debug)]
pub enum ExecInfo {
    /// The addresses of SVM or USM that the kernel reaches through pointers stored in memory.
    Pointers(Vec<usize>),
    /// Whether the kernel may follow pointers to any memory of the host.
    SystemMemory(bool),
    /// Any other parameter. Runtimes allow indirect access to USM whether or not a kernel needs it.
    Other,
}

impl Kernel {
    #[inline]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    #[inline]
    pub fn identity(&self) -> Option<Identity> {
        let program = Some(self.program.load(Relaxed)).filter(|&id| id != NO_ID);
        Some(Identity { name: self.name.get()?, program, variant: self.variant.load(Relaxed) })
    }

    /// Gives this kernel the arguments and exec info of the one that it is a clone of.
    pub fn copy_settings(&self, source: &Self) {
        self.arguments.copy_from(&source.arguments);
        let exec_info = lock(&source.exec_info).clone();
        *lock(&self.exec_info) = exec_info;
    }

    /// Puts the kernel's variant, and its resources on the queue's device, in the trace unless they
    /// are there.
    #[inline]
    pub fn describe(
        &self,
        call: &Call,
        handle: Handle<kind::Kernel>,
        queue: &Queue,
        queue_handle: Handle<kind::Queue>,
    ) {
        let device = queue.device_id();
        if self.described_for.load(Relaxed) != device {
            self.describe_for(call, handle, device, queue_handle);
            self.described_for.store(device, Relaxed);
        }
    }

    #[cold]
    fn describe_for(
        &self,
        call: &Call,
        handle: Handle<kind::Kernel>,
        device: u64,
        queue: Handle<kind::Queue>,
    ) {
        let Some(identity @ Identity { name, program, variant }) = self.identity() else { return };
        if !call.session.kernels.note_first_launch(call.thread, self, identity, device) {
            return;
        }
        let Some(device_handle) = queue.device() else { return };
        let mut resources = KernelResources {
            kernel_name: name.name.clone(),
            program: program.map(ProgramId),
            variant: Some(variant),
            device,
            ..describe::kernel(handle, device_handle)
        };
        for observer in call.session.observers.iter() {
            observer.describing_kernel(call, handle, device_handle, &mut resources);
        }
        call.thread.define(&Note::KernelResources(resources));
    }
}

#[derive(Default)]
pub struct Kernels {
    pool: Pool<Kernel>,
    names: Mutex<FxHashMap<String, &'static KernelName>>,
    variants: Mutex<Variants>,
    next_variant: AtomicU64,
}

/// The variants of the live programs, by the program's id. Programs of equal content have variants of
/// their own, which readers merge. So nothing is kept for a program that is gone.
type Variants = FxHashMap<Option<u64>, FxHashMap<VariantKey, KnownVariant>>;

/// What tells the variants of one program apart.
#[derive(PartialEq, Eq, Hash)]
struct VariantKey {
    /// The index of the kernel's name.
    name: u64,
    label: Option<String>,
}

struct KnownVariant {
    id: u64,
    /// The devices on which the variant has had a recorded launch.
    devices: Vec<u64>,
}

impl Kernels {
    /// Gives a kernel's object its state.
    pub fn add(&self, thread: &Thread, object: &Object, name: String) -> &'static Kernel {
        let name = self.name(thread, name);
        let program = object.parent.get().map(|program| program.key().id());
        let kernel = self.pool.take(|_| true);
        kernel.id.store(object.key().id(), Relaxed);
        kernel.name.set(Some(name));
        kernel.program.store(program.unwrap_or(NO_ID), Relaxed);
        kernel
            .variant
            .store(self.variant_id(program, VariantKey { name: name.index, label: None }), Relaxed);
        kernel.described_for.store(NO_ID, Relaxed);
        object.kernel.set(Some(kernel));
        kernel
    }

    pub(super) fn remove(&self, kernel: &'static Kernel) {
        kernel.arguments.clear();
        lock(&kernel.exec_info).clear();
        *lock(&kernel.label) = None;
        self.pool.give_back(kernel);
    }

    fn name(&self, thread: &Thread, name: String) -> &'static KernelName {
        let mut names = lock(&self.names);
        let index = names.len() as u64;
        names.entry(name).or_insert_with_key(|name| {
            // This happens under the lock, so that no other thread's launch gets ahead of the name.
            thread.define(&Note::KernelName { index, name: name.clone() });
            Box::leak(Box::new(KernelName {
                index,
                name: name.clone(),
                is_wanted: thread.session.options_now().records_kernel(name).into(),
                dispatches: AtomicU64::new(0),
                earlier_dispatches: AtomicU64::new(0),
            }))
        })
    }

    /// Applies new kernel filters to the names so far.
    pub(super) fn choose(&self, options: &Options) {
        for name in lock(&self.names).values() {
            name.is_wanted.store(options.records_kernel(&name.name), Relaxed);
        }
    }

    /// Makes `--dispatches` count from now on.
    pub(super) fn restart_counting(&self) {
        for name in lock(&self.names).values() {
            name.earlier_dispatches.store(name.dispatches.load(Relaxed), Relaxed);
        }
    }

    /// Variants are numbered in the order in which their first kernels are made.
    fn variant_id(&self, program: Option<u64>, key: VariantKey) -> u64 {
        let new =
            || KnownVariant { id: self.next_variant.fetch_add(1, Relaxed), devices: Vec::new() };
        lock(&self.variants).entry(program).or_default().entry(key).or_insert_with(new).id
    }

    /// Gives a kernel the name that the program has chosen. Its later launches are of another variant,
    /// which the program's kernels of that name and label share.
    pub fn set_label(&self, kernel: &Kernel, label: &str) {
        let Some(Identity { name, program, .. }) = kernel.identity() else { return };
        let key = VariantKey { name: name.index, label: Some(label.to_owned()) };
        lock(&kernel.label).clone_from(&key.label);
        kernel.variant.store(self.variant_id(program, key), Relaxed);
        kernel.described_for.store(NO_ID, Relaxed);
    }

    /// Forgets the variants of a program that is freed or built again.
    pub fn forget_variants(&self, program: u64) {
        lock(&self.variants).remove(&Some(program));
    }

    /// Returns whether this is the variant's first recorded launch on `device`. The first launch on
    /// any device also writes the variant to the trace. It is not written earlier, because
    /// libraries create many kernels that never run.
    fn note_first_launch(
        &self,
        thread: &Thread,
        kernel: &Kernel,
        identity: Identity,
        device: u64,
    ) -> bool {
        let Identity { name, program, variant } = identity;
        let key = VariantKey { name: name.index, label: lock(&kernel.label).clone() };
        let mut variants = lock(&self.variants);
        let known = variants.get_mut(&program).and_then(|of_program| of_program.get_mut(&key));
        if let Some(KnownVariant { devices, .. }) = known.filter(|known| known.id == variant) {
            if devices.contains(&device) {
                return false;
            }
            devices.push(device);
            if devices.len() > 1 {
                return true;
            }
        }
        // A program cannot be built again while it has kernels, so its state is still the variant's.
        let state = program.and_then(|id| thread.session.programs.get(id));
        // This happens under the lock, so that no other thread's launch gets ahead of the variant.
        thread.define(&Note::Variant(Variant {
            variant,
            kernel_name: name.name.clone(),
            label: key.label,
            program,
            content: state.as_ref().and_then(|program| program.content_hash()),
            options: state.map(|program| program.options()).unwrap_or_default(),
        }));
        true
    }
}
