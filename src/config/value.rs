//! The types that a setting's value can have. An error says what was expected and never what was
//! found, which may be a secret.

use std::{
    fmt::Display,
    net::{IpAddr, SocketAddr},
    ops::RangeInclusive,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::Address;

/// The most CPUs that an affinity mask holds.
const MAX_CPUS: usize = 1024;

/// Bytes, with RabbitMQ's units: `G` is `GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    let binary = if text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']) { "i" } else { "" };
    let size: Option<ByteSize> = format!("{text}{binary}").parse().ok();
    Ok(size.context("expected a size, such as 1048576, 512MiB or 2GB")?.as_u64())
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a>(pub &'a str);

impl Value<'_> {
    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = choices.iter().find(|(name, _)| *name == self.0);
        chosen.map(|&(_, choice)| choice).with_context(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            format!("expected {}", names.join(" or "))
        })
    }

    pub fn flag(self) -> Result<bool> {
        self.one_of(&[("true", true), ("false", false)])
    }

    /// For a key whose only value is `none`.
    pub fn none(self) -> Result<bool> {
        self.one_of(&[("none", true)])
    }

    /// A name that AMQP can carry.
    pub fn name(self) -> Result<String> {
        ensure!((1..=255).contains(&self.0.len()), "expected 1 to 255 bytes");
        Ok(self.0.into())
    }

    pub fn number<T: FromStr + PartialOrd + Display>(self, range: RangeInclusive<T>) -> Result<T> {
        (self.0.parse().ok().filter(|number| range.contains(number)))
            .with_context(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }

    pub fn millis(self) -> Result<Duration> {
        Ok(Duration::from_millis(self.number(1..=u32::MAX)?.into()))
    }

    pub fn size(self) -> Result<u64> {
        parse_size(self.0)
    }

    pub fn size_within(self, range: RangeInclusive<usize>) -> Result<usize> {
        (usize::try_from(self.size()?).ok().filter(|size| range.contains(size)))
            .with_context(|| format!("expected {} to {} bytes", range.start(), range.end()))
    }

    pub fn port(self) -> Result<u16> {
        self.number(0..=u16::MAX)
    }

    pub fn ip(self) -> Result<IpAddr> {
        self.0.parse().ok().context("expected an IP address")
    }

    /// A port, with or without an address. RabbitMQ writes IPv6 with no brackets, as in `::1:5672`.
    pub fn address(self) -> Result<Address> {
        let parse = || match (self.0.parse::<SocketAddr>(), self.0.rsplit_once(':')) {
            (Ok(address), _) => Some(address.into()),
            (_, Some((ip, port))) => {
                Some(SocketAddr::new(ip.parse().ok()?, port.parse().ok()?).into())
            }
            (_, None) => Some(Address { ip: None, port: self.0.parse().ok()? }),
        };
        parse().context("expected a port, or an IP address and a port")
    }

    /// A list as `taskset` takes it, such as `0-3,8`.
    pub fn cpus(self) -> Result<Vec<usize>> {
        let mut cpus = Vec::new();
        for range in self.0.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let first = Value(first.trim()).number(0..=MAX_CPUS - 1)?;
            cpus.extend(first..=Value(last.trim()).number(first..=MAX_CPUS - 1)?);
        }
        cpus.sort_unstable();
        cpus.dedup();
        Ok(cpus)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_rabbitmqs() {
        let sizes = ["7", "2k", "2kB", "1M", "1MB", "1.5GiB"].map(|it| Value(it).size().unwrap());
        assert_eq!(sizes, [7, 2048, 2000, 1 << 20, 1_000_000, 3 << 29]);
    }

    #[test]
    fn ipv6_needs_no_brackets() {
        for (bare, bracketed) in [(":::5672", "[::]:5672"), ("::1:5672", "[::1]:5672")] {
            assert_eq!(Value(bare).address().unwrap(), Value(bracketed).address().unwrap());
        }
    }

    #[test]
    fn cpu_lists_have_ranges() {
        assert_eq!(Value("8, 0-2,1").cpus().unwrap(), [0, 1, 2, 8]);
        assert!(Value("3-1").cpus().is_err());
    }
}
