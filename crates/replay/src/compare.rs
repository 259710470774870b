//! Compares what a replay left in memory with what the captured launch left there.

use clprof_capture::{Argument, Element, Value};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use std::hash::BuildHasher;
use std::ops::Range;
use std::str::FromStr;

/// How outputs are compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checking {
    /// The relative error that floats may have, in place of their type's default. With 0, their
    /// bits must be the same.
    pub tolerance: Option<f64>,
    /// Types in place of those that the source declares.
    pub types: Vec<TypeOverride>,
}

/// `ARGUMENT=TYPE`: what an argument really points to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TypeOverride {
    /// The argument's index or name.
    pub argument: String,
    /// The type of its elements.
    pub element: Element,
}

impl FromStr for TypeOverride {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (argument, name) =
            text.split_once('=').ok_or("expected ARGUMENT=TYPE, such as 2=float")?;
        let known = || format!("the types are {}", Element::ALL.map(Element::name).join(", "));
        let element = Element::of_type(&name.to_lowercase()).ok_or_else(known)?;
        Ok(Self { argument: argument.trim().to_owned(), element })
    }
}

/// A kernel's argument, with the type in which its memory is compared.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub argument: Argument,
    pub element: Option<Element>,
}

/// How the memory of one argument differs from the capture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The argument's index.
    pub argument: usize,
    pub name: Option<String>,
    /// The type of its elements. Without one, bytes were compared.
    pub r#type: Option<Element>,
    /// How many elements were compared.
    pub elements: u64,
    /// How many of them differ by more than the tolerance.
    pub count: u64,
    /// How many differ by less.
    pub tolerated: u64,
    /// The first of `count`, or else of `tolerated`, counted from where the argument points.
    pub first_index: i64,
    /// That element in the capture.
    pub expected: String,
    /// That element in the replay.
    pub found: String,
    /// The largest absolute difference; none if an infinity or a NaN is among the differences.
    pub largest_difference: Option<f64>,
    /// The memory holds the captured values, in another order.
    pub reordered: bool,
    /// It was compared as bytes, but would pass as floats.
    pub passes_as_float: bool,
    /// It also differs from one replay to the next.
    pub varies: bool,
}

/// A difference in one run, with a hash of what was found, by which runs can be told apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub difference: Difference,
    pub hash: u64,
}

/// The relative error that a type may have by default: some tens of units in its last place, which
/// another order of summation or a fused multiply-add stays within.
fn default_tolerance(element: Element) -> f64 {
    match element {
        Element::Half => 1e-2,
        Element::Float => 1e-5,
        _ => 1e-13,
    }
}

/// Compares one memory. Each part of it is put down to the argument that most likely wrote it.
pub fn memory(
    index: usize,
    expected: &[u8],
    found: &[u8],
    parameters: &[Parameter],
    tolerance: Option<f64>,
) -> Vec<Finding> {
    let compare = |Part { argument, origin, bytes }| {
        let parameter: &Parameter = &parameters[argument];
        let (expected, found) = (&expected[bytes.clone()], &found[bytes.clone()]);
        let element = parameter.element.filter(|it| bytes.len().is_multiple_of(it.bytes()));
        let compared_as = element.unwrap_or(Element::Uchar);
        let tally = Tally::of(expected, found, compared_as, tolerance)?;
        let size = compared_as.bytes();
        let shown = |all: &[u8]| show(&all[tally.first * size..][..size], compared_as);
        let could_be_float = size == 1 && bytes.len().is_multiple_of(4);
        let difference = Difference {
            argument,
            name: parameter.argument.name.clone(),
            r#type: element,
            elements: (bytes.len() / size) as u64,
            count: tally.count,
            tolerated: tally.tolerated,
            first_index: (bytes.start as i64 - origin as i64) / size as i64 + tally.first as i64,
            expected: shown(expected),
            found: shown(found),
            largest_difference: Some(tally.largest).filter(|largest| largest.is_finite()),
            reordered: tally.count > 0
                && unordered_hash(expected, size) == unordered_hash(found, size),
            passes_as_float: could_be_float
                && Tally::of(expected, found, Element::Float, tolerance)
                    .is_some_and(|it| it.count == 0),
            varies: false,
        };
        Some(Finding { difference, hash: FxBuildHasher.hash_one(found) })
    };
    parts(index, expected.len(), parameters).into_iter().filter_map(compare).collect()
}

/// A stretch of memory that is put down to one argument, which points at `origin`.
#[derive(Debug, PartialEq)]
struct Part {
    argument: usize,
    origin: usize,
    bytes: Range<usize>,
}

fn parts(memory: usize, size: usize, parameters: &[Parameter]) -> Vec<Part> {
    let reach = |(argument, parameter): (usize, &Parameter)| {
        let value = &parameter.argument.value;
        let bytes = match *value {
            _ if value.memory() != Some(memory) => return None,
            Value::Buffer { offset, bytes, .. } | Value::Image { offset, bytes, .. } => {
                offset as usize..(offset + bytes) as usize
            }
            Value::Pointer { offset, .. } => offset as usize..size,
            _ => return None,
        };
        Some(Part { argument, origin: bytes.start, bytes })
    };
    let users: Vec<_> = parameters.iter().enumerate().filter_map(reach).collect();
    let mut edges: Vec<_> =
        users.iter().flat_map(|it| [it.bytes.start, it.bytes.end]).chain([0, size]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut parts: Vec<Part> = Vec::new();
    for edge in edges.windows(2) {
        // A pointer can also be indexed backwards, so bytes that none covers go to the nearest.
        let likelihood = |user: &&Part| {
            let is_writable = !parameters[user.argument].argument.read_only;
            (user.bytes.contains(&edge[0]), is_writable, size - user.origin.abs_diff(edge[0]))
        };
        let Some(owner) = users.iter().max_by_key(likelihood) else { break };
        match parts.last_mut() {
            Some(last) if last.argument == owner.argument => last.bytes.end = edge[1],
            _ => parts.push(Part { bytes: edge[0]..edge[1], ..*owner }),
        }
    }
    parts
}

/// The elements that differ between two arrays.
struct Tally {
    count: u64,
    tolerated: u64,
    first: usize,
    largest: f64,
}

impl Tally {
    /// Gives nothing if the arrays are the same, bit for bit.
    fn of(expected: &[u8], found: &[u8], element: Element, tolerance: Option<f64>) -> Option<Self> {
        /// Stretches of this many bytes are passed over at once if they are the same.
        const BLOCK: usize = 4096;
        if expected == found {
            return None;
        }
        let size = element.bytes();
        let tolerance = tolerance.unwrap_or(default_tolerance(element));
        let tolerance = if element.is_float() { tolerance } else { 0.0 };
        // A result near zero may be the difference of large terms, and carry their error.
        let typical = if tolerance > 0.0 { typical_magnitude(expected, element) } else { 0.0 };
        let mut tally = Self { count: 0, tolerated: 0, first: 0, largest: 0.0 };
        let blocks = expected.chunks(BLOCK).zip(found.chunks(BLOCK)).enumerate();
        for (block, (expected, found)) in blocks.filter(|(_, pair)| pair.0 != pair.1) {
            let pairs = expected.chunks_exact(size).zip(found.chunks_exact(size)).enumerate();
            for (index, (expected, found)) in pairs.filter(|(_, pair)| pair.0 != pair.1) {
                let distance = match element.is_float() {
                    true => float_distance(float(expected), float(found)),
                    false => integer(expected, element).abs_diff(integer(found, element)) as f64,
                };
                let is_tolerated = tolerance > 0.0
                    && distance.is_finite()
                    && distance <= tolerance * typical.max(float(expected).abs());
                if tally.count == 0 && (!is_tolerated || tally.tolerated == 0) {
                    tally.first = block * BLOCK / size + index;
                }
                *(if is_tolerated { &mut tally.tolerated } else { &mut tally.count }) += 1;
                tally.largest = tally.largest.max(distance);
            }
        }
        Some(tally)
    }
}

/// Any two NaNs count as the same, and a NaN is infinitely far from a number.
fn float_distance(a: f64, b: f64) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (true, true) => 0.0,
        (false, false) => (a - b).abs(),
        _ => f64::INFINITY,
    }
}

/// The lower quartile of the magnitudes, from a sample. It stays with the real data where up to
/// three quarters of the array hold a huge placeholder, or what was in memory before.
fn typical_magnitude(array: &[u8], element: Element) -> f64 {
    const SAMPLES: usize = 4096;
    let elements = array.chunks_exact(element.bytes());
    // An odd stride does not stay in one column of a matrix whose width is a power of two.
    let stride = (elements.len() / SAMPLES) | 1;
    let magnitudes = elements.step_by(stride).map(|bytes| float(bytes).abs());
    let mut magnitudes: Vec<_> = magnitudes.filter(|it| it.is_finite()).collect();
    magnitudes.sort_by(f64::total_cmp);
    magnitudes.get(magnitudes.len() / 4).copied().unwrap_or(0.0)
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn integer(bytes: &[u8], element: Element) -> i128 {
    let unused = 64 - 8 * bytes.len();
    match element {
        Element::Char | Element::Short | Element::Int | Element::Long => {
            ((bits(bytes) << unused) as i64 >> unused).into()
        }
        _ => bits(bytes).into(),
    }
}

/// A half, a float or a double, by its size.
fn float(bytes: &[u8]) -> f64 {
    let bits = bits(bytes);
    match bytes.len() {
        2 => {
            let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64 / 1024.0);
            let magnitude = match exponent {
                0 => fraction * 2f64.powi(-14),
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1.0 + fraction) * 2f64.powi(exponent - 15),
            };
            if bits >> 15 == 0 { magnitude } else { -magnitude }
        }
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn show(bytes: &[u8], element: Element) -> String {
    match element {
        Element::Half | Element::Float => format!("{:?}", float(bytes) as f32),
        Element::Double => format!("{:?}", float(bytes)),
        _ => integer(bytes, element).to_string(),
    }
}

/// A hash of the elements that does not depend on their order. Bytes are taken four at a time where
/// they can be: they mostly stand for wider values, and too many arrays share the same bytes.
fn unordered_hash(array: &[u8], size: usize) -> u64 {
    let size = if size == 1 && array.len().is_multiple_of(4) { 4 } else { size };
    // The first number from a seed is a good hash of that seed.
    let hashes = array.chunks_exact(size).map(|it| fastrand::Rng::with_seed(bits(it)).u64(..));
    hashes.fold(0, u64::wrapping_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parameter(value: Value, element: Element, read_only: bool) -> Parameter {
        let argument = Argument { name: None, r#type: None, read_only, value };
        Parameter { argument, element: Some(element) }
    }

    fn compare(
        expected: &[f32],
        found: &[f32],
        element: Element,
        tolerance: Option<f64>,
    ) -> Difference {
        let [expected, found] =
            [expected, found].map(|it| it.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());
        let parameters = [parameter(Value::Pointer { memory: 0, offset: 0 }, element, false)];
        memory(0, &expected, &found, &parameters, tolerance).remove(0).difference
    }

    #[test]
    fn floats_take_a_tolerance_that_allows_for_cancellation() {
        let expected = [100.0, 1e-4, 200.0, 300.0, f32::NAN];
        let found = [100.0001, 2e-4, 200.0, 301.0, -f32::NAN];
        let it = compare(&expected, &found, Element::Float, None);
        assert_eq!(
            (it.count, it.tolerated, it.first_index, it.largest_difference),
            (1, 3, 3, Some(1.0))
        );
        assert_eq!((it.expected.as_str(), it.found.as_str()), ("300.0", "301.0"));
        assert_eq!(compare(&expected, &found, Element::Float, Some(0.0)).count, 4);
        assert_eq!(compare(&expected, &found, Element::Float, Some(0.01)).count, 0);
    }

    #[test]
    fn placeholders_and_infinities_hide_no_error() {
        let it = compare(
            &[1e38, 1e38, 1.0, f32::INFINITY],
            &[1e38, 1e38, 1.1, 5.0],
            Element::Float,
            None,
        );
        assert_eq!((it.count, it.largest_difference), (2, None));
    }

    #[test]
    fn bytes_take_no_tolerance_but_get_a_hint() {
        let it = compare(&[1.0, 2.0], &[1.0, 2.0000002], Element::Uchar, None);
        assert_eq!((it.count, it.first_index, it.passes_as_float), (1, 4, true));
        assert!(!compare(&[1.0, 2.0], &[1.0, 3.0], Element::Uchar, None).passes_as_float);
    }

    #[test]
    fn another_order_is_told_from_other_values() {
        assert!(compare(&[1.0, 2.0, 3.0], &[3.0, 1.0, 2.0], Element::Int, None).reordered);
        assert!(!compare(&[1.0, 2.0, 3.0], &[2.0, 2.0, 2.0], Element::Int, None).reordered);
    }

    #[test]
    fn shared_memory_is_put_down_to_the_argument_that_can_write_it() {
        let buffer = |offset, bytes| Value::Buffer { memory: 0, offset, bytes };
        let parameters = [
            parameter(buffer(4, 8), Element::Short, false),
            parameter(buffer(0, 16), Element::Int, true),
        ];
        let mut found = [0; 16];
        found[10..12].fill(255);
        let it = memory(0, &[0; 16], &found, &parameters, None).remove(0).difference;
        assert_eq!((it.argument, it.first_index, it.elements, it.found.as_str()), (0, 3, 4, "-1"));
    }

    #[test]
    fn a_write_before_a_pointer_has_a_negative_index() {
        let parameters =
            [parameter(Value::Pointer { memory: 0, offset: 4 }, Element::Ushort, false)];
        let findings = memory(0, &[0; 6], &[1, 0, 0, 0, 0, 0], &parameters, None);
        assert_eq!(findings[0].difference.first_index, -2);
    }

    #[test]
    fn halves_are_decoded() {
        let decoded = [0x3e00_u16, 0xc000, 0x0001, 0x7c00].map(|bits| float(&bits.to_le_bytes()));
        assert_eq!(decoded, [1.5, -2.0, 2f64.powi(-24), f64::INFINITY]);
    }
}
