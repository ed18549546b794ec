//! Draws profiles: the roofline as SVG and PNG, and the whole report as one page.

#![forbid(unsafe_code)]

pub mod html;
mod roofline;
mod scene;

pub use roofline::RooflinePlot;
pub use scene::DrawError;
