//! Writes a value as RabbitMQ does: `"ack": 9, "ack_details": {"rate": 1.5}`, with samples among
//! the details if the query asks for them.

use std::ops::Range;

use super::{
    Millis, Series,
    history::per_second,
    measures::{LENGTHS, Measure, QUEUE},
};
use crate::http::api::{Call, Error, Result, json::Object, query::Query};

/// Of one value of one object.
const MAX_SAMPLES: u64 = 1000;

pub struct View {
    pub now: Millis,
    lengths: Option<Span>,
    messages: Option<Span>,
    data: Option<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    step: Millis,
    steps: u64,
}

impl View {
    /// For one object.
    pub fn of(call: &Call) -> Result<Self> {
        let span = |prefix| Span::of(&call.query, prefix);
        let (lengths, messages, data) = (span("lengths")?, span("msg_rates")?, span("data_rates")?);
        Ok(Self { now: call.rates.now(), lengths, messages, data })
    }

    /// For a list, which has no samples: one answer could run to gigabytes.
    pub fn brief(call: &Call) -> Self {
        Self { now: call.rates.now(), lengths: None, messages: None, data: None }
    }

    /// This and the next two write the sum of the `series`.
    pub fn lengths(&self, out: &mut Object, series: &[Series<{ QUEUE.len() }>]) {
        LENGTHS.for_each(|index| self.write(out, QUEUE, index, series, self.lengths));
    }

    pub fn counters<const N: usize>(
        &self,
        out: &mut Object,
        measures: &[Measure],
        part: Range<usize>,
        series: &[Series<N>],
    ) {
        part.for_each(|index| self.write(out, measures, index, series, self.messages));
    }

    pub fn bytes<const N: usize>(
        &self,
        out: &mut Object,
        measures: &[Measure],
        series: &[Series<N>],
    ) {
        (0..N).for_each(|index| self.write(out, measures, index, series, self.data));
    }

    fn write<const N: usize>(
        &self,
        out: &mut Object,
        measures: &[Measure],
        index: usize,
        series: &[Series<N>],
        span: Option<Span>,
    ) {
        out.put(measures[index].name, series.iter().map(|it| it.current[index]).sum::<u64>());
        out.object(measures[index].details, |out| {
            let rate = series.iter().fold(0.0, |sum, it| sum + it.rate(index));
            out.put_float("rate", rate);
            if let Some(span) = span {
                let last_round = series.first().map_or(self.now, |it| it.last_round);
                span.write(out, self.now, last_round, |time| {
                    series.iter().map(|it| Some(it.at(time)?[index])).sum()
                });
            }
        });
    }
}

impl Span {
    fn of(query: &Query, prefix: &str) -> Result<Option<Self>> {
        let seconds = |suffix| query.get::<u32>(&format!("{prefix}_{suffix}"));
        let Some((age, step)) = seconds("age")?.zip(seconds("incr")?) else { return Ok(None) };
        let steps = age.checked_div(step).map(u64::from).filter(|&steps| steps <= MAX_SAMPLES);
        let steps = steps.ok_or_else(|| {
            Error::bad_request(format_args!(
                "{prefix}_age and {prefix}_incr ask for more than {MAX_SAMPLES} samples"
            ))
        })?;
        Ok(Some(Self { step: Millis::from(step) * 1000, steps }))
    }

    /// The newest first, and as far back as is known. The steps start at the last reading, since
    /// a time between two readings would show the older one, and make the last step a spike.
    fn write(
        self,
        out: &mut Object,
        now: Millis,
        last_round: Millis,
        value_at: impl Fn(Millis) -> Option<u64>,
    ) {
        let earlier = (0..self.steps).map_while(|count| last_round.checked_sub(count * self.step));
        let times = [now].into_iter().chain(earlier);
        let samples: Vec<_> = times.map_while(|time| Some((time, value_at(time)?))).collect();
        let (Some(&newest), Some(&oldest)) = (samples.first(), samples.last()) else { return };
        let total: f64 = samples.iter().map(|&(_, value)| value as f64).sum();
        out.put("avg", total / samples.len() as f64).put("avg_rate", per_second(oldest, newest));
        out.array("samples", samples, |out, (time, value)| {
            out.put("sample", value).put("timestamp", time);
        });
    }
}
