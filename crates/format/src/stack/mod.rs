//! Which frames of a stack are the program's own, and which to show where there is no room for all.

mod names;
mod own_code;

pub use crate::schema::{site_label, stack_of_label};
pub use names::short_name;
pub use own_code::CodeFilter;

use crate::schema::Frame;
use std::borrow::Borrow;

/// The [`Frame::module`] of a frame of a Python script.
pub const PYTHON_MODULE: &str = "python";

/// The frames without the outermost, in which the C library starts a program or a thread.
pub fn without_start_up<F: Borrow<Frame>>(frames: &[F]) -> &[F] {
    let is_named =
        |frame: &Frame, name| !frame.is_python() && frame.function.as_deref() == Some(name);
    let is_libc = |frame: &F| {
        ["libc.so", "libc-2.", "libpthread"]
            .iter()
            .any(|name| frame.borrow().module_name().starts_with(name))
    };
    // Rust's runtime marks where it hands over to `main`, or to a thread's closure.
    let is_rusts_mark = |frame: &F| {
        frame
            .borrow()
            .function
            .as_deref()
            .is_some_and(|name| name.contains("__rust_begin_short_backtrace"))
    };
    if let Some(mark @ 1..) = frames.iter().position(is_rusts_mark) {
        let called = frames[..mark].iter().rposition(|frame| frame.borrow().is_own());
        return &frames[..called.map_or(mark, |index| index + 1)];
    }
    if let Some(main) = frames.iter().position(|frame| is_named(frame.borrow(), "main")) {
        return &frames[..=main];
    }
    let mut rest = frames;
    // A stripped program's `_start` has no name, but only it is called by nothing and calls libc.
    if let [before @ .., last] = rest
        && before.last().is_some_and(is_libc)
        && (last.borrow().function.is_none() || is_named(last.borrow(), "_start"))
    {
        rest = before;
    }
    rest.iter().rposition(|frame| !is_libc(frame)).map_or(frames, |last| &rest[..=last])
}

/// The index of a stack's site: the innermost frame of the program's own code, by choice one with a
/// line. Where none is its own, as in a tool that pip installed, the nearest thing stands in.
pub fn site<F: Borrow<Frame>>(frames: &[F]) -> Option<usize> {
    const CHOICES: [fn(&Frame) -> bool; 5] = [
        |frame| frame.line.is_some() && frame.is_own(),
        Frame::is_own,
        |frame| frame.is_python() && !frame.is_binding(),
        |frame| !frame.is_binding(),
        |_| true,
    ];
    let frames = without_start_up(frames);
    CHOICES.iter().find_map(|is_chosen| frames.iter().position(|frame| is_chosen(frame.borrow())))
}

/// At most `most` frames, without those of start-up. If some must go, the insides of libraries go
/// first: it then begins with the function that the site called.
pub fn excerpt(frames: &[Frame], most: usize) -> &[Frame] {
    let called = site(frames).unwrap_or(0).saturating_sub(1);
    let frames = without_start_up(frames);
    let first = called.min(frames.len().saturating_sub(most));
    &frames[first..frames.len().min(first.saturating_add(most))]
}

impl Frame {
    /// Its function, if that is known, and its [`place`](Self::place).
    pub fn describe(&self) -> String {
        match &self.function {
            Some(function) => format!("{} at {}", short_name(function), self.place()),
            None => self.place(),
        }
    }

    /// Whether it is a frame of a Python script.
    pub fn is_python(&self) -> bool {
        self.module == PYTHON_MODULE
    }

    /// Its module's file name, without the folder.
    pub fn module_name(&self) -> &str {
        self.module.rsplit('/').next().unwrap_or_default()
    }

    /// Its file and line, or else its module and offset.
    pub fn place(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{file}:{line}"),
            (Some(file), None) if self.is_python() => file.clone(),
            _ => format!("{}+{:#x}", self.module_name(), self.offset),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `function module [file]`, and a function of `?` has no name.
    pub fn frames(texts: &[&str]) -> Vec<Frame> {
        let frame = |text: &&str| {
            let mut words = text.split(' ').map(str::to_owned);
            let (function, module) = (words.next().filter(|it| it != "?"), words.next().unwrap());
            let file = words.next();
            Frame { function, module, line: file.as_ref().map(|_| 1), file, ..Frame::default() }
        };
        texts.iter().map(frame).collect()
    }

    fn shown(texts: &[&str], most: usize) -> Vec<String> {
        excerpt(&frames(texts), most).iter().filter_map(|frame| frame.function.clone()).collect()
    }

    #[test]
    fn a_short_excerpt_holds_the_programs_own_line() {
        let frames = [
            "allocate /usr/lib/libfft.so",
            "plan /usr/lib/libfft.so",
            "Plan /app /usr/include/fft.hpp",
            "load /app /src/app.cpp",
            "run /app /src/app.cpp",
            "main /app /src/app.cpp",
            "_start /app",
        ];

        assert_eq!(shown(&frames, 2), ["Plan", "load"]);
        assert_eq!(shown(&frames, 5), ["plan", "Plan", "load", "run", "main"]);
        assert_eq!(shown(&frames, usize::MAX).len(), 6);
        assert_eq!(shown(&[], 4), [""; 0]);
    }

    #[test]
    fn rusts_runtime_is_start_up() {
        let frames = [
            "app::main /app /src/main.rs",
            "core::ops::function::FnOnce::call_once /app",
            "std::sys::backtrace::__rust_begin_short_backtrace /app",
            "std::rt::lang_start /app",
            "main /app",
        ];
        assert_eq!(shown(&frames, 9), ["app::main"]);
    }

    #[test]
    fn without_python_frames_the_innermost_are_shown() {
        let frames = [
            "create /usr/lib/libcv.so",
            "blur /usr/lib/libcv.so",
            "call /usr/lib/libcv.so",
            "eval /opt/bin/python3",
        ];
        assert_eq!(shown(&frames, 2), ["create", "blur"]);
    }

    #[test]
    fn the_site_is_past_bindings_and_installed_libraries() {
        let site = |texts: &[&str]| site(&frames(texts));
        let [libc, start] = ["? /lib/x86_64-linux-gnu/libc.so.6", "? /usr/bin/python3.11"];
        let get = "get python /home/a/v/lib/python3.11/site-packages/pyopencl/array.py";
        let tool = "step python /usr/lib/python3/dist-packages/tool/run.py";

        assert_eq!(
            site(&["cl::Buffer::Buffer /app /src/vendor/opencl.hpp", "main /app /src/a.cpp"]),
            Some(1)
        );
        assert_eq!(
            site(&["viennacl::ocl::enqueue<K>(K&) /app", "solve /app", "main /app"]),
            Some(1)
        );
        assert_eq!(site(&["launch /app /src/include/gpu.h", "main /app /src/a.c"]), Some(0));
        assert_eq!(site(&["gemm /build/libblas.so", "main /app /src/a.c"]), Some(1));
        assert_eq!(
            site(&["? /usr/lib/libblas.so", "? /usr/bin/app", libc, "? /usr/bin/app"]),
            Some(1)
        );
        assert_eq!(
            site(&["invoke python <generated>", get, "main python /a.py", libc, start]),
            Some(2)
        );
        assert_eq!(site(&["? /usr/lib/libffi.so.8", get, tool, libc, start]), Some(2));
        assert_eq!(site(&[get, "<module> python <string>"]), Some(1));
        assert_eq!(site(&["sleep /lib/libc.so.6"]), Some(0));
        assert_eq!(site(&[]), None);
    }
}
