//! The program's objects: their ids, their references, and uses of handles that are not valid.

use super::table::{Counts, Table};
use super::{Call, Kernel, Object, Queue, Thread};
use clprof_format::schema::{Misuse, ObjectType};
use clprof_spool::record::{Changed, Created, Note, ObjectKey};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// After this many misuses, further ones no longer wait for the trace to be written.
const MOST_FLUSHED_MISUSES: u64 = 100;

/// An object that a call has made.
#[derive(Clone, Copy)]
pub struct NewObject {
    pub key: ObjectKey,
    pub handle: usize,
    /// The handle of the object that the new one keeps alive, or 0.
    pub parent: usize,
    pub bytes: u64,
    /// Any of the flags of [`Created`].
    pub flags: u32,
}

/// The next id of each type. Threads write these all the time, so they get cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
struct NextIds([AtomicU64; ObjectType::ALL.len()]);

pub struct Objects {
    table: Table,
    next_ids: NextIds,
    /// Set once the program uses a function that may make or retain objects unseen by the layer.
    expects_foreign: AtomicBool,
    misuses: AtomicU64,
}

impl Objects {
    pub(super) fn new() -> Self {
        let next_ids = NextIds::default();
        next_ids.0[ObjectType::Event as usize].store(1, Relaxed);
        Self { table: Table::new(), next_ids, expects_foreign: false.into(), misuses: 0.into() }
    }

    /// A key that no object has had. All types of memory draw their ids from one counter.
    #[inline]
    pub fn new_key(&self, kind: ObjectType) -> ObjectKey {
        let counter = if kind.is_memory() { ObjectType::Buffer } else { kind };
        ObjectKey::new(kind, self.next_ids.0[counter as usize].fetch_add(1, Relaxed))
    }

    /// An id greater than that of every command that has been enqueued.
    #[inline]
    pub fn next_command(&self) -> u64 {
        self.next_ids.0[ObjectType::Event as usize].load(Relaxed)
    }

    /// Describes a new object that has no size and no flags, and gives it a key.
    pub fn describe(&self, kind: ObjectType, handle: usize, parent: usize) -> NewObject {
        NewObject { key: self.new_key(kind), handle, parent, bytes: 0, flags: 0 }
    }

    /// The object of this handle, if it is alive and of this type.
    #[inline]
    pub fn get(&self, handle: usize, kind: ObjectType) -> Option<&'static Object> {
        self.live(handle).filter(|object| is_accepted_as(object.key().kind(), kind))
    }

    /// The object of this handle, if it is alive.
    #[inline]
    pub fn live(&self, handle: usize) -> Option<&'static Object> {
        self.table.find(handle).filter(|object| object.counts().is_alive())
    }

    /// The state of the queue with this handle, if its creation was seen.
    #[inline]
    pub fn queue(&self, handle: usize) -> Option<&'static Queue> {
        self.get(handle, ObjectType::Queue)?.queue.get()
    }

    /// The state of the kernel with this handle, if its creation was seen.
    #[inline]
    pub fn kernel(&self, handle: usize) -> Option<&'static Kernel> {
        self.live(handle)?.kernel.get()
    }

    /// The name of the object that has or last had this handle, such as `buffer 3`.
    pub fn name_of(&self, handle: usize) -> Option<String> {
        self.table.find(handle).map(|object| object.key().to_string())
    }

    /// Adds an object with one reference of the program's, and records its creation.
    pub fn create(&self, call: &Call, new: NewObject) -> &'static Object {
        let NewObject { key, handle, parent, bytes, flags } = new;
        let parent = self.live(parent).filter(|parent| parent.add_hold());
        let context = parent.map_or(ObjectKey::NONE, |parent| match parent.key().kind() {
            ObjectType::Context => parent.key(),
            _ => parent.context(),
        });
        let own_flags = if flags & Created::USER_EVENT != 0 { Object::USER_EVENT } else { 0 };
        self.evict(call.thread, handle);
        let object = self.table.insert(handle, key, context, own_flags);
        object.parent.set(parent);
        if key.kind().is_mem_object() {
            object.memory.reset(bytes, flags & Created::ON_HOST != 0);
        }
        let is_pointer = matches!(key.kind(), ObjectType::Svm | ObjectType::Usm);
        let created = Created {
            key,
            parent: parent.map_or(ObjectKey::NONE, Object::key),
            context,
            bytes,
            address: if is_pointer { handle as u64 } else { 0 },
            stack: call.stack().unwrap_or(0),
            flags,
        };
        call.thread.record_reliably(call.end(), &created);
        object
    }

    /// The object of a handle that is known to be valid, even if its creation was not seen. Such an
    /// object is in no count of the trace.
    #[cold]
    pub fn adopt(&self, thread: &Thread, handle: usize, kind: ObjectType) -> &'static Object {
        self.get(handle, kind).unwrap_or_else(|| {
            self.evict(thread, handle);
            let object =
                self.table.insert(handle, self.new_key(kind), ObjectKey::NONE, Object::FOREIGN);
            object.memory.reset(0, false);
            object
        })
    }

    /// Removes the object that had this handle, because the driver has just given the handle to a
    /// new one.
    #[inline]
    fn evict(&self, thread: &Thread, handle: usize) {
        if let Some(old) = self.table.find(handle)
            && old.detach(handle)
        {
            lower_count(thread, old, Object::drop_all_references);
        }
    }

    /// Notes that a query has returned this handle to the program. The program may then use or
    /// retain the object without holding a reference; such an object is called lent.
    pub fn lend(&self, thread: &Thread, handle: usize, kind: ObjectType) {
        match self.get(handle, kind) {
            Some(object) => object.mark(Object::LENT),
            None if handle != 0 => drop(self.adopt(thread, handle, kind)),
            None => {}
        }
    }

    /// Stops reporting misuse, because the program uses a function that may create or retain
    /// objects without the layer seeing it.
    pub fn expect_foreign(&self) {
        self.expects_foreign.store(true, Relaxed);
    }

    pub fn expects_foreign(&self) -> bool {
        self.expects_foreign.load(Relaxed)
    }

    /// Counts a reference that the driver has just given to the program.
    pub fn retain(&self, call: &Call, handle: usize, kind: ObjectType) {
        // Contexts, queues and programs keep a sub-device alive, which the layer does not count, and
        // they hand it back in queries. So one that the driver has retained is alive after all.
        if kind == ObjectType::SubDevice && self.table.find(handle).is_some() {
            self.adopt(call.thread, handle, kind);
        }
        if let Some(object) = self.get(handle, kind).filter(|object| !object.is(Object::FOREIGN))
            && object.add_reference().is_some_and(|counts| counts.references() == 1)
        {
            let changed = Changed { key: object.key(), change: Changed::REGAINED };
            call.thread.record_reliably(call.end(), &changed);
        }
    }

    /// Counts a release. Call it before the driver, which may give the handle to another thread at once.
    pub fn release(&self, call: &Call, handle: usize, kind: ObjectType) {
        if let Some(object) = self.get(handle, kind).filter(|object| !object.is(Object::FOREIGN))
            && !lower_count(call.thread, object, Object::drop_reference)
            && object.is(Object::LENT)
        {
            // `check` lets a lent handle pass, but the program has no reference to give up.
            self.report(call, handle, kind, Some(object));
        }
    }

    /// Undoes [`Object::add_hold`].
    pub fn drop_hold(&self, thread: &Thread, object: &'static Object) {
        lower_count(thread, object, Object::drop_hold);
    }

    /// Says whether the program may pass this handle, and records a misuse if not. A null handle is
    /// not valid, but it is no misuse either.
    #[inline]
    pub fn check(&self, call: &Call, handle: usize, kind: ObjectType) -> bool {
        let found = self.table.find(handle);
        let is_owned =
            |it: &Object| it.counts().references() > 0 && is_accepted_as(it.key().kind(), kind);
        found.is_some_and(is_owned) || handle != 0 && self.check_unowned(call, handle, kind, found)
    }

    /// As [`check`](Self::check), for a value that need not be a handle at all. Gives the key of the
    /// live object of an expected type that has this handle.
    #[inline]
    pub fn check_if_known(
        &self,
        call: &Call,
        value: usize,
        is_expected: impl Fn(ObjectType) -> bool,
    ) -> Option<ObjectKey> {
        let object = self.table.find(value)?;
        let (key, counts) = (object.key(), object.counts());
        if !is_expected(key.kind()) {
            return None;
        }
        if counts.references() == 0 && !(object.is(Object::LENT) && counts.is_held()) {
            self.report(call, value, key.kind(), Some(object));
        }
        counts.is_alive().then_some(key)
    }

    #[cold]
    fn check_unowned(
        &self,
        call: &Call,
        handle: usize,
        kind: ObjectType,
        found: Option<&Object>,
    ) -> bool {
        let found = found.filter(|object| is_accepted_as(object.key().kind(), kind));
        let is_lent = found.is_some_and(|it| it.is(Object::LENT) && it.counts().is_held());
        let is_inherited = found.is_none()
            && call.session.ancestors().any(|it| it.objects.get(handle, kind).is_some());
        if is_lent || is_inherited || self.expects_foreign() {
            return true;
        }
        self.report(call, handle, kind, found);
        false
    }

    #[cold]
    fn report(&self, call: &Call, handle: usize, kind: ObjectType, object: Option<&Object>) {
        // An unseen function may have retained the object, or made a new one at the same address.
        if self.expects_foreign() {
            return;
        }
        call.thread.note(&Note::Misuse(Misuse {
            call: call.function.name().to_owned(),
            r#type: object.map_or(kind, |object| object.key().kind()),
            id: object.map(|object| object.key().id()),
            handle: handle as u64,
            stack: call.stack().map(u64::from),
        }));
        // The driver may crash on the bad handle, so the misuse must be in the file before the call
        // goes on.
        if self.misuses.fetch_add(1, Relaxed) < MOST_FLUSHED_MISUSES {
            call.start_clock();
            call.session.spool.control().flush_now();
        }
    }
}

/// Whether an object of type `actual` will do where the API table asks for `wanted`.
#[inline]
fn is_accepted_as(actual: ObjectType, wanted: ObjectType) -> bool {
    actual == wanted
        || wanted == ObjectType::Buffer && actual.is_mem_object()
        || wanted == ObjectType::Svm && actual == ObjectType::Usm
}

/// Lowers a count of `object`, and records what follows for it and its parents. Says whether there was
/// anything to lower.
fn lower_count(
    thread: &Thread,
    object: &'static Object,
    lower: fn(&Object) -> Option<Counts>,
) -> bool {
    // The fields are read first, because another thread may reuse the entry once its counts are zero.
    let (key, parent) = (object.key(), object.parent.get());
    let (queue, kernel) = (object.queue.get(), object.kernel.get());
    let had_references = object.counts().references() > 0;
    let Some(counts) = lower(object) else { return false };
    if counts.references() == 0 && (had_references || !counts.is_alive()) {
        let change = if counts.is_alive() { Changed::RELEASED } else { Changed::FREED };
        thread.record_reliably(thread.now(), &Changed { key, change });
    }
    if !counts.is_alive() {
        let session = thread.session;
        match (key.kind(), queue, kernel) {
            (ObjectType::Queue, Some(queue), _) => session.collector.remove_queue(queue),
            (ObjectType::Kernel, _, Some(kernel)) => session.kernels.remove(kernel),
            (ObjectType::Program, ..) => {
                session.programs.remove(key.id());
                session.kernels.forget_variants(key.id());
            }
            _ => {}
        }
        parent.inspect(|parent| session.objects.drop_hold(thread, parent));
    }
    true
}
