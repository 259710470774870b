//! The 64-bit keys that stand for locations and stacks.
//!
//! Only keys are compared, never what they were made from, so the hash must mix far better than one
//! for a hash map. Among 100,000 keys, the chance that any two collide is below one in a billion.

/// Mixes `word` into `state` by a folded multiplication.
#[inline(always)]
pub fn mix(state: u64, word: u64) -> u64 {
    const ODD_CONSTANT: u128 = 0x9E37_79B9_7F4A_7C15;
    let product = u128::from(state ^ word ^ 0x243F_6A88_85A3_08D3) * ODD_CONSTANT;
    (product >> 64) as u64 ^ product as u64
}

/// The key of a list of words.
#[inline(always)]
pub fn key_of(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, mix)
}
