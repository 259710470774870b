//! The names of kernels, calls and ranges, and those that the program gave its objects.

use crate::generations::Generations;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::ObjectType;
use clprof_text::counted;
use rustc_hash::FxHashMap;

pub use clprof_text::demangle;

/// Names past this many share one row, so that memory stays bounded.
const MOST_NAMES: usize = 16_384;
const OTHERS: &str = "(others)";

/// A type of object as it reads in a sentence.
pub fn noun(r#type: ObjectType) -> String {
    match r#type {
        ObjectType::Svm => "SVM allocation".into(),
        ObjectType::Usm => "USM allocation".into(),
        ObjectType::CommandBuffer => "command buffer".into(),
        other => other.name().replace('_', "-"),
    }
}

/// A number of objects, such as `2 sub-buffers`.
pub fn things(number: u64, r#type: ObjectType) -> String {
    counted(number, &noun(r#type))
}

/// Gives names small numbers, counting from 0.
#[derive(Clone, Debug, Default)]
pub struct Names {
    ids: FxHashMap<String, usize>,
    names: Vec<String>,
    /// The last two ids that were looked up. Comparing their names is faster than hashing.
    recent: [usize; 2],
}

impl Names {
    #[inline]
    pub fn id(&mut self, name: &str) -> usize {
        let is_same = |&id: &usize| self.names.get(id).is_some_and(|known| known == name);
        self.recent.into_iter().find(is_same).unwrap_or_else(|| {
            self.recent = [self.look_up(name), self.recent[0]];
            self.recent[0]
        })
    }

    fn look_up(&mut self, name: &str) -> usize {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        if self.names.len() >= MOST_NAMES && name != OTHERS {
            return self.look_up(OTHERS);
        }
        self.ids.insert(name.to_owned(), self.names.len());
        self.names.push(name.to_owned());
        self.names.len() - 1
    }

    pub fn name(&self, id: usize) -> &str {
        &self.names[id]
    }
}

/// The latest names that programs gave their objects.
#[derive(Default)]
pub struct ObjectNames(Generations<(usize, ObjectType, u64), String, { 4 * MOST_NAMES }>);

impl ObjectNames {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        let (r#type, id, name) = match event.kind {
            Kind::Fact(AnyFact::ObjectName(named)) => (named.r#type, named.id, Some(&named.name)),
            Kind::Fact(AnyFact::Queue(queue)) => {
                (ObjectType::Queue, queue.queue, queue.name.as_ref())
            }
            _ => return,
        };
        if let Some(name) = name {
            self.0.insert(Self::key(event.process, r#type, id), name.clone());
        }
    }

    /// All types of memory share their ids, so any of them finds a memory object.
    pub fn object(&self, process: usize, r#type: ObjectType, id: u64) -> Option<&str> {
        self.0.get(&Self::key(process, r#type, id)).map(String::as_str)
    }

    fn key(process: usize, r#type: ObjectType, id: u64) -> (usize, ObjectType, u64) {
        (process, if r#type.is_memory() { ObjectType::Buffer } else { r#type }, id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_share_an_id() {
        let mut names = Names::default();
        let last = (0..2 * MOST_NAMES).map(|n| names.id(&n.to_string())).max().unwrap();
        assert_eq!((names.id("7"), last, names.name(last)), (7, MOST_NAMES, OTHERS));
    }
}
