//! Work sizes that depend on the macros being tuned, such as `1024*THREADS/TILE,64`.

use crate::Define;
use std::str::FromStr;

/// A size for each dimension: whole numbers and macros, multiplied and divided from left to right.
/// Division rounds up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes(Vec<Vec<Factor>>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Factor {
    divides: bool,
    /// A number or a macro's name.
    operand: String,
}

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let dimension = |text: &str| {
            let operators = std::iter::once("*").chain(text.matches(['*', '/']));
            let factors =
                operators.zip(text.split(['*', '/']).map(str::trim)).map(|(operator, operand)| {
                    let is_word = !operand.is_empty()
                        && operand.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    is_word
                        .then(|| Factor { divides: operator == "/", operand: operand.to_owned() })
                });
            factors.collect::<Option<Vec<_>>>()
        };
        // The report prints sizes as 16x16, which is safe to take where there is no macro.
        let is_printed_form = text.chars().all(|c| c.is_ascii_digit() || c == 'x');
        let dimensions: Option<Vec<_>> =
            text.split(if is_printed_form { 'x' } else { ',' }).map(dimension).collect();
        let sizes = dimensions.filter(|dimensions| dimensions.len() <= 3).map(Self);
        sizes.ok_or_else(|| {
            "expected up to three sizes, such as 16,16 or 1024*THREADS/TILE,64".to_owned()
        })
    }
}

impl Sizes {
    /// The sizes under these definitions, or what keeps them from having a value.
    pub fn evaluate(&self, defines: &[Define]) -> Result<Vec<u64>, String> {
        let value = |operand: &str| {
            let defined = defines.iter().find(|define| define.name == operand);
            match defined.map_or(operand, |define| &define.value).parse::<u64>() {
                Ok(value @ 1..) => Ok(value),
                _ => Err(format!(
                    "{operand} is neither a number above 0 nor a --define of such numbers"
                )),
            }
        };
        let apply = |size: u64, factor: &Factor| {
            let value = value(&factor.operand)?;
            Ok(if factor.divides { size.div_ceil(value) } else { size.saturating_mul(value) })
        };
        self.0.iter().map(|factors| factors.iter().try_fold(1, apply)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(text: &str) -> Result<Vec<u64>, String> {
        text.parse::<Sizes>()?.evaluate(&[Define { name: "size_x".into(), value: "16".into() }])
    }

    #[test]
    fn sizes_follow_their_macros() {
        assert_eq!(evaluate("100/size_x * size_x, size_x,3"), Ok(vec![112, 16, 3]));
        assert_eq!(evaluate("16x8"), Ok(vec![16, 8]));
    }

    #[test]
    fn mistakes_are_refused() {
        for text in ["", "1,,2", "1,2,3,4", "2+2", "0", "OTHER", "4/0"] {
            assert!(evaluate(text).is_err(), "{text}");
        }
    }
}
