//! Whether live memory keeps growing for as long as kernels are launched.

/// How many of the rises are kept. Past that, every other one is dropped.
const MOST_RISES: usize = 256;

/// Growth by fewer allocations than this in a quarter of the launches is no trend.
const LEAST_ALLOCATIONS: u64 = 5;

/// Memory that grew in every quarter of a process's launches.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    pub launches: u64,
    /// What was live at the first launch, and at the peak.
    pub from_bytes: u64,
    pub to_bytes: u64,
    /// How many more allocations were live at the peak.
    pub allocations: u64,
}

/// The live memory after some number of launches.
#[derive(Clone, Copy, Default)]
struct Level {
    launches: u64,
    bytes: u64,
    count: u64,
}

/// Each time that the peak of memory rose.
#[derive(Default)]
pub struct Rises {
    /// Launches are counted by their calls, which are in order with the allocations. Their commands
    /// stand in where the calls were not recorded.
    calls: u64,
    commands: u64,
    first: Option<Level>,
    levels: Vec<Level>,
    /// Rises within the same 2^`shift` launches share a level.
    shift: u32,
}

impl Rises {
    #[inline]
    pub fn enqueued(&mut self, live_bytes: u64, live_count: u64) {
        self.calls += 1;
        self.first.get_or_insert(Level { launches: 0, bytes: live_bytes, count: live_count });
    }

    #[inline]
    pub fn ran(&mut self, live_bytes: u64, live_count: u64) {
        self.commands += 1;
        self.first.get_or_insert(Level { launches: 0, bytes: live_bytes, count: live_count });
    }

    pub fn rose(&mut self, bytes: u64, count: u64) {
        self.push(Level { launches: self.launches(), bytes, count });
        while self.levels.len() > MOST_RISES {
            self.shift += 1;
            std::mem::take(&mut self.levels).into_iter().for_each(|level| self.push(level));
        }
    }

    /// The first quarter may be setting up, so it proves nothing. In each later one, the number of
    /// allocations must grow, and the bytes by at least half of an even share. A sweep over rising
    /// sizes raises the peak too, but frees as it goes.
    pub fn growth(&self) -> Option<Growth> {
        let (first, launches) = (self.first?, self.launches());
        let after =
            |quarter| self.levels.iter().rfind(|level| level.launches <= launches * quarter / 4);
        let marks = [after(1)?, after(2)?, after(3)?, after(4)?];
        let least_bytes = (marks[3].bytes - marks[0].bytes) / 6;
        let grew = |pair: &[&Level]| {
            pair[1].count >= pair[0].count + LEAST_ALLOCATIONS
                && pair[1].bytes - pair[0].bytes >= least_bytes
        };
        marks.windows(2).all(grew).then(|| Growth {
            launches,
            from_bytes: first.bytes,
            to_bytes: marks[3].bytes,
            allocations: marks[3].count.saturating_sub(first.count),
        })
    }

    fn launches(&self) -> u64 {
        self.calls.max(self.commands)
    }

    fn push(&mut self, level: Level) {
        self.levels.pop_if(|last| last.launches >> self.shift == level.launches >> self.shift);
        self.levels.push(level);
    }
}
