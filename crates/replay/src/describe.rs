//! Puts a difference between outputs into words, for reports and for the tuner's errors.

use crate::compare::Difference;
use clprof_text::{count, counted};

/// An argument's index, with its name if that is known.
pub fn argument(difference: &Difference) -> String {
    let name = difference.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    format!("argument {}{name}", difference.argument)
}

/// The size of the largest difference, as the words that follow "by".
pub fn magnitude(largest: Option<f64>) -> String {
    match largest {
        None => "an infinity or a NaN".to_owned(),
        Some(largest) if largest.fract() == 0.0 && largest < 1e15 => format!("up to {largest}"),
        Some(largest) if (0.01..1e6).contains(&largest) => format!("up to {largest:.3}"),
        Some(largest) => format!("up to {largest:.1e}"),
    }
}

/// Where and by how much an argument differs, as a clause.
pub fn difference(it: &Difference) -> String {
    format!(
        "{} differs in {} of {}, by {}; [{}] is {} and was {}",
        argument(it),
        count(it.count),
        counted(it.elements, it.r#type.map_or("byte", |element| element.name())),
        magnitude(it.largest_difference),
        it.first_index,
        it.found,
        it.expected,
    )
}
