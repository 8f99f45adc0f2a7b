"""Manages the broker at the URL in argv[1], which has one connection, through AMQPStorm."""

import sys

from amqpstorm.management import ApiError, ManagementApi

api = ManagementApi(sys.argv[1], "guest", "guest")
assert api.aliveness_test("/") == {"status": "ok"}
assert api.whoami()["name"] == "guest"
assert api.overview()["node"] == api.nodes()[0]["name"]
assert api.healthchecks.get()["status"] == "ok"

api.virtual_host.create("shop")
api.user.create("app", "secret", tags="management")
api.user.set_permission("app", "shop", configure_regex="^orders")
assert api.user.get_permission("app", "shop")["configure"] == "^orders"

api.exchange.declare("events", "topic", "shop", durable=True)
for number in range(5):
    api.queue.declare(f"orders.{number}", "shop", arguments={"x-max-length": 9})
assert len(api.queue.list("shop", name="^orders", use_regex=True, page_size=2)) == 5
api.queue.bind("orders.0", "events", "order.new", "shop")
assert api.basic.publish("hello", "order.new", "events", "shop") == {"routed": True}
assert api.queue.get("orders.0", "shop")["messages"] == 1
assert [it.body for it in api.basic.get("orders.0", "shop", requeue=True)] == ["hello"]
api.queue.purge("orders.0", "shop")
api.queue.unbind("orders.0", "events", "order.new", "shop")
assert len(api.queue.bindings("orders.0", "shop")) == 1

api.queue.delete("orders.0", "shop")
try:
    api.queue.declare("orders.0", "shop", passive=True)
    raise AssertionError("the queue is still there")
except ApiError as error:
    assert error.error_code == 404

[connection] = api.connection.list()
assert len(api.channel.list()) == 1
api.connection.close(connection["name"])
api.user.delete("app")
api.virtual_host.delete("shop")
print("done")
