//! Makes a kernel tell the local size that the driver chooses for it.
//!
//! OpenCL has no query for that size. It depends on the kernel's registers, so a small stand-in
//! kernel would not do.

use super::edits::Edits;
use super::module::Module;
use super::token::tokenize;
use anyhow::{Context, Result};

/// The test of the pointer is always true, but keeps the compiler from dropping the kernel's code.
const PROLOGUE: &str = "{ .reg .b64 clprof_to; .reg .b32 clprof_size; .reg .pred clprof_leave; \
    ld.param.u64 clprof_to, [clprof_local_size]; \
    mov.u32 clprof_size, %ntid.x; st.global.u32 [clprof_to], clprof_size; \
    mov.u32 clprof_size, %ntid.y; st.global.u32 [clprof_to+4], clprof_size; \
    mov.u32 clprof_size, %ntid.z; st.global.u32 [clprof_to+8], clprof_size; \
    setp.ne.u64 clprof_leave, clprof_to, 0; @clprof_leave ret; }";

/// PTX for OpenCL in which `kernel` takes one more buffer, writes its local size there as three
/// `uint`, and does nothing else.
pub fn reporting_local_size(text: &str, kernel: &str) -> Result<String> {
    let tokens = tokenize(text)?;
    let module = Module::parse(&tokens)?;
    let (kernel, body) = module.kernel(kernel)?;
    let mut edits = Edits::default();
    let last = kernel.parameters.last().context("the kernel has no arguments")?;
    edits.insert_after(last, ", .param .u64 .ptr .global .align 4 clprof_local_size");
    edits.insert_after(&[body.opening_brace], PROLOGUE);
    Ok(edits.apply(text))
}
