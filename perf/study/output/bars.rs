//! A series' throughput as bars in SVG, with a whisker from the slowest round to the fastest.

use maud::{Markup, html};

use super::{plot::colour, scale::Scale, summary::limit_mark};
use crate::{
    study::results::{Point, Series},
    table::figure,
};

const ACROSS: (f64, f64) = (130.0, 450.0);
const ROW: f64 = 22.0;

/// `describe` gives a bar's label and the number of its colour.
pub fn bars(
    series: &Series,
    scale: &Scale,
    describe: impl Fn(&Point) -> (String, usize),
) -> Markup {
    let bottom = ROW * series.points.len() as f64;
    let place = |value| scale.place(value, ACROSS);
    html! {
        figure {
            figcaption { (series.name) }
            svg viewBox={ "0 0 520 " (bottom + ROW) } role="img" aria-label=(series.name) {
                @for (value, label) in &scale.ticks {
                    line.grid x1=(place(*value)) x2=(place(*value)) y1="0" y2=(bottom) {}
                    text.middle x=(place(*value)) y=(bottom + 16.0) { (label) }
                }
                @for (row, it) in series.points.iter().enumerate() {
                    @let (label, number) = describe(it);
                    @let middle = ROW * (row as f64 + 0.5);
                    @let (slowest, fastest) =
                        (place(it.slowest_per_second), place(it.fastest_per_second));
                    text.end x=(ACROSS.0 - 8.0) y=(middle + 4.0) { (label) }
                    rect class=(colour(number)) x=(ACROSS.0) y=(middle - 8.0)
                        width=(place(it.messages_per_second) - ACROSS.0) height="16" {}
                    line.whisker x1=(slowest) x2=(fastest) y1=(middle) y2=(middle) {}
                    text.value x=(fastest + 6.0) y=(middle + 4.0) {
                        (figure(it.messages_per_second)) (limit_mark(it))
                        @if it.knee { " knee" }
                    }
                }
            }
        }
    }
}
