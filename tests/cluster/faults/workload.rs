//! Clients that connect again whenever something fails, and note all that they see.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures_lite::StreamExt;
use lapin::{
    BasicProperties, Channel, Connection, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use rand::prelude::*;
use tokio::{
    runtime::{self, Runtime},
    time::{sleep, timeout},
};

use super::checker::{Event, Publish, SHARED_QUEUE, Session};
use crate::seeds::{Dice, magnitude};

const QUEUES: usize = 3;
pub const PUBLISHERS: usize = 2 * QUEUES;
/// More progress than a client can make with what is already on its way to it.
pub const STRIDE: u64 = 60;
/// After this long without an answer, a client tries its luck with another node.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(2);
/// Between two bursts of a publisher, which bounds the load.
const PAUSE: Duration = Duration::from_millis(20);

pub struct Workload {
    shared: Arc<Shared>,
    /// Dropping it ends the clients.
    _runtime: Runtime,
}

struct Shared {
    uri: String,
    history: Mutex<Vec<Event>>,
    sessions: AtomicU64,
    /// The successes of each publisher, each steady consumer, and the client that declares.
    progress: [AtomicU64; PUBLISHERS + QUEUES + 1],
    is_draining: AtomicBool,
}

impl Workload {
    pub fn start(uri: String, dice: &mut Dice) -> Self {
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let (runtime, (history, sessions, progress, is_draining)) =
            (runtime.unwrap(), Default::default());
        let shared = Arc::new(Shared { uri, history, sessions, progress, is_draining });
        for publisher in 0..PUBLISHERS {
            runtime.spawn(shared.clone().keep_publishing(publisher, Dice::from_rng(dice)));
        }
        for queue in 0..QUEUES {
            runtime.spawn(shared.clone().keep_consuming(queue, None));
        }
        runtime.spawn(shared.clone().keep_consuming(SHARED_QUEUE, Some(Dice::from_rng(dice))));
        runtime.spawn(shared.clone().keep_declaring());
        Self { shared, _runtime: runtime }
    }

    pub fn progress(&self) -> Vec<u64> {
        self.shared.progress.iter().map(|count| count.load(Relaxed)).collect()
    }

    pub fn history(&self) -> MutexGuard<'_, Vec<Event>> {
        self.shared.history.lock().unwrap()
    }

    /// Leaves only the steady consumers running.
    pub fn drain(&self) {
        self.shared.is_draining.store(true, Relaxed);
    }
}

pub fn queue_names() -> impl Iterator<Item = String> {
    (0..QUEUES).map(queue_name)
}

fn queue_name(queue: usize) -> String {
    format!("queue-{queue}")
}

/// Some are large, so that logs are trimmed and segments fill within a run.
fn body_of(Publish { publisher, serial }: Publish) -> Vec<u8> {
    let repeats = if serial % 16 == 0 { 3000 } else { 1 + serial as usize % 100 };
    format!("{publisher} {serial} ").repeat(repeats).into()
}

fn parse_body(body: &[u8]) -> Option<Publish> {
    let mut words = str::from_utf8(body).ok()?.split(' ');
    let (publisher, serial) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    Some(Publish { publisher, serial }).filter(|&publish| body_of(publish) == body)
}

async fn answer<T>(call: impl Future<Output = lapin::Result<T>>) -> Result<T> {
    Ok(timeout(CLIENT_TIMEOUT, call).await??)
}

async fn declare_quorum_queue(channel: &Channel, name: &str) -> Result<()> {
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    // No message is to be dropped for coming back too often.
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongInt(i32::MAX));
    let options = QueueDeclareOptions { durable: true, ..Default::default() };
    answer(channel.queue_declare(name.into(), options, arguments)).await.map(drop)
}

impl Shared {
    fn note(&self, event: Event) {
        self.history.lock().unwrap().push(event);
    }

    fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    async fn connect(&self) -> Result<(Connection, Channel, Session)> {
        sleep(5 * PAUSE).await;
        let connection = answer(Connection::connect(&self.uri, Default::default())).await?;
        let channel = answer(connection.create_channel()).await?;
        Ok((connection, channel, self.sessions.fetch_add(1, Relaxed)))
    }

    async fn keep_publishing(self: Arc<Self>, publisher: usize, mut dice: Dice) {
        let mut next = Publish { publisher, serial: 0 };
        while !self.is_draining() {
            let _ = self.publish(&mut next, &mut dice).await;
        }
    }

    /// What is nacked or unanswered is as good as published again by the publishes that follow.
    async fn publish(&self, next: &mut Publish, dice: &mut Dice) -> Result<()> {
        let ((_connection, channel, session), queue) =
            (self.connect().await?, next.publisher % QUEUES);
        // Once only, since declaring it again would hide its loss.
        if next.serial == 0 {
            declare_quorum_queue(&channel, &queue_name(queue)).await?;
        }
        answer(channel.confirm_select(Default::default())).await?;
        let mut unconfirmed = VecDeque::new();
        while !self.is_draining() {
            for _ in 0..magnitude(dice, 24) {
                let (publish, body) = (*next, body_of(*next));
                next.serial += 1;
                self.note(Event::Sent { publish, queue, session });
                let (key, persistent) =
                    (queue_name(queue), BasicProperties::default().with_delivery_mode(2));
                let sent = channel.basic_publish(
                    "".into(),
                    key.into(),
                    Default::default(),
                    &body,
                    persistent,
                );
                unconfirmed.push_back((publish, answer(sent).await?));
            }
            while let Some((publish, confirm)) = unconfirmed.pop_front() {
                if answer(confirm).await?.is_ack() {
                    self.note(Event::Confirmed(publish));
                    self.progress[publish.publisher].fetch_add(1, Relaxed);
                } else {
                    ensure!(dice.random_ratio(3, 4), "this node is no use");
                }
            }
            sleep(PAUSE).await;
        }
        Ok(())
    }

    /// With `whims` it is fickle: it leaves some messages unacknowledged, and soon hangs up.
    async fn keep_consuming(self: Arc<Self>, queue: usize, mut whims: Option<Dice>) {
        while whims.is_none() || !self.is_draining() {
            let _ = self.consume(queue, whims.as_mut()).await;
        }
    }

    async fn consume(&self, queue: usize, whims: Option<&mut Dice>) -> Result<()> {
        let (connection, channel, session) = self.connect().await?;
        let outcome = self.take_deliveries(&channel, (queue, session), whims).await;
        // A consumer that starts after its call has timed out would keep a dropped connection open.
        tokio::spawn(async move { connection.close(200, "".into()).await });
        outcome
    }

    async fn take_deliveries(
        &self,
        channel: &Channel,
        (queue, session): (usize, Session),
        mut whims: Option<&mut Dice>,
    ) -> Result<()> {
        answer(channel.basic_qos(50, Default::default())).await?;
        let (name, options, arguments) =
            (queue_name(queue), Default::default(), Default::default());
        let mut deliveries =
            answer(channel.basic_consume(name.into(), "".into(), options, arguments)).await?;
        loop {
            let patience = if whims.is_some() { CLIENT_TIMEOUT / 4 } else { Duration::MAX };
            let delivery = timeout(patience, deliveries.try_next()).await??.context("cancelled")?;
            let (publish, redelivered) = (parse_body(&delivery.data), delivery.redelivered);
            self.note(Event::Delivered { publish, queue, session, redelivered });
            if whims.as_mut().is_none_or(|dice| dice.random_ratio(19, 20)) {
                publish.into_iter().for_each(|publish| self.note(Event::Acked(publish)));
                answer(delivery.ack(Default::default())).await?;
            }
            if whims.is_none() {
                self.progress[PUBLISHERS + queue].fetch_add(1, Relaxed);
            }
        }
    }

    async fn keep_declaring(self: Arc<Self>) {
        while !self.is_draining() {
            let _ = self.declare().await;
        }
    }

    async fn declare(&self) -> Result<()> {
        let (_connection, channel, session) = self.connect().await?;
        let name = format!("object-{session}");
        let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let kind = ExchangeKind::Direct;
        answer(channel.exchange_declare((&*name).into(), kind, options, Default::default()))
            .await?;
        self.note(Event::Declared(name.clone()));
        let (queue, options, arguments) = (queue_name(0), Default::default(), Default::default());
        answer(channel.queue_bind(queue.into(), (&*name).into(), "key".into(), options, arguments))
            .await?;
        if session % 8 == 0 {
            let name = format!("idle-{session}");
            declare_quorum_queue(&channel, &name).await?;
            self.note(Event::Declared(name));
        }
        self.progress[PUBLISHERS + QUEUES].fetch_add(STRIDE / 2, Relaxed);
        Ok(())
    }
}
