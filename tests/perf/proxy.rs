//! Stands between `leveret-perf` and a broker, and spoils one delivery on each connection.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use leveret::wire::{Frame, Message, MethodId, Scan};

const VICTIM: usize = 5;

#[derive(Clone, Copy)]
pub enum Fault {
    Lose,
    Repeat,
    Delay,
}

/// Returns the proxy's address. It serves until the test binary ends.
pub fn spawn(broker: &str, fault: Fault) -> String {
    let (listener, broker) = (TcpListener::bind("127.0.0.1:0").unwrap(), broker.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            let server = TcpStream::connect(&broker).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            thread::spawn(move || spoil(server, client, fault));
        }
    });
    address
}

fn spoil(mut from: TcpStream, mut to: TcpStream, fault: Fault) -> io::Result<()> {
    let (mut input, mut chunk, mut held, mut seen) = (Vec::new(), [0; 4096], Vec::new(), 0);
    loop {
        match Message::scan(&input, MethodId::BASIC_DELIVER, usize::MAX) {
            Scan::Whole(message) => {
                let frames: Vec<_> = input.drain(..message.size()).collect();
                seen += 1;
                match (seen == VICTIM).then_some(fault) {
                    None => to.write_all(&[frames, std::mem::take(&mut held)].concat())?,
                    Some(Fault::Lose) => {}
                    Some(Fault::Repeat) => to.write_all(&frames.repeat(2))?,
                    Some(Fault::Delay) => held = frames,
                }
                continue;
            }
            Scan::Other => {
                if let Some(frame) = Frame::parse(&input, usize::MAX).unwrap() {
                    to.write_all(input.drain(..frame.size()).as_slice())?;
                    continue;
                }
            }
            Scan::Partial => {}
        }
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            len => input.extend_from_slice(&chunk[..len]),
        }
    }
}
