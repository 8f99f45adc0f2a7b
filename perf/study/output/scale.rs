//! The axes of charts: where a value falls, and which values get a label.

pub struct Scale {
    low: f64,
    high: f64,
    is_logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// From 0, in about five round steps.
    pub fn linear(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let most = values.fold(1.0, f64::max);
        let power = 10f64.powf((most / 5.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|it| it * power);
        let step = steps.find(|step| step * 6.0 >= most).unwrap_or(10.0 * power);
        let count = (most / step).ceil();
        let ticks = (0..=count as u32).map(|at| f64::from(at) * step).map(|it| (it, label(it)));
        Self { low: 0.0, high: count * step, is_logarithmic: false, ticks: ticks.collect() }
    }

    /// Between round values, from 1. A wide range has ticks only at powers of ten.
    pub fn logarithmic(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let (least, most) =
            values.fold((f64::MAX, 1.0), |(low, high), it| (it.min(low), it.max(high)));
        let least = least.clamp(1.0, most);
        let factors: &[f64] = if most / least > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
        let round = |power| factors.iter().map(move |factor| factor * 10f64.powi(power));
        let mut ticks: Vec<_> = (0..=most.log10() as i32 + 1).flat_map(round).collect();
        ticks.truncate(ticks.partition_point(|&it| it <= most) + 1);
        ticks.drain(..ticks.partition_point(|&it| it <= least) - 1);
        let (low, high) = (ticks[0].log10(), ticks[ticks.len() - 1].log10());
        let ticks = ticks.into_iter().map(|it| (it, label(it))).collect();
        Self { low, high, is_logarithmic: true, ticks }
    }

    /// Evenly spaced labels. A label's value is its index.
    pub fn steps(labels: impl IntoIterator<Item = impl ToString>) -> Self {
        let ticks: Vec<_> =
            (0..).map(f64::from).zip(labels.into_iter().map(|it| it.to_string())).collect();
        Self { low: -0.3, high: ticks.len() as f64 - 0.7, is_logarithmic: false, ticks }
    }

    /// The coordinate of `value`, on an axis that is drawn between these two.
    pub fn place(&self, value: f64, (start, end): (f64, f64)) -> f64 {
        let value = if self.is_logarithmic { value.max(1.0).log10() } else { value };
        (start + (end - start) * (value - self.low) / (self.high - self.low)).round()
    }
}

pub fn count(value: f64) -> String {
    in_units(value, ["", "k", "M"])
}

pub fn micros(value: f64) -> String {
    in_units(value, [" µs", " ms", " s"])
}

fn in_units(value: f64, units: [&str; 3]) -> String {
    let thousands = usize::from(value >= 1e3) + usize::from(value >= 1e6);
    format!("{}{}", (value / 1e3f64.powi(thousands as i32)) as f32, units[thousands])
}
