//! A line chart in SVG.

use maud::{Markup, html};

use super::scale::Scale;

const ACROSS: (f64, f64) = (58.0, 500.0);
const UP: (f64, f64) = (220.0, 12.0);
/// As many as the style sheet has.
const COLOURS: usize = 8;

pub struct Line {
    pub name: String,
    /// Lines for the same thing have the same number in every chart.
    pub number: usize,
    pub dots: Vec<Dot>,
}

pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub is_knee: bool,
    /// Shown under the pointer.
    pub hint: String,
}

/// The class that colours a line or a bar. Lines are dashed once the colours repeat.
pub fn colour(number: usize) -> String {
    format!("c{}{}", number % COLOURS, if number < COLOURS { "" } else { " dashed" })
}

pub fn plot(title: &str, x_title: &str, x: &Scale, y: &Scale, lines: &[Line]) -> Markup {
    let place = |dot: &Dot| (x.place(dot.x, ACROSS), y.place(dot.y, UP));
    let path = |line: &Line| -> String {
        line.dots.iter().map(place).map(|(x, y)| format!("{x},{y} ")).collect()
    };
    html! {
        figure {
            figcaption { (title) }
            svg viewBox="0 0 520 262" role="img" aria-label=(title) {
                @for (value, label) in &y.ticks {
                    @let at = y.place(*value, UP);
                    line.grid x1=(ACROSS.0) x2=(ACROSS.1) y1=(at) y2=(at) {}
                    text.end x=(ACROSS.0 - 8.0) y=(at + 4.0) { (label) }
                }
                @for (value, label) in &x.ticks {
                    text.middle x=(x.place(*value, ACROSS)) y=(UP.0 + 18.0) { (label) }
                }
                text.middle x=(ACROSS.0.midpoint(ACROSS.1)) y=(UP.0 + 37.0) { (x_title) }
                @for line in lines {
                    g class=(colour(line.number)) {
                        polyline points=(path(line)) {}
                        @for dot in &line.dots {
                            @let (x, y) = place(dot);
                            @if dot.is_knee { circle.knee cx=(x) cy=(y) r="8" {} }
                            circle cx=(x) cy=(y) r="3.5" { title { (dot.hint) } }
                        }
                    }
                }
            }
            ul.legend {
                @for line in lines { li { i class=(colour(line.number)) {} (line.name) } }
            }
        }
    }
}
