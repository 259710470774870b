//! `--call-args`: the arguments and result of each call as text, and the arguments of each launch.

use crate::driver::raw;
use crate::state::arguments::Argument as KernelArgument;
use crate::state::observer::CallFollower;
use crate::state::{Call, CallArguments, Observer, Returned, lock};
use clprof_api::constants::{constant_name, error_name, flag_names, status_name};
use clprof_api::{Function, Role};
use clprof_format::schema::{Argument, ObjectType};
use clprof_options::Options;
use clprof_spool::record::Note;
use opencl_sys::{cl_image_desc, cl_image_format};
use std::ptr::with_exposed_provenance as at;
use std::sync::{Arc, Mutex};

const LONGEST_LIST: usize = 64;
const CLONE_KERNEL: Function = Function::of_row("clCloneKernel");

#[derive(Default)]
pub struct CallLog(Arc<Mutex<Vec<Root>>>);

/// A platform or root device. No call creates those, so they are numbered in the order in which the
/// driver first accepts them as arguments.
#[derive(PartialEq)]
struct Root {
    kind: &'static str,
    handle: u64,
}

impl CallLog {
    pub fn new(options: &Options) -> Option<Self> {
        options.call_args.then(Self::default)
    }
}

impl Observer for CallLog {
    fn observes_call(&self, _: Function) -> bool {
        true
    }

    fn call_begins(&self, call: &Call, arguments: CallArguments) -> Option<Box<dyn CallFollower>> {
        // A kernel's arguments are tracked even while nothing is recorded, because later launches
        // need them.
        let changes_kernel = call.function == CLONE_KERNEL || arguments.get("arg_value").is_some();
        if !call.is_recorded() && !changes_kernel {
            return None;
        }
        let name = |(&(_, role), &word): (&(_, Role), &u64)| {
            matches!(role, Role::Handle(_)).then(|| call.session.objects.name_of(word as usize))?
        };
        let parameters = call.function.signature().parameters.iter();
        let names = parameters.zip(arguments.words()).map(name).collect();
        Some(Box::new(LoggedCall { roots: self.0.clone(), names }))
    }
}

struct LoggedCall {
    roots: Arc<Mutex<Vec<Root>>>,
    /// The name of each argument that is an object, taken before the call could release it.
    names: Vec<Option<String>>,
}

impl CallFollower for LoggedCall {
    fn returned(self: Box<Self>, call: &Call, arguments: CallArguments, result: Returned) {
        let Self { roots, names } = *self;
        let describer = Describer { call, arguments, roots: &roots };
        if call.succeeded() {
            describer.follow_kernel(result);
        }
        call.add_details(|| describer.details(names, result));
    }
}

/// Turns the arguments of a call that has returned into text.
struct Describer<'a> {
    call: &'a Call,
    arguments: CallArguments<'a>,
    roots: &'a Mutex<Vec<Root>>,
}

impl Describer<'_> {
    fn details(&self, names: Vec<Option<String>>, result: Returned) -> Vec<(String, Vec<u8>)> {
        let signature = self.call.function.signature();
        let result = match (result, signature.result) {
            (Returned::Nothing, _) => None,
            (Returned::Status, _) => Some(error_name(self.call.status())),
            (Returned::Pointer(word), Role::Handle(kind)) => Some(self.handle(kind, word)),
            (Returned::Pointer(pointer), _) => Some(address(pointer)),
        };
        let arguments = signature.parameters.iter().zip(self.arguments.words()).zip(names);
        // SAFETY: each word is the argument of the parameter whose role it is given with.
        let arguments = arguments.map(|((&(name, role), &word), known)| unsafe {
            (format!("arg_{name}"), known.unwrap_or_else(|| self.argument(role, word)))
        });
        let result = result.map(|text| (Argument::Result.name().to_owned(), text));
        arguments.chain(result).map(|(name, text)| (name, text.into_bytes())).collect()
    }

    /// Tells the writer of an argument that the call has set, or of a kernel that it has cloned.
    fn follow_kernel(&self, result: Returned) -> Option<()> {
        let (call, objects) = (self.call, &self.call.session.objects);
        let kernel = objects.kernel(*self.arguments.words().first()? as usize)?;
        if let (CLONE_KERNEL, Returned::Pointer(clone)) = (call.function, result) {
            let to = objects.kernel(clone as usize)?.id();
            call.thread.define(&Note::KernelCloned { from: kernel.id(), to });
            return Some(());
        }
        let index = self.arguments.get("arg_index")? as u32;
        let value = match kernel
            .arguments
            .get(index)
            .filter(|_| self.arguments.get("arg_value").is_some())?
        {
            KernelArgument::Local { bytes } => format!("local, {bytes} bytes"),
            KernelArgument::Object { key, .. } => key.to_string(),
            KernelArgument::Pointer { allocation: Some(at), .. } => match at.offset {
                0 => at.object.to_string(),
                offset => format!("{} + {offset}", at.object),
            },
            KernelArgument::Pointer { address, .. } => format!("{address:#x}"),
            KernelArgument::Value(bytes) => kernel_value(call, &bytes),
        };
        call.add_details(|| {
            vec![(Argument::KernelArgument.name().to_owned(), value.clone().into_bytes())]
        });
        call.thread.define(&Note::KernelArgument { kernel: kernel.id(), index, value });
        Some(())
    }

    /// # Safety
    /// `word` must be an argument of the call, and `role` that of its parameter.
    unsafe fn argument(&self, role: Role, word: u64) -> String {
        let status = self.call.status();
        let is_readable = self.call.succeeded() || matches!(role, Role::Text) && was_read(status);
        match role {
            Role::Plain => word.to_string(),
            Role::Handle(kind) => self.handle(kind, word),
            Role::Platform => self.root("platform", word),
            Role::Signed => (word as i64).to_string(),
            Role::Address => address(word),
            Role::Flags(names) => flag_names(names, word),
            Role::Constant => constant_name(word),
            Role::Status => status_name(word as i32),
            Role::Bool => if word == 0 { "CL_FALSE" } else { "CL_TRUE" }.to_owned(),
            _ if word == 0 => address(word),
            Role::ErrorOut => format!("[{}]", error_name(status)),
            // SAFETY: `is_readable` means that the driver has read what the pointer points to, so
            // it is valid for its role.
            _ if is_readable => unsafe { self.pointee(role, word as usize) },
            _ => address(word),
        }
    }

    /// # Safety
    /// `pointer` must point to what `role` says.
    unsafe fn pointee(&self, role: Role, pointer: usize) -> String {
        let length = |name| self.arguments.get(name).unwrap_or(0) as u32;
        let number = |size: usize| size.to_string();
        let handles = |kind| move |handle: usize| self.handle(kind, handle as u64);
        let format = |format: cl_image_format| {
            [format.image_channel_order, format.image_channel_data_type]
                .map(|name| constant_name(name.into()))
        };
        let image = |it: cl_image_desc| {
            let size = format!("{}x{}x{}", it.image_width, it.image_height, it.image_depth);
            [constant_name(it.image_type.into()), size]
        };
        // SAFETY: the caller guarantees that `pointer` points to what `role` says, and each arm
        // reads only that.
        unsafe {
            match role {
                Role::Text => format!("{:?}", String::from_utf8_lossy(raw::text(at(pointer)))),
                Role::Handles(kind, count) => {
                    list(raw::items(at(pointer), length(count)).map(handles(kind)))
                }
                Role::Sizes(count) => list(raw::items(at(pointer), length(count)).map(number)),
                Role::Triple => list(raw::items(at(pointer), 3).map(number)),
                Role::SizeOut => list(raw::items(at(pointer), 1).map(number)),
                Role::CountOut => list(raw::items(at::<u32>(pointer), 1).map(|it| it.to_string())),
                Role::EventOut => list(raw::items(at(pointer), 1).map(handles(ObjectType::Event))),
                Role::Properties => list(raw::properties(at(pointer)).into_iter().map(property)),
                Role::ImageFormat => list(raw::items(at(pointer), 1).flat_map(format)),
                Role::ImageDesc => list(raw::items(at(pointer), 1).flat_map(image)),
                _ => address(pointer as u64),
            }
        }
    }

    fn handle(&self, kind: ObjectType, word: u64) -> String {
        self.call.session.objects.name_of(word as usize).unwrap_or_else(|| match kind {
            ObjectType::SubDevice => self.root("root device", word),
            _ => address(word),
        })
    }

    fn root(&self, kind: &'static str, handle: u64) -> String {
        let (mut roots, this) = (lock(self.roots), Root { kind, handle });
        if handle != 0 && self.call.succeeded() && !roots.contains(&this) {
            roots.push(this);
        }
        let number = roots.iter().filter(|it| it.kind == kind).position(|it| it.handle == handle);
        number.map_or_else(|| address(handle), |number| format!("{kind} {number}"))
    }
}

/// Whether the driver must have read a call's string argument in order to fail with this status.
fn was_read(status: i32) -> bool {
    use opencl_sys::*;
    [CL_INVALID_KERNEL_NAME, CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS].contains(&status)
}

fn property([name, value]: [u64; 2]) -> String {
    let is_flags = name == u64::from(opencl_sys::CL_QUEUE_PROPERTIES);
    let names = if is_flags { clprof_api::constants::QUEUE_FLAGS } else { &[] };
    format!("{}={}", constant_name(name), flag_names(names, value))
}

/// A kernel's argument that is passed by value. The driver need not know its type, so a number is shown
/// both as an integer and as a float if it is a plausible one.
fn kernel_value(call: &Call, bytes: &[u8]) -> String {
    // The bits are compared as integers, because comparing a NaN raises a floating-point exception
    // that the program may trap.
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
