//! `--call-args`: a call's arguments and result as text.

use super::plan::{Word, position};
use super::{Call, raw};
use crate::session::lock;
use clprof_api::Role;
use clprof_api::constants::{constant_name, error_name, flag_names, status_name};
use clprof_format::schema::{Argument, ObjectType};
use opencl_sys::{cl_image_desc, cl_image_format};
use std::ptr::with_exposed_provenance as at;

const LONGEST_LIST: usize = 64;

/// A call's result.
#[derive(Clone, Copy)]
pub enum Returned {
    Nothing,
    Status,
    Pointer(u64),
}

impl Returned {
    #[inline]
    pub fn of<R: Word>(result: R) -> Self {
        match size_of::<R>() {
            0 => Self::Nothing,
            _ if R::IS_STATUS => Self::Status,
            _ => Self::Pointer(result.word()),
        }
    }
}

/// A call's arguments, with the names of its objects from before it could release them.
pub struct Logged {
    words: Vec<u64>,
    names: Vec<Option<String>>,
}

impl Logged {
    #[cold]
    pub fn new(call: &Call, words: &[u64]) -> Box<Self> {
        let roles = call.function.signature().parameters.iter().zip(words);
        let name = |(&(_, role), &word): (&(_, Role), &u64)| {
            matches!(role, Role::Handle(_)).then(|| call.session.objects.name_of(word as usize))?
        };
        Box::new(Self { words: words.to_vec(), names: roles.map(name).collect() })
    }

    #[cold]
    pub fn describe(self, call: &Call, result: Returned) -> Vec<(String, Vec<u8>)> {
        let signature = call.function.signature();
        let result = match (result, signature.result) {
            (Returned::Nothing, _) => None,
            (Returned::Status, _) => Some(error_name(call.status())),
            (Returned::Pointer(word), Role::Handle(kind)) => Some(handle(call, kind, word)),
            (Returned::Pointer(pointer), _) => Some(address(pointer)),
        };
        let arguments = signature.parameters.iter().zip(&self.words).zip(self.names);
        let arguments = arguments.map(|((&(name, role), &word), known)| {
            (
                format!("arg_{name}"),
                known.unwrap_or_else(|| argument(call, &self.words, role, word)),
            )
        });
        let result = result.map(|text| (Argument::Result.name().to_owned(), text));
        arguments.chain(result).map(|(name, text)| (name, text.into_bytes())).collect()
    }
}

fn argument(call: &Call, words: &[u64], role: Role, word: u64) -> String {
    match role {
        Role::Plain => word.to_string(),
        Role::Handle(kind) => handle(call, kind, word),
        Role::Platform => root(call, "platform", word),
        Role::Signed => (word as i64).to_string(),
        Role::Address => address(word),
        Role::Flags(names) => flag_names(names, word),
        Role::Constant => constant_name(word),
        Role::Status => status_name(word as i32),
        Role::Bool => if word == 0 { "CL_FALSE" } else { "CL_TRUE" }.to_owned(),
        _ if word == 0 => address(word),
        Role::ErrorOut => format!("[{}]", error_name(call.status())),
        // SAFETY: the driver accepted the pointer. Names and options it reads even to refuse them.
        _ if call.succeeded() || matches!(role, Role::Text) && was_read(call.status()) => unsafe {
            pointee(call, words, role, word as usize)
        },
        _ => address(word),
    }
}

/// Whether a call that failed in this way has looked at its string.
fn was_read(status: i32) -> bool {
    use opencl_sys::*;
    [CL_INVALID_KERNEL_NAME, CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS].contains(&status)
}

/// # Safety
/// `pointer` must point to what `role` says.
unsafe fn pointee(call: &Call, words: &[u64], role: Role, pointer: usize) -> String {
    let length = |name| words[position(call.function, name)] as u32;
    let number = |size: usize| size.to_string();
    // SAFETY: the caller vouches for it.
    unsafe {
        match role {
            Role::Text => format!("{:?}", String::from_utf8_lossy(raw::text(at(pointer)))),
            Role::Handles(kind, count) => list(
                raw::items(at(pointer), length(count))
                    .map(|word: usize| handle(call, kind, word as u64)),
            ),
            Role::Sizes(count) => list(raw::items(at(pointer), length(count)).map(number)),
            Role::Triple => list(raw::items(at(pointer), 3).map(number)),
            Role::SizeOut => list(raw::items(at(pointer), 1).map(number)),
            Role::CountOut => {
                list(raw::items(at::<u32>(pointer), 1).map(|count| count.to_string()))
            }
            Role::EventOut => list(
                raw::items(at(pointer), 1)
                    .map(|event: usize| handle(call, ObjectType::Event, event as u64)),
            ),
            Role::Properties => list(raw::properties(at(pointer)).into_iter().map(property)),
            Role::ImageFormat => {
                list(raw::items(at::<cl_image_format>(pointer), 1).flat_map(|format| {
                    [format.image_channel_order, format.image_channel_data_type]
                        .map(|name| constant_name(name.into()))
                }))
            }
            Role::ImageDesc => {
                list(raw::items(at::<cl_image_desc>(pointer), 1).flat_map(|image| {
                    let size = format!(
                        "{}x{}x{}",
                        image.image_width, image.image_height, image.image_depth
                    );
                    [constant_name(image.image_type.into()), size]
                }))
            }
            _ => address(pointer as u64),
        }
    }
}

fn property([name, value]: [u64; 2]) -> String {
    let is_flags = name == u64::from(opencl_sys::CL_QUEUE_PROPERTIES);
    let names = if is_flags { clprof_api::constants::QUEUE_FLAGS } else { &[] };
    format!("{}={}", constant_name(name), flag_names(names, value))
}

/// The value of a kernel's argument; `bytes` is none for local memory of `size` bytes.
pub fn kernel_argument(call: &Call, size: usize, bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return format!("local, {size} bytes") };
    // The driver need not know an argument's type, so a number is shown both ways that it may be meant.
    // Its bits decide, as the program may trap the exception that comparing a NaN raises.
    if let Ok(bytes) = bytes.try_into() {
        let (whole, magnitude) = (i32::from_ne_bytes(bytes), u32::from_ne_bytes(bytes) << 1 >> 1);
        return match (1e-20_f32.to_bits()..1e20_f32.to_bits()).contains(&magnitude) {
            true => format!("{whole} or {:?}f", f32::from_ne_bytes(bytes)),
            false => whole.to_string(),
        };
    }
    if let Ok(bytes) = bytes.try_into() {
        let (whole, magnitude) = (i64::from_ne_bytes(bytes), u64::from_ne_bytes(bytes) << 1 >> 1);
        return match call.session.objects.name_of(whole as usize) {
            Some(object) => object,
            None if (1e-20_f64.to_bits()..1e20_f64.to_bits()).contains(&magnitude) => {
                format!("{whole} or {:?}", f64::from_ne_bytes(bytes))
            }
            None => whole.to_string(),
        };
    }
    let hex: Vec<_> = bytes.iter().take(LONGEST_LIST).map(|byte| format!("{byte:02x}")).collect();
    format!("bytes {}{}", hex.join(" "), if bytes.len() > LONGEST_LIST { " ..." } else { "" })
}

fn handle(call: &Call, kind: ObjectType, word: u64) -> String {
    call.session.objects.name_of(word as usize).unwrap_or_else(|| match kind {
        ObjectType::SubDevice => root(call, "root device", word),
        _ => address(word),
    })
}

/// Platforms and root devices are never made, so they are numbered as the driver first accepts them.
fn root(call: &Call, kind: &'static str, word: u64) -> String {
    let mut roots = lock(&call.session.roots);
    if word != 0 && call.succeeded() && !roots.contains(&(kind, word)) {
        roots.push((kind, word));
    }
    let number = roots.iter().filter(|root| root.0 == kind).position(|root| root.1 == word);
    number.map_or_else(|| address(word), |number| format!("{kind} {number}"))
}

fn address(word: u64) -> String {
    if word == 0 { "NULL".to_owned() } else { format!("{word:#x}") }
}

fn list(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.take(LONGEST_LIST + 1).collect();
    if let Some(one_too_many) = items.get_mut(LONGEST_LIST) {
        *one_too_many = "...".to_owned();
    }
    format!("[{}]", items.join(", "))
}
