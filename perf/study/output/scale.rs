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

    /// Over whole powers of ten.
    pub fn logarithmic(values: impl Iterator<Item = f64>, label: fn(f64) -> String) -> Self {
        let powers = values.map(|value| value.max(1.0).log10());
        let (low, high) =
            powers.fold((f64::MAX, 0.0), |(low, high), it| (it.min(low), it.max(high)));
        let low = low.min(high).floor();
        let high = high.ceil().max(low + 1.0);
        let ticks = (low as i32..=high as i32).map(|it| 10f64.powi(it)).map(|it| (it, label(it)));
        Self { low, high, is_logarithmic: true, ticks: ticks.collect() }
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
