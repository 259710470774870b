//! `--dump-programs`. Files are written before the call returns, so they are there if the compiler
//! crashes.

use crate::state::observer::ProgramPart;
use crate::state::{Call, Observer, lock};
use clprof_format::schema::program_name;
use clprof_options::Options;
use clprof_os::signal::without_write_signals;
use clprof_os::thread::Uncancellable;
use clprof_spool::FOLDER_VARIABLE;
use clprof_spool::record::ProgramContent;
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

pub struct Dumps {
    /// The folder that was asked for. It is absolute, because the program may change its directory.
    asked: PathBuf,
    /// The folder that this process writes to.
    folder: OnceLock<PathBuf>,
    /// How often each program has been built.
    builds: Mutex<FxHashMap<u64, u32>>,
}

impl Dumps {
    pub fn new(options: &Options) -> Option<Self> {
        let folder = options.dump_programs.as_ref()?;
        let asked = std::path::absolute(folder).unwrap_or_else(|_| folder.clone());
        Some(Self { asked, folder: OnceLock::new(), builds: Mutex::default() })
    }
}

impl Observer for Dumps {
    fn program_part(&self, call: &Call, part: &mut ProgramPart) {
        let _uncancellable = Uncancellable::begin();
        let folder = self.folder.get_or_init(|| own_folder(&self.asked));
        let build = match part.content {
            ProgramContent::Options(_) => {
                *lock(&self.builds).entry(part.program).and_modify(|n| *n += 1).or_insert(1)
            }
            _ => 0,
        };
        let name = program_name(part.program) + &part.content.file_suffix(part.bytes, build);
        let path = folder.join(name);
        let write = || fs::create_dir_all(folder).and_then(|()| fs::write(&path, part.bytes));
        match without_write_signals(write) {
            Ok(()) => part.dump = Some(path),
            Err(error) => {
                call.thread
                    .notice(format!("cannot dump programs to {}: {error}", folder.display()));
            }
        }
    }
}

/// The folder that this process dumps into. Every process numbers its programs from 0, so only one
/// may write to the folder that was asked for, and the others get subfolders. That one is the first
/// process of a `clprof run`, or else the first that is still alive.
fn own_folder(asked: &Path) -> PathBuf {
    let is_taken = |claim: io::Result<()>| {
        claim.is_err_and(|error| {
            [ErrorKind::AlreadyExists, ErrorKind::WouldBlock].contains(&error.kind())
        })
    };
    let in_run =
        |spool: std::ffi::OsString| File::create_new(Path::new(&spool).join("dumps")).map(drop);
    let among_living = || {
        fs::create_dir_all(asked)?;
        let folder = File::open(asked)?;
        clprof_os::file::try_lock(&folder)?;
        // The descriptor holds the lock. It is closed by `exec` and at exit.
        std::mem::forget(clprof_os::file::GuardedFile::new(folder));
        Ok(())
    };
    if std::env::var_os(FOLDER_VARIABLE).is_some_and(|spool| is_taken(in_run(spool)))
        || is_taken(among_living())
    {
        return asked.join(format!("pid-{}", std::process::id()));
    }
    asked.to_owned()
}
