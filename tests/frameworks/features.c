// Uses one queue feature through rabbitmq-c and prints what it sees: features FEATURE.
// The process is short-lived, so it leaves envelopes for its exit to free.

#include <amqp.h>
#include <amqp_tcp_socket.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHANNEL 1
#define REPLY_QUEUE amqp_cstring_bytes("amq.rabbitmq.reply-to")
#define COUNT(array) (sizeof(array) / sizeof *(array))
// The two arguments that "%.*s" takes.
#define TEXT(string) (int)(string).len, (const char *)(string).bytes
#define CHECK(condition) check(condition, #condition, __LINE__)
#define CHECK_REPLY(reply) CHECK((reply).reply_type == AMQP_RESPONSE_NORMAL)

typedef amqp_connection_state_t connection;

static const amqp_basic_properties_t PLAIN;
static amqp_bytes_t queue, dead_queue;

static void check(bool holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, condition);
        exit(1);
    }
}

static connection open_connection(void) {
    struct amqp_connection_info to;
    CHECK(amqp_parse_url(strdup(getenv("AMQP_URL")), &to) == AMQP_STATUS_OK);
    connection conn = amqp_new_connection();
    CHECK(amqp_socket_open(amqp_tcp_socket_new(conn), to.host, to.port) == AMQP_STATUS_OK);
    CHECK_REPLY(amqp_login(conn, to.vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN,
                           to.user, to.password));
    CHECK(amqp_channel_open(conn, CHANNEL));
    CHECK(amqp_confirm_select(conn, CHANNEL));
    return conn;
}

static void close_connection(connection conn) {
    CHECK_REPLY(amqp_connection_close(conn, AMQP_REPLY_SUCCESS));
    amqp_destroy_connection(conn);
}

static amqp_table_entry_t number(const char *key, int value) {
    return (amqp_table_entry_t){amqp_cstring_bytes(key), {AMQP_FIELD_KIND_I32, {.i32 = value}}};
}

static amqp_table_entry_t text(const char *key, amqp_bytes_t value) {
    return (amqp_table_entry_t){amqp_cstring_bytes(key), {AMQP_FIELD_KIND_UTF8, {.bytes = value}}};
}

static amqp_field_value_t *field(amqp_table_t table, const char *key) {
    for (amqp_table_entry_t *at = table.entries; at < table.entries + table.num_entries; at++) {
        if (at->key.len == strlen(key) && memcmp(at->key.bytes, key, at->key.len) == 0) {
            return &at->value;
        }
    }
    return NULL;
}

static void declare(connection conn, amqp_bytes_t name, int count, amqp_table_entry_t *arguments) {
    amqp_table_t table = {count, arguments};
    CHECK(amqp_queue_declare(conn, CHANNEL, name, false, /* durable */ true, false, false, table));
}

static void declare_with_dead_queue(connection conn, amqp_table_entry_t argument) {
    amqp_table_entry_t arguments[] = {argument, text("x-dead-letter-exchange", amqp_empty_bytes),
                                      text("x-dead-letter-routing-key", dead_queue)};
    declare(conn, dead_queue, 0, NULL);
    declare(conn, queue, COUNT(arguments), arguments);
}

// Publishes as mandatory, and returns whether the broker acknowledged the message.
static bool publish(connection conn, amqp_bytes_t key, const char *body,
                    amqp_basic_properties_t properties) {
    CHECK(amqp_basic_publish(conn, CHANNEL, amqp_empty_bytes, key, true, false, &properties,
                             amqp_cstring_bytes(body)) == AMQP_STATUS_OK);
    for (;;) {
        amqp_frame_t frame;
        CHECK(amqp_simple_wait_frame(conn, &frame) == AMQP_STATUS_OK);
        CHECK(frame.frame_type == AMQP_FRAME_METHOD);
        amqp_method_t method = frame.payload.method;
        if (method.id != AMQP_BASIC_RETURN_METHOD) {
            CHECK(method.id == AMQP_BASIC_ACK_METHOD || method.id == AMQP_BASIC_NACK_METHOD);
            return method.id == AMQP_BASIC_ACK_METHOD;
        }
        printf("returned %d\n", ((amqp_basic_return_t *)method.decoded)->reply_code);
        amqp_message_t returned;
        CHECK_REPLY(amqp_read_message(conn, CHANNEL, &returned, 0));
    }
}

// Takes the first message of the queue, and returns its delivery tag.
static uint64_t get(connection conn, amqp_message_t *message) {
    amqp_rpc_reply_t got = amqp_basic_get(conn, CHANNEL, queue, false);
    CHECK_REPLY(got);
    CHECK(got.reply.id == AMQP_BASIC_GET_OK_METHOD);
    uint64_t tag = ((amqp_basic_get_ok_t *)got.reply.decoded)->delivery_tag;
    CHECK_REPLY(amqp_read_message(conn, CHANNEL, message, 0));
    return tag;
}

static void subscribe(connection conn, amqp_bytes_t name) {
    CHECK(amqp_basic_consume(conn, CHANNEL, name, amqp_empty_bytes, false, /* no_ack */ true, false,
                             amqp_empty_table));
}

static amqp_message_t receive(connection conn) {
    amqp_envelope_t envelope;
    CHECK_REPLY(amqp_consume_message(conn, &envelope, NULL, 0));
    return envelope.message;
}

static void print_deaths(connection conn, int count) {
    subscribe(conn, dead_queue);
    while (count--) {
        amqp_message_t message = receive(conn);
        CHECK(message.properties._flags & AMQP_BASIC_HEADERS_FLAG);
        amqp_field_value_t *deaths = field(message.properties.headers, "x-death");
        CHECK(deaths && deaths->kind == AMQP_FIELD_KIND_ARRAY);
        amqp_table_t death = deaths->value.array.entries[0].value.table;
        amqp_field_value_t *reason = field(death, "reason"), *origin = field(death, "queue");
        CHECK(reason && origin);
        printf("%.*s: %.*s in %.*s", TEXT(message.body), TEXT(reason->value.bytes),
               TEXT(origin->value.bytes));
        amqp_field_value_t *expiration = field(death, "original-expiration");
        if (expiration) {
            printf(", expiration was %.*s", TEXT(expiration->value.bytes));
        }
        printf("\n");
    }
}

static void print_confirm(connection conn, amqp_bytes_t key, const char *body) {
    printf("%s: %s\n", body, publish(conn, key, body, PLAIN) ? "ack" : "nack");
}

static void confirms(connection conn) {
    amqp_table_entry_t arguments[] = {number("x-max-length", 1),
                                      text("x-overflow", amqp_cstring_bytes("reject-publish"))};
    declare(conn, queue, COUNT(arguments), arguments);
    print_confirm(conn, queue, "fits");
    print_confirm(conn, queue, "overflows");
    print_confirm(conn, dead_queue, "unroutable");
}

static void dead_lettering(connection conn) {
    declare_with_dead_queue(conn, number("x-max-length", 1));
    CHECK(publish(conn, queue, "oldest", PLAIN));
    CHECK(publish(conn, queue, "refused", PLAIN));
    amqp_message_t message;
    CHECK(amqp_basic_reject(conn, CHANNEL, get(conn, &message), false) == AMQP_STATUS_OK);
    print_deaths(conn, 2);
}

static void ttl(connection conn) {
    declare_with_dead_queue(conn, number("x-message-ttl", 200));
    amqp_basic_properties_t brief = {._flags = AMQP_BASIC_EXPIRATION_FLAG,
                                     .expiration = amqp_cstring_bytes("10")};
    CHECK(publish(conn, queue, "own deadline", brief));
    CHECK(publish(conn, queue, "queue's deadline", PLAIN));
    print_deaths(conn, 2);
}

static void priorities(connection conn) {
    amqp_table_entry_t maximum = number("x-max-priority", 5);
    declare(conn, queue, 1, &maximum);
    const char *bodies[] = {"0", "5", "3", "9"};
    for (size_t i = 0; i < COUNT(bodies); i++) {
        amqp_basic_properties_t ranked = {._flags = AMQP_BASIC_PRIORITY_FLAG,
                                          .priority = atoi(bodies[i])};
        CHECK(publish(conn, queue, bodies[i], ranked));
    }
    for (size_t i = 0; i < COUNT(bodies); i++) {
        amqp_message_t message;
        get(conn, &message);
        printf("%.*s\n", TEXT(message.body));
    }
}

static void direct_reply_to(connection conn) {
    declare(conn, queue, 0, NULL);
    subscribe(conn, REPLY_QUEUE);
    amqp_basic_properties_t call = {
        ._flags = AMQP_BASIC_REPLY_TO_FLAG | AMQP_BASIC_CORRELATION_ID_FLAG,
        .reply_to = REPLY_QUEUE,
        .correlation_id = amqp_cstring_bytes("call-1")};
    CHECK(publish(conn, queue, "ping", call));

    connection server = open_connection();
    subscribe(server, queue);
    amqp_basic_properties_t request = receive(server).properties;
    amqp_basic_properties_t answer = {._flags = AMQP_BASIC_CORRELATION_ID_FLAG,
                                      .correlation_id = request.correlation_id};
    CHECK(publish(server, request.reply_to, "pong", answer));
    close_connection(server);

    amqp_message_t reply = receive(conn);
    printf("%.*s: %.*s\n", TEXT(reply.properties.correlation_id), TEXT(reply.body));
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*use)(connection);
    } features[] = {{"confirms", confirms},
                    {"dead_lettering", dead_lettering},
                    {"ttl", ttl},
                    {"priorities", priorities},
                    {"direct_reply_to", direct_reply_to}};

    CHECK(argc == 2 && getenv("AMQP_URL") && getenv("QUEUE") && getenv("DEAD_QUEUE"));
    setlinebuf(stdout);
    queue = amqp_cstring_bytes(getenv("QUEUE"));
    dead_queue = amqp_cstring_bytes(getenv("DEAD_QUEUE"));
    for (size_t i = 0; i < COUNT(features); i++) {
        if (strcmp(argv[1], features[i].name) == 0) {
            connection conn = open_connection();
            features[i].use(conn);
            close_connection(conn);
            return 0;
        }
    }
    fprintf(stderr, "unknown feature %s\n", argv[1]);
    return 2;
}
