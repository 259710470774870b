//! The longest chain of commands that waited for each other.

use super::split::PathStep;
use super::store::{self, BLOCK_RECORDS, Block, Store};
use crate::grow;
use crate::names::Names;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::io;

const STORE_BYTES: usize = 16 << 20;

/// The longest chain that ends in some command. The default is the empty chain.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Chain {
    pub total_ns: u64,
    /// The number of its last link, from 1.
    last: u64,
}

#[derive(Serialize, Deserialize)]
struct Link {
    /// The distance back to the link before it in its chain.
    back: u64,
    name: u32,
    duration_ns: u64,
}

/// A link for every kernel and transfer. Links only point back, so one backward pass over them
/// finds a whole chain.
pub struct Links {
    store: Store,
    blocks: Vec<Block>,
    fresh: Vec<Link>,
    /// Where all commands form one chain, their sums by the id of a name take the place of the links.
    only_chain: Option<FxHashMap<u32, NameSum>>,
    count: u64,
    pub longest: Chain,
    pub all_ns: u64,
}

impl Links {
    /// `is_one_chain` says that each command follows the one before, as on a single in-order queue.
    pub fn new(is_one_chain: bool) -> Self {
        Self {
            store: Store::new(STORE_BYTES),
            blocks: Vec::new(),
            fresh: Vec::new(),
            only_chain: is_one_chain.then(FxHashMap::default),
            count: 0,
            longest: Chain::default(),
            all_ns: 0,
        }
    }

    /// Returns `before` with one more command.
    #[inline]
    pub fn extend(&mut self, before: Chain, name: u32, duration_ns: u64) -> Chain {
        self.count += 1;
        match &mut self.only_chain {
            Some(sums) => sums.entry(name).or_default().add(self.count, duration_ns),
            None => self.fresh.push(Link { back: self.count - before.last, name, duration_ns }),
        }
        if self.fresh.len() == BLOCK_RECORDS {
            let links = std::mem::replace(&mut self.fresh, Vec::with_capacity(BLOCK_RECORDS));
            self.blocks.push(self.store.put(move || store::pack(links.iter())));
        }
        let total_ns = before.total_ns.saturating_add(duration_ns);
        let chain = Chain { total_ns, last: self.count };
        self.longest = self.longest.max(chain);
        grow(&mut self.all_ns, duration_ns);
        chain
    }

    /// The longest chain's commands by name, in the order in which they first appear.
    pub fn steps(self, names: &Names) -> io::Result<Vec<PathStep>> {
        let (mut block, mut links) = (self.blocks.len(), self.fresh);
        let mut at = if self.only_chain.is_some() { 0 } else { self.longest.last };
        let mut sums = self.only_chain.unwrap_or_default();
        while let Some(index) = (at as usize).checked_sub(1) {
            if index / BLOCK_RECORDS != block {
                block = index / BLOCK_RECORDS;
                links = self.blocks[block].unpack()?;
            }
            let link = &links[index % BLOCK_RECORDS];
            sums.entry(link.name).or_default().add(at, link.duration_ns);
            at -= link.back;
        }
        let mut sums: Vec<_> = sums.into_iter().collect();
        sums.sort_by_key(|(_, sum)| sum.earliest_link);
        let step = |(name, NameSum { count, total_ns, .. })| PathStep {
            name: super::shown(names, name),
            count,
            total_ns,
        };
        Ok(sums.into_iter().map(step).collect())
    }
}

/// The commands of one name in a chain.
#[derive(Default)]
struct NameSum {
    earliest_link: u64,
    count: u64,
    total_ns: u64,
}

impl NameSum {
    #[inline]
    fn add(&mut self, link: u64, duration_ns: u64) {
        self.earliest_link = if self.count == 0 { link } else { self.earliest_link.min(link) };
        self.count += 1;
        grow(&mut self.total_ns, duration_ns);
    }
}
