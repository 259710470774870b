//! From a bytecode offset to a line, in each of the three formats of a code object's line table.

/// The format of a line table.
#[derive(Clone, Copy, Debug)]
pub enum LineTable {
    /// Until 3.9: pairs of steps in offset and line, each of which begins a line.
    Starts,
    /// In 3.10: pairs of a length and a step in line.
    Ranges,
    /// From 3.11 on: entries of several forms, which also hold columns.
    Locations,
}

impl LineTable {
    /// The line of the instruction at `offset` bytes; none for one that the compiler added.
    pub fn line(self, table: &[u8], first_line: i32, offset: usize) -> Option<u32> {
        let step = match self {
            Self::Starts => Some(step_by_starts(table, offset)),
            Self::Ranges => step_by_ranges(table, offset),
            Self::Locations => step_by_locations(table, offset),
        };
        u32::try_from(i64::from(first_line) + step?).ok().filter(|&line| line > 0)
    }
}

fn step_by_starts(table: &[u8], offset: usize) -> i64 {
    let (mut start, mut step) = (0, 0);
    for &[length, lines] in table.as_chunks().0 {
        start += usize::from(length);
        if start > offset {
            break;
        }
        step += i64::from(lines as i8);
    }
    step
}

fn step_by_ranges(table: &[u8], offset: usize) -> Option<i64> {
    let (mut end, mut step) = (0, 0);
    for &[length, lines] in table.as_chunks().0 {
        let has_line = lines as i8 != i8::MIN;
        end += usize::from(length);
        step += if has_line { i64::from(lines as i8) } else { 0 };
        if offset < end {
            return has_line.then_some(step);
        }
    }
    None
}

fn step_by_locations(table: &[u8], offset: usize) -> Option<i64> {
    const NO_LINE: u8 = 15;
    let (mut end, mut step) = (0, 0);
    // Only the first byte of an entry has its top bit set. It holds the form and the length.
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        end += 2 * (usize::from(entry[0] & 7) + 1);
        step += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        if offset < end {
            return (form != NO_LINE).then_some(step);
        }
    }
    None
}

/// Six bits a byte, lowest first, while the seventh is set. The lowest bit of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (index, byte) in bytes.iter().take(6).enumerate() {
        number |= i64::from(byte & 63) << (6 * index);
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

#[cfg(test)]
mod tests {
    use super::LineTable::*;
    use proptest::prelude::*;

    #[test]
    fn each_format_gives_the_line_of_an_offset() {
        let lines = |format: super::LineTable, table: &[u8]| {
            [0, 2, 4, 6].map(|offset| format.line(table, 10, offset))
        };
        assert_eq!(lines(Starts, &[0, 1, 4, 3, 2, 0xFE]), [11, 11, 14, 12].map(Some));
        assert_eq!(
            lines(Ranges, &[2, 1, 2, 0x80, 0, 127, 2, 3]),
            [Some(11), None, Some(141), None]
        );
        // One line on, no line, 100 lines on without columns, and two lines back.
        let table = [0xD8, 4, 9, 0xF8, 0xE8, 0x48, 3, 0xF0, 5, 0, 1, 1];
        assert_eq!(lines(Locations, &table), [Some(11), None, Some(111), Some(109)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// A sample may read a table that its thread is just freeing.
        #[test]
        fn no_table_gives_a_line_of_zero_or_a_panic(table: Vec<u8>, first: i32, offset in 0..600_usize) {
            for format in [Starts, Ranges, Locations] {
                prop_assert_ne!(format.line(&table, first, offset), Some(0));
            }
        }
    }
}
