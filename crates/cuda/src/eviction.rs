//! Empties the GPU's caches, so that every measured launch starts from the same state.
//!
//! CUDA has no call for that. A kernel reads a buffer several times as large as the L2 cache, which
//! writes the dirty lines back and pushes all others out. From Ampere on, a second one discards the
//! lines of that buffer, so that they take no room either.

use crate::api::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
use crate::context::{Context, Function, Grid};
use anyhow::Result;

pub const KERNEL: &str = "clprof_evict";
const GROUP_ITEMS: u32 = 256;
const ITEM_BYTES: u32 = 16;
const CACHE_SIZES: u32 = 4;

const READ: [&str; 2] =
    [".version 6.0 .target sm_70", "ld.volatile.global.v4.u32 {a, b, c, d}, [address];"];
const DISCARD: [&str; 2] = [
    ".version 7.4 .target sm_80",
    "and.b32 a, item, 7; setp.eq.u32 begins_line, a, 0; @begins_line discard.global.L2 [address], 128;",
];

const PTX: &str = "
HEADER
.address_size 64
.visible .entry clprof_evict(.param .u64 buffer) {
    .reg .b32 group, item, a, b, c, d;
    .reg .b64 address;
    .reg .pred begins_line;
    mov.u32 group, %ctaid.x;
    mov.u32 item, %tid.x;
    mad.lo.u32 item, group, 256, item;
    ld.param.u64 address, [buffer];
    mad.wide.u32 address, item, 16, address;
    ACCESS
    ret;
}";

pub struct Evictor {
    context: Context,
    functions: Vec<Function>,
    grid: Grid,
    arguments: [Vec<u8>; 1],
}

impl Evictor {
    pub fn new(context: Context) -> Result<Self> {
        let cache_bytes = context.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
        let groups = cache_bytes.div_ceil(GROUP_ITEMS * ITEM_BYTES) * CACHE_SIZES;
        let buffer = context.allocate(groups as usize * (GROUP_ITEMS * ITEM_BYTES) as usize)?;
        let steps = if context.gpu()?.architecture >= 80 { &[READ, DISCARD][..] } else { &[READ] };
        let load = |&[header, access]: &[&str; 2]| {
            context.load(&PTX.replace("HEADER", header).replace("ACCESS", access), KERNEL, &[])
        };
        Ok(Self {
            context,
            functions: steps.iter().map(load).collect::<Result<_>>()?,
            grid: Grid { groups: [groups, 1, 1], items: [GROUP_ITEMS, 1, 1], local_bytes: 0 },
            arguments: [buffer.to_ne_bytes().into()],
        })
    }

    pub fn evict(&self) -> Result<()> {
        for &function in &self.functions {
            // SAFETY: the kernel's one parameter has eight bytes.
            unsafe { self.context.launch(function, self.grid, &self.arguments) }?;
        }
        self.context.finish()
    }
}
