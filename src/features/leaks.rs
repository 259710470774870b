//! `--leaks`: the stack of each call that makes or misuses an object, and a list of the live objects
//! on `SIGUSR1`.

use crate::state::{Call, Observer, Session, Thread, lock};
use clprof_format::schema::{Frame, Stack};
use clprof_options::Options;
use clprof_os::stack::{self, Module};
use clprof_spool::record::Note;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// The most frames that are taken, including those of the layer and the loader, which are dropped.
const DEPTH: usize = 36;

/// The id of each stack that has been seen.
#[derive(Default)]
pub struct Leaks(Mutex<FxHashMap<Box<[usize]>, u32>>);

impl Observer for Leaks {
    fn session_began(&self, _: &'static Session) {
        extern "C" fn list_live_objects(_: std::ffi::c_int) {
            Session::existing().inspect(|session| session.spool.control().ask_for_list());
        }
        clprof_os::signal::handle_if_free(libc::SIGUSR1, list_live_objects);
    }

    fn stack(&self, call: &Call) -> Option<u32> {
        Some(self.current_stack(call.thread))
    }
}

impl Leaks {
    pub fn new(options: &Options) -> Option<Self> {
        options.takes_stacks().then(Self::default)
    }

    /// The id of the current stack, from 1. A new stack is put in the trace.
    #[inline(never)]
    fn current_stack(&self, thread: &Thread) -> u32 {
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
        thread.define(&Note::Stack(Stack { stack: id.into(), frames: frames(addresses) }));
        id
    }
}

/// The frames from the program's call into OpenCL outwards.
#[cold]
fn frames(addresses: &[usize]) -> Vec<Frame> {
    let modules = stack::modules();
    let module_of =
        |address: usize| modules.iter().find(|module| module.addresses.contains(&address));
    let is_layer_or_loader = |module: &Module| {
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
        .skip_while(|&&address| module_of(address).is_some_and(is_layer_or_loader))
        .map(frame)
        .collect()
}
