//! Makes the labels that distinguish a kernel variant from others of the same name.

use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// Comparing options is quadratic in the number of variants of one name. With more than this many,
/// only given names and programs are used in labels.
const MOST_COMPARED: usize = 256;

/// The most options in a label, and the most characters of a line of source.
const MOST_OPTIONS: usize = 3;
const LONGEST_LINE: usize = 48;

/// What is known of one of several variants with the same name.
#[derive(Default)]
pub struct Namesake<'a> {
    /// The name that the program gave the kernel, or else its program.
    pub given_name: Option<&'a str>,
    /// Its build options.
    pub options: &'a str,
    /// The source of its program.
    pub source: Option<&'a str>,
    /// The name of its first program, such as `clkp_p3`.
    pub program: Option<String>,
}

/// For each variant, a remark that no other has. A lone variant needs none unless it was named.
///
/// The best remark is a name that the program gave, then build options, then a line of source, and
/// last the program's number.
pub fn remarks(all: &[Namesake]) -> Vec<String> {
    let mut remarks: Vec<_> =
        all.iter().map(|one| one.given_name.unwrap_or("").to_owned()).collect();
    refine(&mut remarks, |group| {
        let options: Vec<_> =
            group.iter().map(|&index| split_options(all[index].options)).collect();
        let compared = |own| {
            if group.len() > MOST_COMPARED {
                String::new()
            } else {
                distinguishing_options(own, &options)
            }
        };
        (0..group.len()).map(compared).collect()
    });
    refine(&mut remarks, |group| {
        distinguishing_lines(&group.iter().map(|&index| all[index].source).collect::<Vec<_>>())
    });
    refine(&mut remarks, |group| {
        group.iter().map(|&index| all[index].program.clone().unwrap_or_default()).collect()
    });
    // Programs of different processes can have the same number.
    refine(&mut remarks, |group| (1..=group.len()).map(|number| format!("#{number}")).collect());
    remarks
}

/// Adds what `more` says of each group of variants that still have the same remark. `more` gets their
/// indices, and gives a text for each.
fn refine(remarks: &mut [String], more: impl Fn(&[usize]) -> Vec<String>) {
    let mut groups = FxHashMap::<String, Vec<usize>>::default();
    for (index, remark) in remarks.iter().enumerate() {
        groups.entry(remark.clone()).or_default().push(index);
    }
    for group in groups.values().filter(|group| group.len() > 1) {
        let texts = more(group);
        if texts.iter().all(|text| *text == texts[0]) {
            continue;
        }
        for (&index, text) in group.iter().zip(texts).filter(|(_, text)| !text.is_empty()) {
            let remark = &mut remarks[index];
            *remark = if remark.is_empty() { text } else { format!("{remark}, {text}") };
        }
    }
}

/// Each option, with the words that follow it: `-D N=3` is one.
fn split_options(options: &str) -> Vec<String> {
    let mut split: Vec<String> = Vec::new();
    for word in options.split_whitespace() {
        match split.last_mut() {
            Some(option) if !word.starts_with('-') => *option += &format!(" {word}"),
            _ => split.push(word.to_owned()),
        }
    }
    split
}

/// A few of one variant's options, each chosen because the fewest remaining others have it. Of equally
/// rare ones, a switch such as `-D OP_ADD` says more than a value, and an early one more than a late one.
fn distinguishing_options(own: usize, all: &[Vec<String>]) -> String {
    let mut others: Vec<_> =
        all.iter().enumerate().filter(|other| other.0 != own).map(|other| other.1).collect();
    let mut chosen = Vec::new();
    while chosen.len() < MOST_OPTIONS {
        let sharing =
            |option: &String| others.iter().filter(|other| other.contains(option)).count();
        let best = all[own].iter().min_by_key(|option| (sharing(option), option.contains('=')));
        let Some(best) = best.filter(|best| sharing(best) < others.len()) else { break };
        others.retain(|other| other.contains(best));
        chosen.push(best.as_str());
    }
    chosen.join(" ")
}

/// For each source, a line that none of the others has, or nothing.
fn distinguishing_lines(sources: &[Option<&str>]) -> Vec<String> {
    let mut owners = FxHashMap::<&str, usize>::default();
    for source in sources.iter().flatten() {
        for line in source.lines().map(str::trim).collect::<FxHashSet<_>>() {
            *owners.entry(line).or_default() += 1;
        }
    }
    // A line may seem to be one source's own only because another source is not known.
    let all_known = sources.iter().all(Option::is_some);
    let distinguishing = |source: &str| {
        let mut depth = 0_usize;
        let lines = source.lines().map(str::trim).filter_map(|line| {
            // Generated kernels usually differ inside their loops, so those lines are preferred,
            // and macros come next.
            let rank = if depth < 2 && line.starts_with("#define") { 3 } else { 2 * depth };
            depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
            (owners[line] == 1 && line.contains(char::is_alphanumeric)).then_some((rank, line))
        });
        let (_, line) = lines.min_by_key(|(rank, _)| Reverse(*rank))?;
        let words: Vec<_> =
            line.trim_start_matches("#define").trim_end_matches(';').split_whitespace().collect();
        let line = words.join(" ");
        let cut = line.char_indices().nth(LONGEST_LINE);
        Some(cut.map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end])))
    };
    sources
        .iter()
        .map(|source| source.filter(|_| all_known).and_then(distinguishing).unwrap_or_default())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_with<const N: usize>(options: [&str; N]) -> Vec<String> {
        remarks(&options.map(|options| Namesake { options, ..Namesake::default() }))
    }

    #[test]
    fn only_the_options_that_tell_are_shown() {
        assert_eq!(built_with(["-O2 -DTILE=8"]), [""]);
        assert_eq!(built_with(["-O2 -DTILE=8", "-O2 -DTILE=64"]), ["-DTILE=8", "-DTILE=64"]);
        assert_eq!(
            built_with(["-D T=uchar -D OP_ADD", "-D T=float -D OP_MUL", "-D T=float -D OP_ADD"]),
            ["-D T=uchar", "-D OP_MUL", "-D OP_ADD -D T=float"]
        );
        assert_eq!(built_with(["", "-g"]), ["", "-g"]);
    }

    #[test]
    fn generated_sources_are_told_by_the_body_of_their_loop() {
        let sources =
            [("float *x", "x[i] += 1;"), ("int *y", "y[i] = 0;")].map(|(parameters, body)| {
                format!("kernel void k({parameters}) {{\nfor (;;) {{\n  {body}\n}}\n}}")
            });
        let all = sources
            .each_ref()
            .map(|source| Namesake { source: Some(source), ..Namesake::default() });
        assert_eq!(remarks(&all), ["x[i] += 1", "y[i] = 0"]);
    }

    #[test]
    fn remarks_always_differ() {
        let one = |given_name, program: &str| Namesake {
            given_name,
            program: Some(program.into()),
            ..Namesake::default()
        };
        let all = [one(Some("blur"), "p0"), one(None, "p1"), one(None, "p2"), one(None, "p2")];
        assert_eq!(remarks(&all), ["blur", "p1", "p2, #1", "p2, #2"]);
    }
}
