"""A Dramatiq application and its callers: dramatiq_app.py ROLE [ARGUMENT...]."""

import logging
import os
import signal
import sys
import threading
import time

import dramatiq
from dramatiq.brokers.rabbitmq import RabbitmqBroker
from dramatiq.middleware import CurrentMessage

QUEUE = os.environ["QUEUE"]


class QuorumBroker(RabbitmqBroker):
    """Dramatiq has no setting for the queue type."""

    def _build_queue_arguments(self, queue_name):
        return super()._build_queue_arguments(queue_name) | {"x-queue-type": "quorum"}


settings = {"url": os.environ["AMQP_URL"], "confirm_delivery": True}
if os.environ["QUEUE_TYPE"] == "quorum":
    broker = QuorumBroker(**settings)
else:
    broker = RabbitmqBroker(**settings, max_priority=9)
broker.add_middleware(CurrentMessage())
dramatiq.set_broker(broker)

# Keeps a task's output from coming ahead of the worker's `ready`.
started = threading.Event()


def say(line):
    print(line, flush=True)


def report(line):
    started.wait()
    say(line)


@dramatiq.actor(queue_name=QUEUE)
def echo(line):
    report(line)


@dramatiq.actor(queue_name=QUEUE, max_retries=2, min_backoff=50, max_backoff=200)
def flaky(failures):
    if CurrentMessage.get_current_message().options.get("retries", 0) < failures:
        report("failed")
        raise OSError("as planned")
    report("succeeded")


@dramatiq.actor(queue_name=QUEUE)
def wake(delay_ms):
    sent_ms = CurrentMessage.get_current_message().message_timestamp
    early = time.time() * 1000 < sent_ms + delay_ms
    report(f"{delay_ms} ms was {'early' if early else 'not early'}")


def work():
    # What the `dramatiq` command runs in each process; its children would outlive a kill.
    logging.basicConfig(level=logging.WARNING)
    broker.emit_after("process_boot")
    broker.declare_queue(QUEUE, ensure=True)
    worker = dramatiq.Worker(broker, worker_threads=1, worker_timeout=100)
    worker.queue_prefetch = 1
    worker.start()
    say("ready")
    started.set()
    signal.pause()


def announce(*tasks):
    for task in tasks:
        label, priority = task.split(":")
        echo.send_with_options(args=(label,), broker_priority=int(priority))


def delete_and_announce(*tasks):
    broker.declare_queue(QUEUE, ensure=True)
    broker.channel.queue_delete(QUEUE)
    announce(*tasks)


def fail(failures):
    flaky.send(int(failures))


def delay(*delays_ms):
    for delay_ms in map(int, delays_ms):
        wake.send_with_options(args=(delay_ms,), delay=delay_ms)


def peek(queue):
    """Waits for a queue's first message, and returns its call, method and headers."""
    method, properties, body = next(broker.channel.consume(queue))
    message = dramatiq.Message.decode(body)
    return f"{message.actor_name}({message.args[0]})", method, properties.headers


def exhume():
    call, _, headers = peek(f"{QUEUE}.XQ")
    death = headers["x-death"][0]
    say(f"{call} {death['reason']} from {death['queue']}")


def peek_delayed():
    call, method, _ = peek(f"{QUEUE}.DQ")
    say(f"{call} {'redelivered' if method.redelivered else 'new'}")


def main(role, *arguments):
    roles = (work, announce, delete_and_announce, fail, delay, exhume, peek_delayed)
    {function.__name__: function for function in roles}[role](*arguments)
    broker.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
