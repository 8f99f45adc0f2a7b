"""Plays one role of a messaging pattern with pika: roles.py ROLE NAME [ARGUMENT...]."""

import os
import sys
import uuid

import pika


def say(line):
    print(line, flush=True)


def listen(channel, queue, on_message, auto_ack):
    channel.basic_consume(queue, on_message, auto_ack=auto_ack)
    say("ready")
    channel.start_consuming()


def print_body(_channel, _method, _properties, body):
    say(body.decode())


def private_queue(channel):
    return channel.queue_declare("", exclusive=True).method.queue


def send(channel, queue, text):
    channel.queue_declare(queue)
    channel.basic_publish("", queue, text)


def receive(channel, queue):
    channel.queue_declare(queue)
    listen(channel, queue, print_body, auto_ack=True)


def assign(channel, queue, *tasks):
    channel.queue_declare(queue, durable=True)
    persistent = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
    for task in tasks:
        channel.basic_publish("", queue, task, persistent)


def work(channel, queue, manner):
    def on_task(_channel, method, _properties, body):
        say(f"{body.decode()} {'redelivered' if method.redelivered else 'new'}")
        if manner == "finish":
            channel.basic_ack(method.delivery_tag)

    channel.queue_declare(queue, durable=True)
    channel.basic_qos(prefetch_count=1)
    listen(channel, queue, on_task, auto_ack=False)


def emit(channel, exchange, kind, *keys):
    channel.exchange_declare(exchange, kind)
    for key in keys:
        channel.basic_publish(exchange, key, key)


def subscribe(channel, exchange, kind, *keys):
    channel.exchange_declare(exchange, kind)
    queue = private_queue(channel)
    for key in keys:
        channel.queue_bind(queue, exchange, key)
    listen(channel, queue, print_body, auto_ack=True)


def serve(channel, queue):
    def on_request(_channel, method, request, body):
        reply = pika.BasicProperties(correlation_id=request.correlation_id)
        channel.basic_publish("", request.reply_to, body.upper(), reply)
        channel.basic_ack(method.delivery_tag)

    channel.queue_declare(queue)
    channel.basic_qos(prefetch_count=1)
    listen(channel, queue, on_request, auto_ack=False)


def call(channel, queue, *words):
    answers = {}

    def on_reply(_channel, _method, reply, body):
        answers[reply.correlation_id] = body.decode()

    replies = private_queue(channel)
    channel.basic_consume(replies, on_reply, auto_ack=True)
    for word in words:
        call_id = uuid.uuid4().hex
        request = pika.BasicProperties(reply_to=replies, correlation_id=call_id)
        channel.basic_publish("", queue, word, request)
        while call_id not in answers:
            channel.connection.process_data_events(time_limit=None)
        say(answers[call_id])


def main(role, *arguments):
    roles = (send, receive, assign, work, emit, subscribe, serve, call)
    play = {function.__name__: function for function in roles}[role]
    env = os.environ
    parameters = pika.ConnectionParameters(
        env["AMQP_HOST"],
        int(env["AMQP_PORT"]),
        credentials=pika.PlainCredentials(env["AMQP_USER"], env["AMQP_PASSWORD"]),
    )
    with pika.BlockingConnection(parameters) as connection:
        play(connection.channel(), *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
