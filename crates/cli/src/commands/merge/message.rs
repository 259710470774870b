//! Copies a protobuf message while changing some of its fields.

use clprof_trace::read::{Fields, Malformed, Wire};

/// A message being written.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

/// What became of a field that [`Message::copy`] offered.
#[derive(PartialEq)]
pub enum Edit {
    /// It is to be copied as it is.
    Keep,
    /// Whatever takes its place has been written.
    Done,
}

impl Message {
    pub fn varint(&mut self, field: u32, value: u64) -> Edit {
        self.raw_varint(u64::from(field) << 3);
        self.raw_varint(value);
        Edit::Done
    }

    pub fn fixed64(&mut self, field: u32, value: u64) -> Edit {
        self.raw_varint(u64::from(field) << 3 | 1);
        self.0.extend(value.to_le_bytes());
        Edit::Done
    }

    pub fn bytes(&mut self, field: u32, value: &[u8]) -> Edit {
        self.raw_varint(u64::from(field) << 3 | 2);
        self.raw_varint(value.len() as u64);
        self.0.extend(value);
        Edit::Done
    }

    /// Writes the fields of `from`, offering each to `edit` first.
    pub fn copy(
        &mut self,
        from: &[u8],
        mut edit: impl FnMut(&mut Self, u32, Wire) -> Result<Edit, Malformed>,
    ) -> Result<(), Malformed> {
        let (mut fields, mut rest) = (Fields::new(from), from);
        while let Some(field) = fields.next().transpose()? {
            if edit(self, field.number, field.value)? == Edit::Keep {
                self.0.extend(&rest[..rest.len() - fields.rest().len()]);
            }
            rest = fields.rest();
        }
        Ok(())
    }

    /// As [`Self::copy`], into a field of its own.
    pub fn nested(
        &mut self,
        field: u32,
        from: &[u8],
        edit: impl FnMut(&mut Self, u32, Wire) -> Result<Edit, Malformed>,
    ) -> Result<Edit, Malformed> {
        self.bytes(field, &[]);
        let start = self.0.len();
        self.copy(from, edit)?;
        // Write the length at the end, and turn it round to take the place of the zero.
        let end = self.0.len();
        self.raw_varint((end - start) as u64);
        let digits = self.0.len() - end;
        self.0[start..].rotate_right(digits);
        self.0.remove(start - 1);
        Ok(Edit::Done)
    }

    fn raw_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }
}

/// The first field of this number.
pub fn find(message: &[u8], number: u32) -> Option<Wire<'_>> {
    let mut fields = Fields::new(message).map_while(Result::ok);
    fields.find(|field| field.number == number).map(|field| field.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_message_gets_its_new_length() {
        for length in [0, 125, 126, 20_000] {
            let (mut old, mut new, mut wanted) = <(Message, Message, Message)>::default();
            old.varint(1, 7);
            new.bytes(1, &vec![b'x'; length]);
            wanted.bytes(9, &new.0);
            let mut copy = Message::default();
            copy.nested(9, &old.0, |to, field, _| Ok(to.bytes(field, &vec![b'x'; length])))
                .unwrap();
            assert_eq!(copy.0, wanted.0);
        }
    }
}
