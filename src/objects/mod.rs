//! The program's objects: their ids, their references, and handles that are no good.

mod stacks;
mod table;

pub use table::Object;

use crate::api::Call;
use crate::session::Thread;
use clprof_format::schema::{Misuse, ObjectType};
use clprof_options::Options;
use clprof_spool::record::{Changed, Created, Note, ObjectKey};
use stacks::Stacks;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use table::{Counts, Table};

/// An object that a call has made.
#[derive(Clone, Copy)]
pub struct New {
    pub key: ObjectKey,
    pub handle: usize,
    /// The handle of the object that it keeps alive, or 0.
    pub parent: usize,
    pub bytes: u64,
    /// Those of [`Created`].
    pub flags: u32,
}

/// Counters that threads bump at once should not share a cache line with what they only read.
#[derive(Default)]
#[repr(align(128))]
struct NextIds([AtomicU64; ObjectType::ALL.len()]);

pub struct Objects {
    table: Table,
    next_ids: NextIds,
    stacks: Option<Stacks>,
    /// The program has a function that makes objects behind our back.
    expects_foreign: AtomicBool,
    misuses: AtomicU64,
}

impl Objects {
    pub fn new(options: &Options) -> Self {
        let next_ids = NextIds::default();
        next_ids.0[ObjectType::Event as usize].store(1, Relaxed);
        let stacks = options.takes_stacks().then(Stacks::default);
        Self {
            table: Table::new(),
            next_ids,
            stacks,
            expects_foreign: false.into(),
            misuses: 0.into(),
        }
    }

    #[inline]
    pub fn new_key(&self, kind: ObjectType) -> ObjectKey {
        ObjectKey::new(kind, self.next_ids.0[kind as usize].fetch_add(1, Relaxed))
    }

    /// A bound on the ids of the commands that have been enqueued.
    #[inline]
    pub fn next_command(&self) -> u64 {
        self.next_ids.0[ObjectType::Event as usize].load(Relaxed)
    }

    /// A plain object of this type.
    pub fn describe<T>(&self, kind: ObjectType, handle: *mut T, parent: *mut T) -> New {
        New {
            key: self.new_key(kind),
            handle: handle.addr(),
            parent: parent.addr(),
            bytes: 0,
            flags: 0,
        }
    }

    /// The object of this handle, if it lives and is of this type.
    #[inline]
    pub fn get(&self, handle: usize, kind: ObjectType) -> Option<&'static Object> {
        self.live(handle).filter(|object| stands_for(object.key().kind(), kind))
    }

    /// The object of this handle, if it lives.
    #[inline]
    pub fn live(&self, handle: usize) -> Option<&'static Object> {
        self.table.find(handle).filter(|object| object.counts().is_alive())
    }

    /// `buffer 3`, also if it has been released.
    pub fn name_of(&self, handle: usize) -> Option<String> {
        self.table.find(handle).map(|object| object.key().to_string())
    }

    pub fn create(
        &self,
        call: &Call,
        New { key, handle, parent, bytes, flags }: New,
    ) -> &'static Object {
        let parent = self.live(parent).filter(|parent| parent.add_hold());
        let context = parent.map_or(ObjectKey::NONE, |parent| match parent.key().kind() {
            ObjectType::Context => parent.key(),
            _ => parent.context(),
        });
        let is_user_event = flags & Created::USER_EVENT != 0;
        self.evict(call.thread, handle);
        let object = self.table.insert(
            handle,
            key,
            context,
            if is_user_event { Object::USER_EVENT } else { 0 },
        );
        object.parent.set(parent);
        let is_pointer = matches!(key.kind(), ObjectType::Svm | ObjectType::Usm);
        let created = Created {
            key,
            parent: parent.map_or(ObjectKey::NONE, Object::key),
            context,
            bytes,
            address: if is_pointer { handle as u64 } else { 0 },
            stack: self.stack(call).unwrap_or(0),
            flags,
        };
        call.thread.record(call.end(), &created, &[]);
        object
    }

    /// An object that exists although its making was not seen. It is in no count.
    #[cold]
    pub fn adopt(&self, thread: &Thread, handle: usize, kind: ObjectType) -> &'static Object {
        self.get(handle, kind).unwrap_or_else(|| {
            self.evict(thread, handle);
            self.table.insert(handle, self.new_key(kind), ObjectKey::NONE, Object::FOREIGN)
        })
    }

    /// The driver has reused the handle, so whatever had it is gone.
    #[inline]
    fn evict(&self, thread: &Thread, handle: usize) {
        if let Some(old) = self.table.find(handle)
            && old.detach(handle)
        {
            settle(thread, old, Object::drop_all_references);
        }
    }

    /// The program has got this handle from a query, and may use or retain it.
    pub fn lend(&self, thread: &Thread, handle: usize, kind: ObjectType) {
        match self.get(handle, kind) {
            Some(object) => object.mark(Object::LENT),
            None if handle != 0 => drop(self.adopt(thread, handle, kind)),
            None => {}
        }
    }

    /// From now on, an unknown handle is no misuse.
    pub fn expect_foreign(&self) {
        self.expects_foreign.store(true, Relaxed);
    }

    pub fn expects_foreign(&self) -> bool {
        self.expects_foreign.load(Relaxed)
    }

    pub fn retain(&self, call: &Call, handle: usize, kind: ObjectType) {
        // Contexts, queues and programs keep a sub-device alive without our counting it, and hand it
        // back. One that the driver has just retained is no longer known to be dead.
        if kind == ObjectType::SubDevice && self.table.find(handle).is_some() {
            self.adopt(call.thread, handle, kind);
        }
        if let Some(object) = self.get(handle, kind).filter(|object| !object.is(Object::FOREIGN))
            && object.add_reference().is_some_and(|counts| counts.references() == 1)
        {
            call.thread.record(
                call.end(),
                &Changed { key: object.key(), change: Changed::REGAINED },
                &[],
            );
        }
    }

    /// Call it before the driver does, which may give the handle to another thread at once.
    pub fn release(&self, call: &Call, handle: usize, kind: ObjectType) {
        if let Some(object) = self.get(handle, kind).filter(|object| !object.is(Object::FOREIGN))
            && !settle(call.thread, object, Object::drop_reference)
            && object.is(Object::LENT)
        {
            // `check` lets a lent handle pass, but the program has no reference to give up.
            self.report(call, handle, kind, Some(object));
        }
    }

    /// Undoes [`Object::add_hold`].
    pub fn let_go(&self, thread: &Thread, object: &'static Object) {
        settle(thread, object, Object::drop_hold);
    }

    /// Says whether the program may pass this handle, and records a misuse if not. Null is no
    /// handle, and so no misuse.
    #[inline]
    pub fn check(&self, call: &Call, handle: usize, kind: ObjectType) -> bool {
        let found = self.table.find(handle);
        let is_plainly_good =
            |o: &Object| o.counts().references() > 0 && stands_for(o.key().kind(), kind);
        found.is_some_and(is_plainly_good)
            || handle != 0 && self.check_closely(call, handle, kind, found)
    }

    /// As [`check`](Self::check), for a value that need not be a handle at all.
    #[inline]
    pub fn check_if_known(
        &self,
        call: &Call,
        value: usize,
        is_expected: impl Fn(ObjectType) -> bool,
    ) {
        if let Some(object) = self.table.find(value)
            && object.counts().references() == 0
            && is_expected(object.key().kind())
            && !(object.is(Object::LENT) && object.counts().is_held())
        {
            self.report(call, value, object.key().kind(), Some(object));
        }
    }

    #[cold]
    fn check_closely(
        &self,
        call: &Call,
        handle: usize,
        kind: ObjectType,
        found: Option<&Object>,
    ) -> bool {
        let found = found.filter(|object| stands_for(object.key().kind(), kind));
        if found.is_some_and(|object| object.is(Object::LENT) && object.counts().is_held()) {
            return true;
        }
        let mut ancestors =
            std::iter::successors(call.session.ancestor, |session| session.ancestor);
        let is_inherited =
            found.is_none() && ancestors.any(|a| a.objects.get(handle, kind).is_some());
        if is_inherited || self.expects_foreign() && found.is_none() {
            return true;
        }
        self.report(call, handle, kind, found);
        false
    }

    #[cold]
    fn report(&self, call: &Call, handle: usize, kind: ObjectType, object: Option<&Object>) {
        call.thread.note(&Note::Misuse(Misuse {
            call: call.function.name().to_owned(),
            r#type: object.map_or(kind, |object| object.key().kind()),
            id: object.map(|object| object.key().id()),
            handle: handle as u64,
            stack: self.stack(call).map(u64::from),
        }));
        // The driver may well crash next. One that has let many pass probably will not.
        if self.misuses.fetch_add(1, Relaxed) < 100 {
            call.session.spool.control().flush_now();
        }
    }

    #[inline]
    fn stack(&self, call: &Call) -> Option<u32> {
        self.stacks.as_ref().map(|stacks| stacks.current(call.thread))
    }
}

/// Whether an object of type `actual` will do where `wanted` is asked for.
#[inline]
fn stands_for(actual: ObjectType, wanted: ObjectType) -> bool {
    actual == wanted
        || wanted == ObjectType::Buffer && actual.is_mem_object()
        || wanted == ObjectType::Svm && actual == ObjectType::Usm
}

/// Lowers a count of `object`, records what follows for it and its parents, and says whether there
/// was anything to lower.
fn settle(thread: &Thread, object: &'static Object, lower: fn(&Object) -> Option<Counts>) -> bool {
    // Once its counts are zero, another thread may reuse it.
    let (key, parent, queue) = (object.key(), object.parent.get(), object.queue.get());
    let had_references = object.counts().references() > 0;
    let Some(counts) = lower(object) else { return false };
    if counts.references() == 0 && (had_references || !counts.is_alive()) {
        let change = if counts.is_alive() { Changed::RELEASED } else { Changed::FREED };
        thread.record(thread.now(), &Changed { key, change }, &[]);
    }
    if !counts.is_alive() {
        queue.filter(|_| key.kind() == ObjectType::Queue).inspect(|queue| queue.retire());
        parent.inspect(|parent| thread.session.objects.let_go(thread, parent));
    }
    true
}
