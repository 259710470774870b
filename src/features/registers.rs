//! `--registers`: registers and spills of NVIDIA kernels.
//!
//! The assembler reports them under `-cl-nv-verbose`, but not when its cache has the code. So the
//! program's own build is left alone, and a copy of its PTX, made unique, is assembled once more.

use crate::driver::{Handle, kind};
use crate::state::{Call, Observer, lock};
use clprof_counters::build_log::{self, Usage};
use clprof_format::schema::{KernelResources, ProgramId};
use clprof_options::Options;
use clprof_os::thread::Uncancellable;
use clprof_text::printable;
use opencl_sys::*;
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::time::SystemTime;

/// When the cache holds this many programs it is cleared, to bound memory.
const MOST_PROGRAMS: usize = 256;

/// What each kernel uses, for each program that has been assembled.
#[derive(Default)]
pub struct Registers(Mutex<FxHashMap<Assembled, Vec<Usage>>>);

#[derive(PartialEq, Eq, Hash)]
struct Assembled {
    device: u64,
    /// None if the program's creation was not seen.
    program: Option<ProgramId>,
}

impl Registers {
    pub fn new(options: &Options) -> Option<Self> {
        options.registers.then(Self::default)
    }
}

impl Observer for Registers {
    /// Fills in the registers and spills of `kernel`, if it is on NVIDIA's platform.
    fn describing_kernel(
        &self,
        call: &Call,
        kernel: Handle<kind::Kernel>,
        device: Handle<kind::Device>,
        resources: &mut KernelResources,
    ) {
        if !device.info().text(CL_DEVICE_EXTENSIONS).contains("cl_nv_compiler_options") {
            return;
        }
        let _uncancellable = Uncancellable::begin();
        let key = Assembled { device: resources.device, program: resources.program };
        let known = lock(&self.0).get(&key).filter(|_| key.program.is_some()).cloned();
        let kernels = known
            .unwrap_or_else(|| build_log::parse(&verbose_log(kernel, device).unwrap_or_default()));
        match kernels.iter().find(|usage| usage.kernel == resources.kernel_name) {
            Some(usage) => {
                (resources.registers, resources.spill_bytes) = (usage.registers, usage.spill_bytes)
            }
            None => {
                let name = printable(&resources.kernel_name);
                call.thread
                    .notice(format!("NVIDIA's assembler did not tell the registers of {name}"));
            }
        }
        let mut programs = lock(&self.0);
        if programs.len() >= MOST_PROGRAMS {
            programs.clear();
        }
        programs.insert(key, kernels);
    }
}

fn verbose_log(kernel: Handle<kind::Kernel>, device: Handle<kind::Device>) -> Option<String> {
    let program = kernel.program()?;
    let context = program.context()?;
    let binary = program.binary(device)?;
    let ptx = std::str::from_utf8(&binary).ok()?.trim_end_matches('\0');
    let unique = format!("{ptx}\n// {} {:?}\n\0", std::process::id(), SystemTime::now());
    let options = program.build_info(device).text(CL_PROGRAM_BUILD_OPTIONS) + " -cl-nv-verbose";
    context.log_of_building(device, unique.as_bytes(), &CString::new(options).ok()?)
}
