//! `--registers`: registers and spills of NVIDIA kernels.
//!
//! The assembler reports them under `-cl-nv-verbose`, but not when its cache has the code. So the
//! program's own build is left alone, and a copy of its PTX, made unique, is assembled once more.

use crate::api::driver::{Handle, Query};
use crate::session::{Thread, lock};
use clprof_counters::build_log::{self, Usage};
use clprof_format::schema::KernelResources;
use clprof_spool::record::Note;
use clprof_text::printable;
use opencl_sys::*;
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::time::SystemTime;

/// Past this many programs, all are forgotten.
const MOST_PROGRAMS: usize = 256;

/// The kernels of each program that was assembled, by its device and name.
#[derive(Default)]
pub struct Registers(Mutex<FxHashMap<(u64, String), Vec<Usage>>>);

impl Registers {
    /// Fills in the registers and spills of `kernel`, if it is on NVIDIA's platform.
    pub fn add(
        &self,
        thread: &Thread,
        kernel: Handle,
        device: Handle,
        resources: &mut KernelResources,
    ) {
        if !device.text(Query::Device, CL_DEVICE_EXTENSIONS).contains("cl_nv_compiler_options") {
            return;
        }
        let key = (resources.device, resources.program.clone());
        let known = lock(&self.0).get(&key).filter(|_| !key.1.is_empty()).cloned();
        let kernels = known
            .unwrap_or_else(|| build_log::parse(&verbose_log(kernel, device).unwrap_or_default()));
        match kernels.iter().find(|usage| usage.kernel == resources.kernel_name) {
            Some(usage) => {
                (resources.registers, resources.spill_bytes) = (usage.registers, usage.spill_bytes)
            }
            None => {
                let name = printable(&resources.kernel_name);
                thread.note(&Note::Notice(format!(
                    "NVIDIA's assembler did not tell the registers of {name}"
                )));
            }
        }
        let mut programs = lock(&self.0);
        if programs.len() >= MOST_PROGRAMS {
            programs.clear();
        }
        programs.insert(key, kernels);
    }
}

fn verbose_log(kernel: Handle, device: Handle) -> Option<String> {
    let program = kernel.related(Query::Kernel, CL_KERNEL_PROGRAM).pop()?;
    let context = program.related(Query::Program, CL_PROGRAM_CONTEXT).pop()?;
    let binary = program.binary(device)?;
    let ptx = std::str::from_utf8(&binary).ok()?.trim_end_matches('\0');
    let unique = format!("{ptx}\n// {} {:?}\n\0", std::process::id(), SystemTime::now());
    let options = program.text(Query::Build(device), CL_PROGRAM_BUILD_OPTIONS) + " -cl-nv-verbose";
    context.log_of_building(device, unique.as_bytes(), &CString::new(options).ok()?)
}
