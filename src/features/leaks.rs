//! `--leaks`: a list of the live objects on `SIGUSR1`.

use crate::state::{Observer, Session};
use clprof_options::Options;

pub struct Leaks;

impl Leaks {
    pub fn new(options: &Options) -> Option<Self> {
        options.finds_leaks().then_some(Self)
    }
}

impl Observer for Leaks {
    fn session_began(&self, _: &'static Session) {
        extern "C" fn list_live_objects(_: std::ffi::c_int) {
            Session::existing().inspect(|session| session.spool.control().ask_for_list());
        }
        clprof_os::signal::handle_if_free(libc::SIGUSR1, list_live_objects);
    }
}
