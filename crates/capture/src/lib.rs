//! A capture: one kernel launch with all that it takes to run it again.
//!
//! The file is an uncompressed zip of a JSON [`Manifest`], the program's files, and each piece of
//! memory as `.npy`. `docs/capture-format.md` describes it for other readers. The layer writes it
//! with [`Capture::save`], and `clprof` reads it with [`Capture::parse`].

#![forbid(unsafe_code)]

mod element;
mod entries;
pub mod includes;
mod manifest;
mod npy;
mod read;
#[cfg(test)]
mod tests;
mod validate;
mod write;

pub use element::Element;
pub use manifest::*;
pub use read::Error;

/// The extension of a capture's file name.
pub const EXTENSION: &str = "clcap";

/// The newest version of the format, which is the one that is written.
pub const VERSION: u64 = 1;

/// How to capture the source where a library has loaded a binary from its cache.
pub const GET_SOURCE: &str = "To get the source, capture again with the library's cache off: \
    PYOPENCL_NO_CACHE=1 for PyOpenCL, OPENCV_OPENCL_CACHE_ENABLE=0 for OpenCV, CACHELEVEL=0 for \
    tinygrad.";

/// A capture in memory. It borrows its bytes, which can be gigabytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Capture<'a> {
    /// What the launch was.
    pub manifest: Manifest,
    /// The source, IL or binary of each of the manifest's programs. That of a link is empty.
    pub programs: Vec<&'a [u8]>,
    /// The text of each of the manifest's headers.
    pub headers: Vec<&'a [u8]>,
    /// The contents of each of the manifest's memories.
    pub memories: Vec<Contents<'a>>,
}

/// What one piece of memory held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contents<'a> {
    /// As the kernel began.
    pub before: &'a [u8],
    /// As the kernel ended.
    pub after: &'a [u8],
}
