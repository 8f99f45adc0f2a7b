//! Inputs as the files of a data folder, in the format of `docs/storage.md` and with right
//! checksums, so that the fuzzer gets behind those.
//!
//! A piece is a record's payload after one byte, which picks a file of the folder. With its top bit
//! set, the piece is written as it is. The files that no piece picks stay.

use bytes::Buf;
use leveret::store::Disk;

use super::{joined, pieces};
use crate::in_process::disk::MemoryDisk;

const RAW: u8 = 128;
const HEADER_LEN: usize = 24;

/// A copy of the folder, with the files of the `input`.
pub fn overlaid(folder: &MemoryDisk, input: &[u8]) -> MemoryDisk {
    let (disk, names) = (folder.after_kill(), folder.list().unwrap());
    let mut files = vec![None; names.len()];
    for (&tag, payload) in pieces(input).filter_map(<[u8]>::split_first) {
        let at = usize::from(tag & !RAW) % names.len();
        let file: &mut Vec<u8> = files[at].get_or_insert_default();
        if tag & RAW == 0 { put_record(&names[at], payload, file) } else { file.extend(payload) }
    }
    for (name, bytes) in names.iter().zip(files).filter_map(|(name, it)| Some((name, it?))) {
        disk.create(name).unwrap().write_at(&bytes, 0).unwrap();
    }
    disk
}

/// A copy without the padding and the deleted files, which would be copied for every input.
pub fn compacted(folder: &MemoryDisk) -> MemoryDisk {
    let disk = MemoryDisk::new(1);
    for name in folder.list().unwrap().iter().filter(|&name| name != "format") {
        let mut bytes = Vec::new();
        payloads(folder, name).iter().for_each(|payload| put_record(name, payload, &mut bytes));
        disk.create(name).unwrap().write_at(&bytes, 0).unwrap();
    }
    disk
}

/// For each file, the input that leaves it as it is.
pub fn seeds(folder: &MemoryDisk) -> Vec<Vec<u8>> {
    let names = folder.list().unwrap();
    names.iter().map(|name| input_for(folder, name, payloads(folder, name))).collect()
}

pub fn input_for(folder: &MemoryDisk, name: &str, payloads: Vec<Vec<u8>>) -> Vec<u8> {
    let tag = folder.list().unwrap().iter().position(|it| it == name).unwrap() as u8;
    joined(payloads.iter().map(|payload| [&[tag], &payload[..]].concat()))
}

pub fn payloads(folder: &MemoryDisk, name: &str) -> Vec<Vec<u8>> {
    let file = folder.open(name).unwrap();
    let mut bytes = vec![0; file.size().unwrap() as usize];
    file.read_at(&mut bytes, 0).unwrap();
    let mut rest = &bytes[..];
    let next = || {
        let len = rest.strip_prefix(&id_of(name))?.get(4..)?.get_u32_le() as usize;
        Some(rest.split_off(..HEADER_LEN + len)?[HEADER_LEN..].to_vec())
    };
    std::iter::from_fn(next).collect()
}

fn id_of(name: &str) -> [u8; 8] {
    let id = name.strip_suffix(".log").map(|digits| u64::from_str_radix(digits, 16).unwrap());
    id.map_or(*b"leveret\0", u64::to_le_bytes)
}

fn put_record(name: &str, payload: &[u8], file: &mut Vec<u8>) {
    let (id, offset) = (id_of(name), (file.len() as u64).to_le_bytes());
    let checked = [&(payload.len() as u32).to_le_bytes()[..], &offset, payload].concat();
    let sum = crc32fast::hash(&[&id[..], &offset, &checked].concat());
    file.extend([&id[..], &sum.to_le_bytes(), &checked].concat());
}
