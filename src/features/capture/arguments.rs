//! Works out which memory a launch's arguments reach, and how they share it.

use super::Refusal;
use super::reads::Source;
use crate::driver::{Handle, call, kind};
use crate::state::arguments::Argument as Given;
use crate::state::observer::Launch;
use crate::state::{ExecInfo, Session, lock};
use clprof_capture::{Allocation, Argument, Image, Memory, Value};
use clprof_format::schema::ObjectType;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};

type Mem = Handle<'static, kind::Memory>;

/// A launch's arguments and memories, as the manifest lists them.
pub struct Layout {
    pub arguments: Vec<Argument>,
    pub memories: Vec<Memory>,
    /// How to read each of the memories.
    pub sources: Vec<Source>,
    pub addressed: Addressed,
}

/// The SVM and USM allocations of the process, in the order of their addresses.
pub struct Addressed(Vec<Range<usize>>);

impl Addressed {
    /// Whether these bytes hold an address within one of them. A replay's memory lies elsewhere, so
    /// such an address would be wrong there.
    pub fn is_pointed_to_by(&self, bytes: &[u8]) -> bool {
        let (Some(first), Some(last)) = (self.0.first(), self.0.last()) else { return false };
        let words = bytes.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word));
        let mut suspects = words.filter(|word| (first.start..last.end).contains(word));
        suspects
            .any(|word| self.0[self.0.partition_point(|range| range.end <= word)].contains(&word))
    }
}

/// The stretch of an allocation that one argument, or several that overlap, can reach.
#[derive(Clone)]
struct Reach {
    /// The handle or the address of the allocation.
    root: usize,
    bytes: Range<usize>,
    allocation: Allocation,
    source: Source,
    /// The address that stands for the allocation's first byte on the host, if one does.
    host_address: Option<usize>,
}

/// An argument whose value has no memory's index yet, and its offset from the allocation's start.
struct Draft {
    argument: Argument,
    reach: Option<Reach>,
}

pub fn lay_out(session: &Session, launch: Launch) -> Result<Layout, Refusal> {
    let follows_pointers = |info: &ExecInfo| match info {
        ExecInfo::Pointers(list) => !list.is_empty(),
        ExecInfo::SystemMemory(is_allowed) => *is_allowed,
        ExecInfo::Other => false,
    };
    if lock(&launch.kernel.exec_info).values().any(follows_pointers) {
        return Err("it reaches SVM or USM through pointers stored in memory".into());
    }
    let mut given = launch.kernel.arguments.all();
    let declared = launch.handle.info().get::<u32>(CL_KERNEL_NUM_ARGS).unwrap_or(0) as usize;
    given.resize(given.len().max(declared), None);
    let addressed = Addressed(session.addresses.allocated_ranges());
    let draft = |(index, given): (u32, Option<Given>)| {
        let drafted = given.ok_or("was set in a way that clprof does not know".into());
        let drafted = drafted.and_then(|given| {
            draft(session, Declaration { kernel: launch.handle, index }, given, &addressed)
        });
        drafted.map_err(|why| format!("argument {index} {why}"))
    };
    let drafts = (0..).zip(given).map(draft).collect::<Result<Vec<_>, _>>()?;
    let reaches = merge(drafts.iter().filter_map(|draft| draft.reach.clone()).collect())?;
    let place = |Draft { mut argument, reach }| {
        if let (
            Some(Reach { root, bytes, .. }),
            Value::Buffer { memory, offset, .. }
            | Value::Image { memory, offset, .. }
            | Value::Pointer { memory, offset },
        ) = (reach, &mut argument.value)
        {
            *memory = reaches
                .iter()
                .position(|it| it.root == root && it.bytes.contains(&bytes.start))
                .unwrap_or(0);
            *offset -= reaches[*memory].bytes.start as u64;
        }
        argument
    };
    let memory = |reach: &Reach| Memory {
        allocation: reach.allocation,
        bytes: reach.bytes.len() as u64,
        changed: false,
    };
    Ok(Layout {
        arguments: drafts.into_iter().map(place).collect(),
        memories: reaches.iter().map(memory).collect(),
        sources: reaches.iter().map(|reach| reach.source).collect(),
        addressed,
    })
}

/// Joins the reaches that overlap. Sub-buffers that do not stay apart, so that a launch on small parts
/// of a large pool saves only those.
fn merge(reaches: Vec<Reach>) -> Result<Vec<Reach>, Refusal> {
    let overlap = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    let mut merged: Vec<Reach> = Vec::new();
    for mut reach in reaches {
        let mut place = merged.len();
        while let Some(index) =
            merged.iter().position(|it| it.root == reach.root && overlap(&it.bytes, &reach.bytes))
        {
            let other = merged.remove(index);
            place = place.min(index);
            if other.source != reach.source && matches!(reach.source, Source::Image { .. }) {
                return Err("two of its images are views of the same pixels".into());
            }
            if other.bytes != reach.bytes {
                reach.bytes =
                    reach.bytes.start.min(other.bytes.start)..reach.bytes.end.max(other.bytes.end);
                reach.source =
                    Source::Buffer { handle: memory_object(reach.root), offset: reach.bytes.start };
            }
        }
        merged.insert(place.min(merged.len()), reach);
    }
    let on_host: Vec<_> = merged
        .iter()
        .filter_map(|it| it.host_address.map(|at| at + it.bytes.start..at + it.bytes.end))
        .collect();
    match on_host
        .iter()
        .enumerate()
        .any(|(index, a)| on_host[..index].iter().any(|b| overlap(a, b)))
    {
        true => Err("two of its arguments are different objects over the same host memory".into()),
        false => Ok(merged),
    }
}

fn draft(
    session: &Session,
    declaration: Declaration,
    given: Given,
    addressed: &Addressed,
) -> Result<Draft, Refusal> {
    let (value, reach) = match given {
        Given::Value(bytes) if addressed.is_pointed_to_by(&bytes) => {
            return Err("holds a pointer into SVM or USM".into());
        }
        Given::Value(bytes) if declaration.is_memory() && bytes.iter().any(|&byte| byte != 0) => {
            return Err("is an object whose making clprof did not see".into());
        }
        Given::Value(value) => (Value::Plain { value }, None),
        Given::Local { bytes } => (Value::Local { bytes: bytes as u64 }, None),
        Given::Pointer { address: 0, .. } => {
            (Value::Plain { value: vec![0; size_of::<cl_mem>()] }, None)
        }
        Given::Pointer { address, allocation } => {
            let expected =
                allocation.ok_or("points to memory that OpenCL did not allocate")?.object;
            let found = session
                .addresses
                .allocation(address)
                .filter(|found| found.key == expected)
                .ok_or("has been freed")?;
            let allocation = match found.function.name() {
                "clSVMAlloc" => Allocation::Svm { flags: found.flags },
                "clHostMemAllocINTEL" => Allocation::UsmHost,
                "clSharedMemAllocINTEL" => Allocation::UsmShared,
                "clDeviceMemAllocINTEL" => Allocation::UsmDevice,
                other => return Err(format!("points to memory from {other}")),
            };
            let (root, is_svm) = (found.address, matches!(allocation, Allocation::Svm { .. }));
            let source = if is_svm { Source::Svm(root) } else { Source::Usm(root) };
            let reach =
                Reach { root, bytes: 0..found.bytes, allocation, source, host_address: Some(root) };
            (Value::Pointer { memory: 0, offset: (address - root) as u64 }, Some(reach))
        }
        Given::Object { handle, key } => {
            session
                .objects
                .live(handle)
                .filter(|object| object.key() == key)
                .ok_or("has been released")?;
            match key.kind() {
                ObjectType::Sampler => (sampler(handle)?, None),
                ObjectType::Pipe => return Err("is a pipe".into()),
                kind if kind.is_mem_object() => in_memory_object(memory_object(handle))
                    .map(|(value, reach)| (value, Some(reach)))?,
                _ => return Err("is a device queue".into()),
            }
        }
    };
    let (name, r#type) =
        (declaration.text(CL_KERNEL_ARG_NAME), declaration.text(CL_KERNEL_ARG_TYPE_NAME));
    Ok(Draft {
        argument: Argument { name, r#type, read_only: declaration.is_read_only(), value },
        reach,
    })
}

/// Only the call that enqueues the launch may use the result.
fn memory_object(address: usize) -> Mem {
    // SAFETY: each caller has the handle from a live argument of the launch, or from such an object's
    // parents, which it keeps alive.
    unsafe { Handle::new(with_exposed_provenance_mut(address)) }
}

fn in_memory_object(object: Mem) -> Result<(Value, Reach), Refusal> {
    let parent = |it: &Mem| {
        it.info()
            .get::<usize>(CL_MEM_ASSOCIATED_MEMOBJECT)
            .ok()
            .filter(|&parent| parent != 0)
            .map(memory_object)
    };
    let is_buffer = |it: &Mem| it.info().get(CL_MEM_TYPE) == Ok(CL_MEM_OBJECT_BUFFER);
    let lineage: Vec<_> = std::iter::successors(Some(object), parent).take(8).collect();
    let root = lineage[lineage.len() - 1];
    let flags = root.info().get(CL_MEM_FLAGS).unwrap_or(0);
    let host_address = root
        .info()
        .get::<usize>(CL_MEM_HOST_PTR)
        .ok()
        .filter(|&at| at != 0 && flags & CL_MEM_USE_HOST_PTR != 0);
    let buffer = lineage.iter().copied().find(is_buffer);
    let image = (!is_buffer(&object)).then(|| image(object, buffer.is_some())).transpose()?;
    let (bytes, allocation, source) = match (buffer, image) {
        (Some(handle), _) => {
            let start = handle.info().get(CL_MEM_OFFSET).unwrap_or(0);
            (
                start..start + handle.size(),
                Allocation::Buffer { flags },
                Source::Buffer { handle, offset: 0 },
            )
        }
        (None, image) => {
            let (bytes, region) =
                image.and_then(|it| Some((it.packed_bytes()?, it.region))).unwrap_or_default();
            (
                0..bytes as usize,
                Allocation::Image { flags },
                Source::Image { handle: object, region: region.map(|size| size as usize) },
            )
        }
    };
    if bytes.is_empty() {
        return Err("has a size that the driver does not tell".into());
    }
    let (offset, size) = (bytes.start as u64, bytes.len() as u64);
    let value = match image {
        Some(image) => Value::Image { memory: 0, offset, bytes: size, image },
        None => Value::Buffer { memory: 0, offset, bytes: size },
    };
    Ok((value, Reach { root: root.address(), bytes, allocation, source, host_address }))
}

fn image(image: Mem, is_over_buffer: bool) -> Result<Image, Refusal> {
    let info = image.image_info();
    if info.get::<u32>(CL_IMAGE_NUM_MIP_LEVELS).unwrap_or(0) > 1
        || info.get::<u32>(CL_IMAGE_NUM_SAMPLES).unwrap_or(0) > 1
    {
        return Err("is an image with mipmaps or several samples".into());
    }
    let size = |name| info.get::<usize>(name).unwrap_or(0) as u64;
    let r#type = image.info().get(CL_MEM_TYPE).unwrap_or(0);
    let (second, third) = match r#type {
        CL_MEM_OBJECT_IMAGE1D | CL_MEM_OBJECT_IMAGE1D_BUFFER => (1, 1),
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (size(CL_IMAGE_ARRAY_SIZE), 1),
        CL_MEM_OBJECT_IMAGE2D => (size(CL_IMAGE_HEIGHT), 1),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (size(CL_IMAGE_HEIGHT), size(CL_IMAGE_ARRAY_SIZE)),
        CL_MEM_OBJECT_IMAGE3D => (size(CL_IMAGE_HEIGHT), size(CL_IMAGE_DEPTH)),
        _ => return Err("is a memory object of an unknown type".into()),
    };
    let Ok(&[channel_order, channel_type]) = info.list::<u32>(CL_IMAGE_FORMAT).as_deref() else {
        return Err("is an image whose format the driver does not tell".into());
    };
    let row_pitch = if is_over_buffer && r#type == CL_MEM_OBJECT_IMAGE2D {
        size(CL_IMAGE_ROW_PITCH)
    } else {
        0
    };
    let region = [size(CL_IMAGE_WIDTH), second, third];
    Ok(Image {
        r#type,
        channel_order,
        channel_type,
        pixel_bytes: size(CL_IMAGE_ELEMENT_SIZE),
        region,
        row_pitch,
    })
}

fn sampler(handle: usize) -> Result<Value, Refusal> {
    // SAFETY: the caller has found the sampler alive.
    let info = unsafe { Handle::<kind::Sampler>::new(with_exposed_provenance_mut(handle)) }.info();
    let ask =
        |name| info.get::<u32>(name).map_err(|_| "is a sampler that the driver does not describe");
    Ok(Value::Sampler {
        normalized: ask(CL_SAMPLER_NORMALIZED_COORDS)? != 0,
        addressing: ask(CL_SAMPLER_ADDRESSING_MODE)?,
        filter: ask(CL_SAMPLER_FILTER_MODE)?,
    })
}

/// What the source says of an argument. Most drivers tell only after `-cl-kernel-arg-info`.
#[derive(Clone, Copy)]
struct Declaration<'a> {
    kernel: Handle<'a, kind::Kernel>,
    index: u32,
}

impl Declaration<'_> {
    /// The answer to a query, padded with zeros.
    fn ask<const N: usize>(self, name: cl_kernel_arg_info) -> Option<[u8; N]> {
        let mut answer = [0; N];
        // SAFETY: the kernel is alive, its device has OpenCL 1.2, and the answer has room for `N`.
        let status = unsafe {
            call!(
                clGetKernelArgInfo as clGetKernelArgInfo_t,
                self.kernel.raw(),
                self.index,
                name,
                N,
                answer.as_mut_ptr().cast(),
                null_mut()
            )
        };
        (status == CL_SUCCESS).then_some(answer)
    }

    fn text(self, name: cl_kernel_arg_info) -> Option<String> {
        let answer = self.ask::<1024>(name)?;
        let text = std::ffi::CStr::from_bytes_until_nul(&answer).ok()?;
        Some(text.to_string_lossy().into_owned()).filter(|text| !text.is_empty())
    }

    fn is_memory(self) -> bool {
        let space = self.ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER).map(u32::from_ne_bytes);
        matches!(space, Some(CL_KERNEL_ARG_ADDRESS_GLOBAL | CL_KERNEL_ARG_ADDRESS_CONSTANT))
    }

    fn is_read_only(self) -> bool {
        let qualifiers = self.ask(CL_KERNEL_ARG_TYPE_QUALIFIER).map_or(0, u64::from_ne_bytes);
        let access = self.ask(CL_KERNEL_ARG_ACCESS_QUALIFIER).map(u32::from_ne_bytes);
        qualifiers & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0
            || access == Some(CL_KERNEL_ARG_ACCESS_READ_ONLY)
    }
}
