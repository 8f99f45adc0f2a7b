//! The content header frame and the properties of class `basic`.

use super::{
    FrameKind, MethodId, ReplyCode, Result, Table,
    codec::{Reader, Writer},
    frame,
};

/// Declares the properties in wire order: the first has the highest flag bit.
macro_rules! properties {
    ($($name:ident: $type:ty,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Properties<'a> {
            $(pub $name: Option<$type>,)*
        }

        impl<'a> Properties<'a> {
            #[inline(always)]
            fn read(reader: &mut Reader<'a>) -> Result<Self> {
                let mut flags: u16 = reader.read()?;
                let mut next_is_present = || {
                    let present = flags & 0x8000 != 0;
                    flags <<= 1;
                    present
                };
                let properties = Self {
                    $($name: if next_is_present() { Some(reader.read()?) } else { None },)*
                };
                if flags != 0 {
                    return Err(ReplyCode::SyntaxError.because("unknown property flags"));
                }
                Ok(properties)
            }

            fn write(&self, writer: &mut Writer<'_>) {
                let present = [$(self.$name.is_some()),*].into_iter().zip((0..16).rev());
                writer.write(&present.map(|(set, bit)| u16::from(set) << bit).sum::<u16>());
                $(if let Some(value) = &self.$name {
                    writer.write(value);
                })*
            }
        }
    };
}

properties! {
    content_type: &'a [u8],
    content_encoding: &'a [u8],
    headers: Table<'a>,
    delivery_mode: u8,
    priority: u8,
    correlation_id: &'a [u8],
    reply_to: &'a [u8],
    expiration: &'a [u8],
    message_id: &'a [u8],
    timestamp: u64,
    kind: &'a [u8],
    user_id: &'a [u8],
    app_id: &'a [u8],
    cluster_id: &'a [u8],
}

impl Properties<'_> {
    #[inline(always)]
    pub fn is_persistent(&self) -> bool {
        self.delivery_mode == Some(2)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContentHeader<'a> {
    pub body_size: u64,
    pub properties: Properties<'a>,
}

impl<'a> ContentHeader<'a> {
    const CLASS: u16 = MethodId::BASIC_PUBLISH.class;

    #[inline(always)]
    pub fn decode(payload: &'a [u8]) -> Result<Self> {
        let mut reader = Reader::new(payload);
        let (class, _weight): (u16, u16) = (reader.read()?, reader.read()?);
        if class != Self::CLASS {
            return Err(ReplyCode::UnexpectedFrame.because(format_args!(
                "expected content header for class 60, got one for class {class} instead"
            )));
        }
        let header = Self { body_size: reader.read()?, properties: Properties::read(&mut reader)? };
        reader.finish().map(|()| header)
    }

    /// The body size alone, if the payload is of this class and long enough to have one.
    #[inline]
    pub fn peek_body_size(payload: &[u8]) -> Option<u64> {
        payload
            .strip_prefix(&Self::CLASS.to_be_bytes())?
            .get(2..)?
            .first_chunk()
            .copied()
            .map(u64::from_be_bytes)
    }

    /// Appends the header as a frame.
    pub fn encode(&self, channel: u16, out: &mut Vec<u8>) {
        frame::wrap(FrameKind::Header, channel, out, |out| {
            let mut writer = Writer::new(out);
            writer.write(&Self::CLASS).write(&0u16).write(&self.body_size);
            self.properties.write(&mut writer);
        });
    }
}
