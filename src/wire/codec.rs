//! The primitive field types that methods, properties and tables are made of.

use super::{Error, ReplyCode, Result};

/// A string with a 32-bit length. A plain `&[u8]` field is a short string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LongStr<'a>(pub &'a [u8]);

pub(super) trait Field<'a>: Sized {
    fn read(reader: &mut Reader<'a>) -> Result<Self>;
    fn write(&self, writer: &mut Writer<'_>);
}

pub(super) struct Reader<'a> {
    rest: &'a [u8],
    /// Consecutive bit fields share an octet: its value, and the mask of the next bit or 0.
    bits: (u8, u8),
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, bits: (0, 0) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn read<T: Field<'a>>(&mut self) -> Result<T> {
        T::read(self)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or_else(truncated)?;
        *self = Self::new(rest);
        Ok(taken)
    }

    #[inline]
    pub fn finish(self) -> Result<()> {
        if self.rest.is_empty() {
            return Ok(());
        }
        Err(ReplyCode::FrameError.because("unexpected bytes after the last field"))
    }
}

#[cold]
fn truncated() -> Error {
    ReplyCode::FrameError.because("a field runs past the end of its frame")
}

pub(super) struct Writer<'a> {
    out: &'a mut Vec<u8>,
    /// The mask of the next bit in the last octet written, or 0.
    next_bit: u8,
}

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, next_bit: 0 }
    }

    #[inline]
    pub fn write<'f>(&mut self, field: &impl Field<'f>) -> &mut Self {
        field.write(self);
        self
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.next_bit = 0;
        self.out.extend_from_slice(bytes);
        self
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<'a> Field<'a> for $number {
            #[inline]
            fn read(reader: &mut Reader<'a>) -> Result<Self> {
                let bytes = reader.take(size_of::<Self>())?;
                Ok(Self::from_be_bytes(bytes.try_into().expect("took the number's size")))
            }

            #[inline]
            fn write(&self, writer: &mut Writer<'_>) {
                writer.put(&self.to_be_bytes());
            }
        }
    )*};
}

numbers!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);

impl<'a> Field<'a> for bool {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        if reader.bits.1 == 0 {
            reader.bits = (reader.read()?, 1);
        }
        let (octet, mask) = reader.bits;
        reader.bits.1 <<= 1;
        Ok(octet & mask != 0)
    }

    #[inline]
    fn write(&self, writer: &mut Writer<'_>) {
        if writer.next_bit == 0 {
            writer.put(&[0]).next_bit = 1;
        }
        if *self && let Some(octet) = writer.out.last_mut() {
            *octet |= writer.next_bit;
        }
        writer.next_bit <<= 1;
    }
}

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let len: u8 = reader.read()?;
        reader.take(len.into())
    }

    #[inline]
    fn write(&self, writer: &mut Writer<'_>) {
        let len = u8::try_from(self.len()).expect("a short string has at most 255 bytes");
        writer.write(&len).put(self);
    }
}

impl<'a> Field<'a> for LongStr<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let len: u32 = reader.read()?;
        reader.take(len as usize).map(Self)
    }

    #[inline]
    fn write(&self, writer: &mut Writer<'_>) {
        writer.write(&(self.0.len() as u32)).put(self.0);
    }
}
