//! The buffers that a shard lends to its connections, so that an idle connection holds none.

use bytes::BytesMut;

use crate::connection::limits::READ_BUFFER_BYTES;

/// However much of a message is already there, a read has room for this much more.
const LEAST_READ_BYTES: usize = READ_BUFFER_BYTES / 2;
/// What the spare output buffers may keep allocated, together.
const SPARE_OUTPUT_BYTES: usize = 8 << 20;
const MAX_RETIRED_INPUTS: usize = 8;

#[derive(Default)]
pub(super) struct Buffers {
    input: BytesMut,
    /// Earlier inputs, oldest first. Each serves again once its messages have gone.
    retired: Vec<BytesMut>,
    outputs: Vec<Vec<u8>>,
    output_bytes: usize,
}

impl Buffers {
    /// A buffer that starts with `unread` and has room for a read. The same memory serves again
    /// and again, warm in the cache, unless messages were left in it.
    #[inline]
    pub fn input(&mut self, unread: &[u8]) -> &mut BytesMut {
        self.input.clear();
        let wanted = READ_BUFFER_BYTES.max(unread.len() + LEAST_READ_BYTES);
        if !self.input.try_reclaim(wanted) {
            self.replace_input(wanted);
        }
        self.input.extend_from_slice(unread);
        &mut self.input
    }

    fn replace_input(&mut self, wanted: usize) {
        let free = self.retired.iter_mut().position(|buffer| buffer.try_reclaim(wanted));
        let next = match free {
            Some(at) => self.retired.remove(at),
            None => BytesMut::with_capacity(wanted),
        };
        if self.retired.len() == MAX_RETIRED_INPUTS {
            self.retired.remove(0);
        }
        self.retired.push(std::mem::replace(&mut self.input, next));
    }

    #[inline]
    pub fn take_output(&mut self) -> Vec<u8> {
        let buffer = self.outputs.pop().unwrap_or_default();
        self.output_bytes -= buffer.capacity();
        buffer
    }

    #[inline]
    pub fn put_output(&mut self, buffer: Vec<u8>) {
        if buffer.capacity() > 0 && self.output_bytes + buffer.capacity() <= SPARE_OUTPUT_BYTES {
            self.output_bytes += buffer.capacity();
            self.outputs.push(buffer);
        }
    }
}
