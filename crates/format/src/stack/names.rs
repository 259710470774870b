//! The names of functions, shortened for people.

/// A C++ function's name without its return type, parameters and template arguments, which can fill many lines.
pub fn short_name(function: &str) -> String {
    let name = without_parameters(function);
    let (mut short, mut depth) = (String::new(), 0_u32);
    for c in name.chars() {
        match c {
            '<' if depth > 0 || short.ends_with(|c: char| c.is_alphanumeric() || c == '_') => {
                depth += 1
            }
            '<' if short.ends_with("::") => {
                short.truncate(short.len() - "::".len());
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            _ => short.push(c),
        }
    }
    // Such as `operator<`.
    without_return_type(if depth > 0 { name } else { &short }).to_owned()
}

/// The name of a template begins with its return type, which ends at the last space outside brackets.
fn without_return_type(name: &str) -> &str {
    let mut depth = 0;
    let ends_type = |&(_, c): &(usize, char)| {
        depth += i32::from("(<{[".contains(c)) - i32::from(")>}]".contains(c));
        c == ' ' && depth == 0
    };
    // An operator's own name may have spaces and brackets, and so may what follows a function's `[`.
    let head =
        name.split("operator").next().and_then(|head| head.split(" [").next()).unwrap_or(name);
    head.char_indices().filter(ends_type).last().map_or(name, |(space, _)| &name[space + 1..])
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

    #[test]
    fn only_types_parameters_and_template_arguments_are_cut() {
        for (full, short) in [
            ("cl::Buffer::Buffer(cl::Context const&, void (*)(int))", "cl::Buffer::Buffer"),
            ("Pool::operator()(int) const", "Pool::operator()"),
            ("(anonymous namespace)::make", "(anonymous namespace)::make"),
            ("unbalanced)", "unbalanced)"),
            ("void gpu::sort<gpu::iterator<float> >(int)", "gpu::sort"),
            ("unsigned int (anonymous namespace)::sum<int>(int)", "(anonymous namespace)::sum"),
            ("Scalar<float>::operator float() const", "Scalar::operator float"),
            ("run(int) [clone .cold]", "run(int) [clone .cold]"),
            ("Key::operator<(Key const&)", "Key::operator<"),
            ("<ocl::Buffer<T> as Clone>::clone", "<ocl::Buffer as Clone>::clone"),
            ("std::panic::catch_unwind::<app::Job, isize>", "std::panic::catch_unwind"),
            ("main", "main"),
        ] {
            assert_eq!(short_name(full), short);
        }
    }
}
