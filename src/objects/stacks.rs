//! `--leaks`: the stack of a call, as a number that stands for it.

use crate::session::{Thread, lock};
use clprof_format::schema::{Frame, Stack};
use clprof_os::stack::{self, Module};
use clprof_spool::record::Note;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// The deepest stack, with the few frames of the layer and the loader that are dropped.
const DEPTH: usize = 32;

#[derive(Default)]
pub struct Stacks(Mutex<FxHashMap<Box<[usize]>, u32>>);

impl Stacks {
    /// The id of the current stack, from 1. A new stack is put in the trace.
    #[inline(never)]
    pub fn current(&self, thread: &Thread) -> u32 {
        let mut addresses = [0; DEPTH];
        let depth = stack::capture(&mut addresses);
        let addresses = &addresses[..depth];
        let mut known = lock(&self.0);
        if let Some(&id) = known.get(addresses) {
            return id;
        }
        let id = known.len() as u32 + 1;
        known.insert(addresses.into(), id);
        drop(known);
        thread.note(&Note::Stack(Stack { stack: id.into(), frames: frames(addresses) }));
        id
    }
}

/// The frames from the program's call into OpenCL outwards.
#[cold]
fn frames(addresses: &[usize]) -> Vec<Frame> {
    let modules = stack::modules();
    let module_of =
        |address: usize| modules.iter().find(|module| module.addresses.contains(&address));
    let is_plumbing = |module: &Module| {
        let file = module.path.rsplit('/').next().unwrap_or_default();
        module.addresses.contains(&addresses[0])
            || file.starts_with("libOpenCL")
            || file.contains("clprof_forward")
    };
    let frame = |&address: &usize| match module_of(address) {
        Some(Module { path, bias, build_id, .. }) => {
            let offset = address.wrapping_sub(*bias) as u64;
            Frame { module: path.clone(), build_id: build_id.clone(), offset, ..Frame::default() }
        }
        None => Frame { offset: address as u64, ..Frame::default() },
    };
    addresses
        .iter()
        .skip_while(|&&address| module_of(address).is_some_and(is_plumbing))
        .map(frame)
        .collect()
}
