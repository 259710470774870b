//! The pictures of the HTML report, as inline SVG.

pub mod activity;
pub mod counters;
pub mod durations;
pub mod flame;
pub mod launches;
pub mod memory;
pub mod roofline;
pub mod svg;
pub mod telemetry;
pub mod time_split;

use crate::markup::Text;
use maud::{Markup, html};
use svg::Svg;

/// The width of a picture that fills the page.
pub const WIDTH: f64 = 1060.0;

/// What one colour of a picture means.
pub struct KeyEntry {
    /// The class that the style sheet gives the colour.
    pub class: &'static str,
    pub meaning: String,
}

impl KeyEntry {
    pub fn new(class: &'static str, meaning: &str) -> Self {
        Self { class, meaning: meaning.to_owned() }
    }
}

/// A picture with its title and its key.
pub fn figure(title: &str, key: &[KeyEntry], svg: Svg) -> Markup {
    html! {
        figure {
            figcaption { (Text(title)) }
            (svg.finish())
            @if !key.is_empty() {
                div.key { @for entry in key { span { i class=(entry.class) {} (Text(&entry.meaning)) } } }
            }
        }
    }
}
