//! `--dump-programs`. Files are written before the call returns, so they are there if the compiler
//! crashes.

use crate::api::Call;
use crate::session::lock;
use clprof_format::schema::program_name;
use clprof_os::signal::without_write_signals;
use clprof_os::thread::Uncancellable;
use clprof_spool::FOLDER_VARIABLE;
use clprof_spool::record::{Note, ProgramContent, is_spirv};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

pub struct Dumps {
    /// The folder that was asked for, whatever the program's own is by now.
    asked: Option<PathBuf>,
    /// The one that this process writes to.
    folder: OnceLock<PathBuf>,
    /// How often each program has been built.
    builds: Mutex<FxHashMap<u64, u32>>,
}

impl Dumps {
    pub fn new(folder: Option<&Path>) -> Self {
        let asked = folder.map(|folder| std::path::absolute(folder).unwrap_or(folder.to_owned()));
        Self { asked, folder: OnceLock::new(), builds: Mutex::default() }
    }

    /// Writes the file if dumps are wanted, and gives its path.
    pub fn write(
        &self,
        call: &Call,
        program: u64,
        content: ProgramContent,
        bytes: &[u8],
    ) -> Option<Vec<u8>> {
        let asked = self.asked.as_ref()?;
        let _uncancellable = Uncancellable::begin();
        let folder = self.folder.get_or_init(|| own_folder(asked));
        let ending = match content {
            ProgramContent::Source => ".cl".to_owned(),
            ProgramContent::Il => if is_spirv(bytes) { ".spv" } else { ".il" }.to_owned(),
            ProgramContent::Binary(index) => format!("-{index}.bin"),
            ProgramContent::Options(_) => {
                match *lock(&self.builds).entry(program).and_modify(|n| *n += 1).or_insert(1) {
                    1 => ".options".to_owned(),
                    build => format!("-{build}.options"),
                }
            }
        };
        let path = folder.join(program_name(program) + &ending);
        if let Err(error) = without_write_signals(|| {
            fs::create_dir_all(folder).and_then(|()| fs::write(&path, bytes))
        }) {
            call.thread.note(&Note::Notice(format!(
                "cannot dump programs to {}: {error}",
                folder.display()
            )));
            return None;
        }
        Some(path.into_os_string().into_vec())
    }
}

/// Every process counts its programs from 0, so only the first gets the folder itself: the first of
/// a `clprof run`, or the first among those that are alive.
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
        folder.try_lock()?;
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
