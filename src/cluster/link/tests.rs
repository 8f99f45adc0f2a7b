use std::{future::ready, thread, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
};

use super::{
    Directory, Failure, Incoming, LinkDown, Mesh, Refusal, Service,
    frame::Kind,
    hello::Hello,
    testing::{Wiring, mesh_with, soon, until},
};

struct Heard(UnboundedReceiver<Incoming>);

impl Heard {
    fn by(mesh: &Mesh) -> Self {
        let (sender, heard) = unbounded_channel();
        mesh.listen(Service::Queues, move |_, incoming| drop(sender.send(incoming)));
        Self(heard)
    }

    async fn next(&mut self) -> Incoming {
        soon(self.0.recv()).await.unwrap()
    }
}

async fn pair(wiring: &Wiring) -> (Mesh, Mesh) {
    let (one, two) = (wiring.mesh(1), wiring.mesh(2));
    wiring.introduce(&one, 1, &[1, 2]).await;
    wiring.introduce(&two, 1, &[1, 2]).await;
    until(|| one.is_up(2) && two.is_up(1)).await;
    (one, two)
}

fn echo(mesh: &Mesh) {
    mesh.serve(Service::Reports, |_, body| ready(body).boxed());
    mesh.serve_inquiries(|question| ready(question).boxed());
}

#[tokio::test]
async fn messages_of_all_sizes_arrive_whole_and_in_order_on_one_link() {
    let wiring = Wiring::default();
    let (one, two) = pair(&wiring).await;
    let mut heard = Heard::by(&two);
    let sizes = (0..2000).chain([3 << 20, 0, 70_000]);
    let bodies: Vec<Bytes> = sizes.map(|size| vec![size as u8; size].into()).collect();
    bodies.iter().for_each(|body| one.send(2, Service::Queues, body.clone()));
    one.flush().await;
    one.close();
    assert_eq!(heard.next().await, Incoming::Up);
    for body in bodies {
        assert!(heard.next().await == Incoming::Message(body));
    }
}

#[tokio::test]
async fn a_call_is_answered_or_fails() {
    let wiring = Wiring::default();
    let (one, two) = pair(&wiring).await;
    echo(&two);
    assert_eq!(one.call(2, Service::Reports, "hi".into()).await, Ok("hi".into()));
    assert_eq!(one.call(2, Service::Metadata, "unserved".into()).await, Err(LinkDown));
    assert_eq!(one.call(3, Service::Reports, "to nobody".into()).await, Err(LinkDown));

    let closing = two.clone();
    two.serve(Service::Reports, move |_, _| {
        closing.close();
        std::future::pending().boxed()
    });
    assert_eq!(soon(one.call(2, Service::Reports, "cut off".into())).await, Err(LinkDown));
}

#[tokio::test]
async fn silence_ends_a_link_at_both_ends_and_the_next_carries_nothing_of_it() {
    let wiring = Wiring::default();
    let (one, two) = pair(&wiring).await;
    let (mut heard, old) = ([Heard::by(&one), Heard::by(&two)], one.link(2).unwrap());
    wiring.cut(1, 2);
    one.send(2, Service::Queues, "lost".into());
    for heard in &mut heard {
        assert_eq!([heard.next().await, heard.next().await], [Incoming::Up, Incoming::Down]);
    }
    wiring.mend();
    for heard in &mut heard {
        assert_eq!(heard.next().await, Incoming::Up);
    }
    old.send(Service::Queues, &["stale".into()]);
    one.send(2, Service::Queues, "new".into());
    assert_eq!(heard[1].next().await, Incoming::Message("new".into()));
}

#[tokio::test]
async fn a_pause_of_both_ends_is_not_silence() {
    let wiring = Wiring::default();
    let (one, two) = pair(&wiring).await;
    echo(&two);
    let link = one.link(2).unwrap();
    thread::sleep(Duration::from_millis(2500));
    assert_eq!(link.call(Service::Reports, "hi".into()).await, Ok("hi".into()));
}

#[tokio::test]
async fn a_restarted_peer_replaces_its_old_link() {
    let wiring = Wiring::default();
    let (one, _two) = pair(&wiring).await;
    let (mut heard, again) = (Heard::by(&one), wiring.mesh(2));
    wiring.introduce(&again, 1, &[1, 2]).await;
    let events = [heard.next().await, heard.next().await, heard.next().await];
    assert_eq!(events, [Incoming::Up, Incoming::Down, Incoming::Up]);
}

#[tokio::test]
async fn a_lagging_member_links_with_a_new_one_and_a_removed_one_learns_of_it() {
    let wiring = Wiring::default();
    let ((one, two), three) = (pair(&wiring).await, wiring.mesh(3));
    wiring.introduce(&three, 2, &[1, 2, 3]).await;
    until(|| one.is_up(3) && three.is_up(1)).await;

    wiring.introduce(&one, 3, &[1, 3]).await;
    soon(two.forgotten()).await;
    until(|| !one.is_up(2) && !three.is_up(2)).await;
    assert!(one.is_up(3));
}

#[test]
fn a_node_of_another_cluster_is_refused_whatever_its_id() {
    let directory = Directory { cluster: 7, edition: 5, addresses: [(1, String::new())].into() };
    let hello = Hello { cluster: 8, node: 1, run: 0, edition: 9, address: String::new() };
    assert_eq!(directory.admit(&hello), Err(Refusal::OtherCluster));
    assert_eq!(directory.admit(&Hello { cluster: 7, ..hello }), Ok(()));
}

#[tokio::test]
async fn only_the_secret_gets_an_answer() {
    let (member, address) = mesh_with(1, "secret");
    echo(&member);
    let mut probe = TcpStream::connect(&address).await.unwrap();
    probe.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    drop(soon(probe.read_to_end(&mut Vec::new())).await);

    let wrong = mesh_with(2, "secret ").0.inquire(&address, "hi".into()).await;
    assert!(matches!(wrong, Err(Failure::WrongSecret)), "{wrong:?}");
    assert_eq!(mesh_with(3, "secret").0.inquire(&address, "hi".into()).await.unwrap(), "hi");
}

#[tokio::test]
async fn a_peer_that_takes_nothing_in_loses_its_link_before_memory_runs_out() {
    let wiring = Wiring::default();
    let (one, _two) = pair(&wiring).await;
    let (link, body) = (one.link(2).unwrap(), Bytes::from(vec![0; 1 << 20]));
    (0..1000).for_each(|_| link.send(Service::Queues, std::slice::from_ref(&body)));
    assert!(!link.is_closed() && link.room().now_or_never().is_none());
    (0..100).for_each(|_| link.send(Service::Queues, std::slice::from_ref(&body)));
    assert!(link.is_closed());
}

#[test]
fn a_frame_beyond_the_limit_or_of_no_known_kind_is_an_error() {
    assert_eq!(Kind::parse(&[0, 0, 0, 9, 3, 0, 0, 0, 0, 4]).unwrap(), (Kind::Reply(4), 9));
    for header in [[255, 0, 0, 0, 0, 0], [0, 0, 0, 0, 9, 0], [0, 0, 0, 0, 1, 99]] {
        assert!(Kind::parse(&[&header[..], &[0; 4]].concat().try_into().unwrap()).is_err());
    }
}
