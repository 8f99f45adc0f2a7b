# frozen_string_literal: true

# Uses one queue feature through Bunny and prints what it sees: features.rb FEATURE.

require 'bunny'

QUEUE = ENV.fetch('QUEUE')
DEAD_QUEUE = ENV.fetch('DEAD_QUEUE')
REPLY_QUEUE = 'amq.rabbitmq.reply-to'

def connect
  connection = Bunny.new(ENV.fetch('AMQP_URL'), automatically_recover: false, log_file: $stderr)
  connection.start
  yield connection.create_channel.tap(&:confirm_select)
  connection.close
end

# Returns whether the broker acknowledged the message.
def publish(channel, body, key: QUEUE, **properties)
  channel.basic_publish(body, '', key, properties)
  channel.wait_for_confirms
  channel.nacked_set.none?(channel.next_publish_seq_no - 1)
end

# Subscribes, and returns an inbox of [delivery, properties, body].
def subscribe(channel, queue)
  inbox = Thread::Queue.new
  consumer = Bunny::Consumer.new(channel, queue, channel.generate_consumer_tag, true)
  channel.basic_consume_with(consumer.on_delivery { |*message| inbox << message })
  inbox
end

def declare(channel, arguments = {})
  channel.queue(QUEUE, durable: true, arguments: arguments)
end

def declare_with_dead_queue(channel, arguments)
  channel.queue(DEAD_QUEUE, durable: true)
  route = { 'x-dead-letter-exchange' => '', 'x-dead-letter-routing-key' => DEAD_QUEUE }
  declare(channel, arguments.merge(route))
end

def print_deaths(channel, count)
  inbox = subscribe(channel, DEAD_QUEUE)
  count.times do
    _, properties, body = inbox.pop
    death = properties.headers['x-death'].first
    expiration = death['original-expiration']&.then { |text| ", expiration was #{text}" }
    puts "#{body}: #{death['reason']} in #{death['queue']}#{expiration}"
  end
end

def confirms(channel)
  declare(channel, 'x-max-length' => 1, 'x-overflow' => 'reject-publish')
  channel.default_exchange.on_return { |info| puts "returned #{info.reply_code}" }
  { 'fits' => QUEUE, 'overflows' => QUEUE, 'unroutable' => DEAD_QUEUE }.each do |body, key|
    puts "#{body}: #{publish(channel, body, key: key, mandatory: true) ? 'ack' : 'nack'}"
  end
end

def dead_lettering(channel)
  queue = declare_with_dead_queue(channel, 'x-max-length' => 1)
  %w[oldest refused].each { |body| publish(channel, body) }
  delivery, = queue.pop(manual_ack: true)
  channel.reject(delivery.delivery_tag, false)
  print_deaths(channel, 2)
end

def ttl(channel)
  declare_with_dead_queue(channel, 'x-message-ttl' => 200)
  publish(channel, 'own deadline', expiration: '10')
  publish(channel, "queue's deadline")
  print_deaths(channel, 2)
end

def priorities(channel)
  queue = declare(channel, 'x-max-priority' => 5)
  [0, 5, 3, 9].each { |priority| publish(channel, priority.to_s, priority: priority) }
  4.times { puts queue.pop.last }
end

def direct_reply_to(channel)
  declare(channel)
  replies = subscribe(channel, REPLY_QUEUE)
  publish(channel, 'ping', reply_to: REPLY_QUEUE, correlation_id: 'call-1')
  connect do |server|
    _, request, = subscribe(server, QUEUE).pop
    publish(server, 'pong', key: request.reply_to, correlation_id: request.correlation_id)
  end
  _, reply, body = replies.pop
  puts "#{reply.correlation_id}: #{body}"
end

$stdout.sync = true
connect { |channel| send(ARGV.fetch(0), channel) }
