//! Which part of a stack to show where there is no room for all of it.

use crate::schema::Frame;

const LIBRARY_FOLDERS: [&str; 3] = ["/lib", "/usr/lib", "/usr/local/lib"];
/// An interpreter's frames do not lead to the script's line.
const INTERPRETERS: [&str; 2] = ["/python", "/libpython"];
/// Wrappers that are compiled into the program.
const LIBRARY_SOURCES: [&str; 4] = ["/include/", "/CL/", "/rustc/", "/.cargo/registry/"];

/// At most `most` frames, without the C library's below `main`. If some must go, the insides of
/// libraries go first: it then begins with the function that the program's own code called.
pub fn excerpt(frames: &[Frame], most: usize) -> &[Frame] {
    let main = frames.iter().position(|frame| frame.function.as_deref() == Some("main"));
    let frames = &frames[..main.map_or(frames.len(), |main| main + 1)];
    let own = frames.iter().position(is_programs_own).unwrap_or(0);
    let first = own.saturating_sub(1).min(frames.len().saturating_sub(most));
    &frames[first..frames.len().min(first.saturating_add(most))]
}

fn is_programs_own(frame: &Frame) -> bool {
    let file = frame.file.as_deref().unwrap_or_default();
    !(LIBRARY_FOLDERS.iter().any(|folder| frame.module.starts_with(folder))
        || INTERPRETERS.iter().any(|name| frame.module.contains(name))
        || LIBRARY_SOURCES.iter().any(|folder| file.contains(folder)))
}

/// A C++ function's name without its parameters and template arguments, which can fill many lines.
pub fn short_name(function: &str) -> String {
    let name = without_parameters(function);
    let (mut short, mut depth) = (String::new(), 0_u32);
    for c in name.chars() {
        match c {
            '<' if depth > 0 || short.ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                depth += 1
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => short.push(c),
        }
    }
    // Such as `operator<`.
    if depth > 0 { name.to_owned() } else { short }
}

fn without_parameters(function: &str) -> &str {
    let signature = function.trim_end_matches(" const");
    let mut depth = 0;
    let opens_them = |&(_, c): &(usize, char)| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    };
    match signature.char_indices().rev().find(opens_them) {
        Some((at @ 1.., '(')) => &signature[..at],
        _ => function,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is `function module [file]`.
    fn shown(frames: &[&str], most: usize) -> Vec<String> {
        let frame = |text: &&str| {
            let mut words = text.split(' ').map(str::to_owned);
            let (function, module) = (words.next(), words.next().unwrap());
            Frame { function, module, file: words.next(), ..Frame::default() }
        };
        let frames: Vec<_> = frames.iter().map(frame).collect();
        excerpt(&frames, most).iter().filter_map(|frame| frame.function.clone()).collect()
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
    fn a_script_has_no_frame_so_the_innermost_are_shown() {
        let frames = [
            "create /usr/lib/libcv.so",
            "blur /usr/lib/libcv.so",
            "call /usr/lib/libcv.so",
            "eval /opt/bin/python3",
        ];
        assert_eq!(shown(&frames, 2), ["create", "blur"]);
    }

    #[test]
    fn only_parameters_and_template_arguments_are_cut() {
        for (full, short) in [
            ("cl::Buffer::Buffer(cl::Context const&, void (*)(int))", "cl::Buffer::Buffer"),
            ("Pool::operator()(int) const", "Pool::operator()"),
            ("(anonymous namespace)::make", "(anonymous namespace)::make"),
            ("unbalanced)", "unbalanced)"),
            ("void gpu::sort<gpu::iterator<float> >(int)", "void gpu::sort"),
            ("Key::operator<(Key const&)", "Key::operator<"),
            ("<ocl::Buffer<T> as Clone>::clone", "<ocl::Buffer as Clone>::clone"),
            ("main", "main"),
        ] {
            assert_eq!(short_name(full), short);
        }
    }
}
