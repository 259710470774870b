//! Finds the same kernel variant in several runs.
//!
//! A variant is first paired with the one that has the same content and build options. The
//! remaining ones, such as an edited kernel or one that was loaded from a cached binary, are paired
//! by their build options where these are unique, and otherwise in the order of their creation.

use rustc_hash::FxHashMap;

/// What distinguishes a variant from others of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    /// A hash of the program's source, IL or binary, if the trace holds that.
    pub content: Option<u64>,
    pub options: String,
}

/// Numbers the variants of one kernel name, so that a variant has the same number in every run.
#[derive(Default)]
pub struct Pairing {
    /// The build options of each numbered variant, when it was last seen.
    options: Vec<String>,
    /// Every identity that has had a number.
    numbers: FxHashMap<Identity, usize>,
}

impl Pairing {
    /// Gives a number to each variant of one more run. They come in the order of their creation.
    pub fn pair(&mut self, variants: &[&Identity]) -> Vec<usize> {
        let mut taken = vec![false; self.options.len()];
        let mut take =
            |number: usize| (!std::mem::replace(&mut taken[number], true)).then_some(number);
        let by_content = |variant: &&Identity| {
            variant.content?;
            take(*self.numbers.get(*variant)?)
        };
        let mut numbers: Vec<_> = variants.iter().map(by_content).collect();

        let left_over = (0..variants.len()).filter(|&index| numbers[index].is_none());
        let wanted = unique(left_over.map(|index| (variants[index].options.as_str(), index)));
        let free = (0..taken.len()).filter(|&number| !taken[number]);
        for (options, number) in unique(free.map(|number| (self.options[number].as_str(), number)))
        {
            if let (Some(&Some(index)), Some(number)) = (wanted.get(options), number) {
                numbers[index] = Some(number);
                taken[number] = true;
            }
        }

        let mut free = (0..taken.len()).filter(|&number| !taken[number]).chain(taken.len()..);
        let numbers: Vec<_> =
            numbers.into_iter().filter_map(|number| number.or_else(|| free.next())).collect();
        for (&number, &variant) in numbers.iter().zip(variants) {
            self.options.resize(self.options.len().max(number + 1), String::new());
            self.options[number].clone_from(&variant.options);
            self.numbers.insert(variant.clone(), number);
        }
        numbers
    }
}

/// The value of each key, or none for a key that occurs more than once.
fn unique<'a>(
    entries: impl Iterator<Item = (&'a str, usize)>,
) -> FxHashMap<&'a str, Option<usize>> {
    let mut values = FxHashMap::default();
    for (key, value) in entries {
        values.entry(key).and_modify(|known| *known = None).or_insert(Some(value));
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each variant is written as its content, a space and its options. The result is the last run's.
    fn numbers(runs: &[&[&str]]) -> Vec<usize> {
        let mut pairing = Pairing::default();
        let mut pair = |run: &[&str]| {
            let identity = |text: &&str| {
                let (content, options) = text.split_once(' ').unwrap_or((text, ""));
                Identity {
                    content: Some(
                        content.bytes().fold(0, |hash, byte| hash << 8 | u64::from(byte)),
                    ),
                    options: options.into(),
                }
            };
            let variants: Vec<_> = run.iter().map(identity).collect();
            pairing.pair(&variants.iter().collect::<Vec<_>>())
        };
        runs.iter().fold(Vec::new(), |_, run| pair(run))
    }

    #[test]
    fn content_decides_before_order() {
        assert_eq!(numbers(&[&["a", "b", "c"], &["c", "new", "a", "b"]]), [2, 3, 0, 1]);
    }

    #[test]
    fn an_edited_or_cached_kernel_meets_its_old_self() {
        assert_eq!(numbers(&[&["a", "b", "c"], &["a", "edited", "c"]]), [0, 1, 2]);
        assert_eq!(numbers(&[&["s -DA", "s"], &["binary1", "binary2"]]), [0, 1]);
        assert_eq!(numbers(&[&["s -DA", "s -DB"], &["edited -DB", "edited -DA"]]), [1, 0]);
    }

    #[test]
    fn a_later_run_follows_the_pairing_of_an_earlier_one() {
        assert_eq!(numbers(&[&["a", "b"], &["x", "y"], &["y", "x"]]), [1, 0]);
    }
}
