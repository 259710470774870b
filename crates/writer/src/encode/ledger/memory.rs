//! Bytes in use: over time, at their peak, and by owner.

use super::Entry;
use crate::packets::{Event, Lane, On, Packets, TrackKind};
use clprof_format::schema::{
    Alloc, BytesByPlacement, Census, Fact, Free, ObjectType, Owner, Placement,
};
use clprof_spool::record::{Created, ObjectKey};
use rustc_hash::FxHashMap;

const MOST_OWNERS: usize = 20;

/// A counter track, and the bytes of the allocations in the trace that it stands for.
struct ByteCounter {
    lane: Lane,
    bytes: i128,
}

/// Allocations of one type, context and stack have one owner.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct OwnerKey {
    r#type: ObjectType,
    context: ObjectKey,
    stack: Option<u64>,
}

#[derive(Default)]
struct Owned {
    count: u64,
    bytes: i128,
}

pub struct Memory {
    began_ns: u64,
    census: Census,
    /// The bytes in use, and the bytes of buffers that wrap host pointers. They are 128 bits wide
    /// because a driver that allocates lazily may accept any size, so sums could overflow.
    live: i128,
    of_host_pointers: i128,
    /// The bytes in use for each [`Placement`].
    by_placement: [i128; Placement::ALL.len()],
    /// The live memory of each owner that has any.
    owners: FxHashMap<OwnerKey, Owned>,
    /// Set while nothing has been freed since the peak, so that `owners` still describes the peak.
    at_peak: bool,
    lane: Lane,
    last_ns: u64,
    total: ByteCounter,
    /// The counters by context and type of object. The type `None` stands for host pointers.
    counters: FxHashMap<(ObjectKey, Option<ObjectType>), ByteCounter>,
}

impl Entry {
    /// The bytes that count as device memory.
    pub(super) fn owned_bytes(&self) -> u64 {
        if self.made.flags & (Created::VIEW | Created::HOST_POINTER) == 0 {
            self.made.bytes
        } else {
            0
        }
    }

    fn is_view(&self) -> bool {
        self.made.flags & Created::VIEW != 0
    }

    fn is_host_pointer(&self) -> bool {
        self.made.flags & Created::HOST_POINTER != 0 && !self.is_view()
    }

    fn owner(&self) -> OwnerKey {
        OwnerKey { r#type: self.made.key.kind(), context: self.made.context, stack: self.stack() }
    }
}

impl Memory {
    pub fn new(packets: &mut Packets, began_ns: u64) -> Self {
        let track = packets.top_track("Memory", None);
        let total = Lane::new(packets.track(&track, TrackKind::Bytes { name: "Live bytes" }));
        Self {
            began_ns,
            census: Census {
                peak_by_placement: Some(BytesByPlacement::default()),
                ..Census::default()
            },
            live: 0,
            of_host_pointers: 0,
            by_placement: [0; _],
            owners: FxHashMap::default(),
            at_peak: false,
            lane: Lane::new(track),
            last_ns: 0,
            total: ByteCounter { lane: total, bytes: 0 },
            counters: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, ns: u64, entry: &Entry) {
        self.change(entry, 1);
        let census = &mut self.census;
        census.peak_host_pointer_bytes =
            census.peak_host_pointer_bytes.max(census.host_pointer_bytes);
        if census.live_bytes > census.peak_bytes {
            census.peak_bytes = census.live_bytes;
            census.peak_after_ns = ns.saturating_sub(self.began_ns);
            let [device, host, shared] = self.by_placement.map(saturate);
            census.peak_by_placement = Some(BytesByPlacement { device, host, shared });
            self.at_peak = true;
        }
    }

    pub fn remove(&mut self, entry: &Entry) {
        if entry.owned_bytes() > 0 && std::mem::take(&mut self.at_peak) {
            self.census.peak_owners = self.owners();
        }
        self.change(entry, -1);
        if entry.made.key.kind() == ObjectType::Context {
            // Every allocation keeps its context alive, so the context's counters are all at zero.
            for kind in ObjectType::ALL.iter().copied().map(Some).chain([None]) {
                self.counters.remove(&(entry.made.key, kind));
            }
        }
    }

    fn change(&mut self, entry: &Entry, sign: i64) {
        let change = i128::from(sign) * i128::from(entry.made.bytes);
        if entry.is_host_pointer() {
            self.of_host_pointers += change;
            self.census.host_pointer_bytes = saturate(self.of_host_pointers);
        } else if entry.owned_bytes() > 0 {
            let owned = self.owners.entry(entry.owner()).or_default();
            owned.count = owned.count.saturating_add_signed(sign);
            owned.bytes += change;
            if owned.count == 0 {
                self.owners.remove(&entry.owner());
            }
            self.live += change;
            self.by_placement[entry.made.placement().unwrap_or(Placement::Device) as usize] +=
                change;
            self.census.live_bytes = saturate(self.live);
        }
    }

    pub fn live_bytes(&self) -> u64 {
        self.census.live_bytes
    }

    /// The largest owners now.
    pub fn owners(&self) -> Vec<Owner> {
        let mut owners: Vec<_> = self.owners.iter().collect();
        owners.sort_unstable_by_key(|&(key, owned)| (std::cmp::Reverse(owned.bytes), key));
        let owner = |(key, owned): (&OwnerKey, &Owned)| Owner {
            r#type: key.r#type,
            context: key.context.some().map(ObjectKey::id),
            stack: key.stack,
            count: owned.count,
            bytes: saturate(owned.bytes),
        };
        owners.into_iter().take(MOST_OWNERS).map(owner).collect()
    }

    /// The part of a census that is about memory.
    pub fn census(&mut self) -> Census {
        if self.at_peak {
            self.census.peak_owners = self.owners();
        }
        self.census.clone()
    }

    /// Writes an [`Alloc`] field by field instead of through serde, because programs can make
    /// millions.
    pub fn write_alloc(&mut self, packets: &mut Packets, ns: u64, entry: &Entry, earlier: bool) {
        let made = &entry.made;
        let mut event = self.instant::<Alloc>(packets, ns, made.key);
        let address = (made.address != 0).then_some(made.address);
        let context = made.context.some().map(ObjectKey::id);
        for (key, value) in [
            ("context", context),
            ("bytes", Some(made.bytes)),
            ("address", address),
            ("stack", entry.stack()),
            ("parent", made.parent.some().filter(|_| entry.is_view()).map(ObjectKey::id)),
        ] {
            if let Some(value) = value {
                let key = event.intern(key);
                event.number(key, value);
            }
        }
        if entry.is_view() {
            let parent =
                made.parent.some().map_or("unknown".to_owned(), |parent| parent.to_string());
            event.text("view_of", parent.as_str());
        }
        if let Some(placement) = made.placement() {
            let (key, placement) = (event.intern("placement"), event.intern(placement.name()));
            event.text(key, placement);
        }
        event.flag("host_pointer", entry.is_host_pointer());
        event.flag("earlier", earlier);
        drop(event);
        self.write_counters(packets, entry, made.bytes.into());
    }

    pub fn write_free(&mut self, packets: &mut Packets, ns: u64, entry: &Entry) {
        self.instant::<Free>(packets, ns, entry.made.key);
        self.write_counters(packets, entry, -i128::from(entry.made.bytes));
    }

    /// Begins the fact `F` about an object. Each gets a later time than the one before, so that the
    /// counters at that time end on the right value and Perfetto does not stack the instants.
    fn instant<'a, F: Fact>(
        &'a mut self,
        packets: &'a mut Packets,
        ns: u64,
        key: ObjectKey,
    ) -> Event<'a> {
        self.last_ns = ns.max(self.last_ns + 1);
        let [name, of_type, kind, id] =
            [F::NAME, "type", key.kind().name(), "id"].map(|text| packets.intern(text));
        let mut event = packets.instant(On::Lane(&mut self.lane), self.last_ns, F::CATEGORY, name);
        event.text(of_type, kind);
        event.number(id, key.id());
        event
    }

    fn write_counters(&mut self, packets: &mut Packets, entry: &Entry, change: i128) {
        if entry.is_view() {
            return;
        }
        let (context, kind) =
            (entry.made.context, (!entry.is_host_pointer()).then(|| entry.made.key.kind()));
        let own = self.counters.entry((context, kind)).or_insert_with(|| {
            let context = context.some().map_or("?".to_owned(), |context| context.id().to_string());
            let name = &format!(
                "Context {context}: {} bytes",
                kind.map_or("host pointer", ObjectType::name)
            );
            ByteCounter {
                lane: Lane::new(packets.track(&self.lane.track, TrackKind::Bytes { name })),
                bytes: 0,
            }
        });
        for counter in std::iter::once(own).chain(kind.map(|_| &mut self.total)) {
            counter.bytes += change;
            packets.count(
                On::Lane(&mut counter.lane),
                self.last_ns,
                saturate(counter.bytes.min(i64::MAX.into())),
            );
        }
    }
}

fn saturate(bytes: i128) -> u64 {
    bytes.try_into().unwrap_or(u64::MAX)
}
