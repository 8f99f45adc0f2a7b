"""A Celery application and its callers: celery_app.py ROLE [ARGUMENT...]."""

import os
import sys
import time
from datetime import UTC, datetime, timedelta

from celery import Celery, signals
from celery.bin.celery import celery as command_line
from celery.exceptions import Reject
from kombu import Exchange, Queue

QUEUE = os.environ["QUEUE"]
NODE = f"worker@{QUEUE}"
PATIENCE = (
    18  # Seconds; under the harness's own limit, so that a failure shows a traceback.
)

if os.environ["QUEUE_TYPE"] == "quorum":
    # Celery leaves delays to the broker only behind a topic exchange.
    exchange, arguments = Exchange(QUEUE, "topic"), {"x-queue-type": "quorum"}
else:
    exchange, arguments = Exchange(QUEUE, "direct"), {"x-max-priority": 9}

app = Celery("tasks", broker=os.environ["AMQP_URL"], backend="rpc://")
app.conf.update(
    task_queues=[Queue(QUEUE, exchange, QUEUE, queue_arguments=arguments)],
    task_default_queue=QUEUE,
    task_default_exchange_type=exchange.type,
    task_acks_late=True,
    worker_concurrency=1,
    worker_prefetch_multiplier=1,
    worker_redirect_stdouts=False,
    worker_send_task_events=True,
    broker_transport_options={"confirm_publish": True},
    # A reconnection would hide the broker's fault.
    broker_connection_retry=False,
    broker_connection_retry_on_startup=False,
    task_publish_retry=False,
    # Keeps apart the workers of tests that share a broker.
    control_exchange=QUEUE,
    event_exchange=f"{QUEUE}.events",
    result_expires=60,
)


def say(line):
    print(line, flush=True)


@signals.worker_ready.connect
def on_ready(**_):
    say("ready")


@app.task
def add(left, right):
    return left + right


@app.task
def clock():
    return time.time()


@app.task(ignore_result=True)
def echo(line):
    say(line)


@app.task(bind=True, max_retries=2)
def flaky(task, failures):
    retries = task.request.retries
    if retries < failures:
        raise task.retry(exc=OSError(f"gave up after {retries} retries"), countdown=1)
    return f"succeeded after {retries} retries"


@app.task(bind=True, ignore_result=True)
def stall_once(task):
    if task.request.delivery_info["redelivered"]:
        say("redelivered")
    else:
        say("stalled")
        time.sleep(PATIENCE)


@app.task(ignore_result=True)
def poison():
    say("requeued")
    raise Reject(requeue=True)


def celery(*arguments):
    command_line(["--quiet", *arguments])


def work():
    celery("worker", "--hostname", NODE, "--loglevel", "INFO")


def send(task):
    app.tasks[f"tasks.{task}"].delay()


def announce(*tasks):
    for task in tasks:
        label, priority = task.split(":")
        echo.apply_async([label], priority=int(priority))


def results():
    say(add.delay(2, 3).get(PATIENCE))
    say((add.s(1, 2) | add.s(3) | add.s(4)).delay().get(PATIENCE))
    pending = [add.delay(number, number) for number in range(5)]
    say([result.get(PATIENCE) for result in pending])
    say(type(add.delay(1, "one").get(PATIENCE, propagate=False)).__name__)


def retries():
    for result in [flaky.delay(failures=2), flaky.delay(failures=3)]:
        say(result.get(PATIENCE, propagate=False))


def delays():
    # On quorum queues, 3 seconds is a wait in the 2-second queue and then in the 1-second one.
    due = datetime.now(UTC) + timedelta(seconds=3)
    pending = {
        "countdown": clock.apply_async(countdown=3),
        "eta": clock.apply_async(eta=due),
    }
    for label, result in pending.items():
        early = result.get(PATIENCE) < due.timestamp()
        say(f"{label} was {'early' if early else 'not early'}")


def distant():
    for _ in range(5):
        # The queue for this delay has a TTL that overflows 32 bits.
        echo.apply_async(["too early"], countdown=2**23)
    say(add.delay(2, 3).get(PATIENCE))
    held = app.control.inspect([NODE], timeout=PATIENCE).scheduled()[NODE]
    say(f"the worker holds {len(held)}")


def main(role, *arguments):
    roles = (celery, work, send, announce, results, retries, delays, distant)
    {function.__name__: function for function in roles}[role](*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
