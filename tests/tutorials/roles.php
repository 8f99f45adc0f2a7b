<?php

// Plays one role of a messaging pattern with php-amqplib: roles.php ROLE NAME [ARGUMENT...].

declare(strict_types=1);

require_once 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Channel\AMQPChannel;
use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;

// The tests read standard output, so the library's deprecation notices must stay out of it.
ini_set('display_errors', 'stderr');

final class Roles
{
    public function __construct(private AMQPChannel $channel, private string $name)
    {
    }

    public function send(string $text): void
    {
        $this->declareSharedQueue(durable: false);
        $this->channel->basic_publish(new AMQPMessage($text), '', $this->name);
    }

    public function receive(): void
    {
        $this->declareSharedQueue(durable: false);
        $this->printBodies($this->name);
    }

    public function assign(string ...$tasks): void
    {
        $this->declareSharedQueue(durable: true);
        $persistent = ['delivery_mode' => AMQPMessage::DELIVERY_MODE_PERSISTENT];
        foreach ($tasks as $task) {
            $this->channel->basic_publish(new AMQPMessage($task, $persistent), '', $this->name);
        }
    }

    public function work(string $manner): void
    {
        $this->declareSharedQueue(durable: true);
        $this->takeOneAtATime(function (AMQPMessage $task) use ($manner): void {
            echo $task->getBody(), $task->isRedelivered() ? " redelivered\n" : " new\n";
            if ($manner === 'finish') {
                $task->ack();
            }
        });
    }

    public function emit(string $kind, string ...$keys): void
    {
        $this->channel->exchange_declare($this->name, $kind, auto_delete: false);
        foreach ($keys as $key) {
            $this->channel->basic_publish(new AMQPMessage($key), $this->name, $key);
        }
    }

    public function subscribe(string $kind, string ...$keys): void
    {
        $this->channel->exchange_declare($this->name, $kind, auto_delete: false);
        $queue = $this->privateQueue();
        foreach ($keys as $key) {
            $this->channel->queue_bind($queue, $this->name, $key);
        }
        $this->printBodies($queue);
    }

    public function serve(): void
    {
        $this->declareSharedQueue(durable: false);
        $this->takeOneAtATime(function (AMQPMessage $request): void {
            $properties = ['correlation_id' => $request->get('correlation_id')];
            $reply = new AMQPMessage(strtoupper($request->getBody()), $properties);
            $this->channel->basic_publish($reply, '', $request->get('reply_to'));
            $request->ack();
        });
    }

    public function call(string ...$words): void
    {
        $answers = [];
        $onReply = function (AMQPMessage $reply) use (&$answers): void {
            $answers[$reply->get('correlation_id')] = $reply->getBody();
        };
        $replies = $this->privateQueue();
        $this->channel->basic_consume($replies, no_ack: true, callback: $onReply);
        foreach ($words as $word) {
            $callId = uniqid('call-');
            $properties = ['reply_to' => $replies, 'correlation_id' => $callId];
            $this->channel->basic_publish(new AMQPMessage($word, $properties), '', $this->name);
            while (!isset($answers[$callId])) {
                $this->channel->wait();
            }
            echo $answers[$callId], "\n";
        }
    }

    private function declareSharedQueue(bool $durable): void
    {
        $this->channel->queue_declare($this->name, durable: $durable, auto_delete: false);
    }

    private function privateQueue(): string
    {
        return $this->channel->queue_declare('', exclusive: true, auto_delete: false)[0];
    }

    private function printBodies(string $queue): void
    {
        $this->listen($queue, fn (AMQPMessage $message) => print($message->getBody() . "\n"), true);
    }

    private function takeOneAtATime(callable $onMessage): void
    {
        $this->channel->basic_qos(0, 1, false);
        $this->listen($this->name, $onMessage, false);
    }

    private function listen(string $queue, callable $onMessage, bool $noAck): void
    {
        $this->channel->basic_consume($queue, no_ack: $noAck, callback: $onMessage);
        echo "ready\n";
        while ($this->channel->is_consuming()) {
            $this->channel->wait();
        }
    }
}

[, $role, $name] = $argv;
$connection = new AMQPStreamConnection(
    getenv('AMQP_HOST'),
    (int) getenv('AMQP_PORT'),
    getenv('AMQP_USER'),
    getenv('AMQP_PASSWORD'),
);
$channel = $connection->channel();
(new Roles($channel, $name))->$role(...array_slice($argv, 3));
$channel->close();
$connection->close();
