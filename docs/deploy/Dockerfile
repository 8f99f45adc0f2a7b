# Build from the root of the repository:
#   docker build -f docs/deploy/Dockerfile -t leveret .

FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin leveret --bin leveretctl

FROM debian:trixie-slim
COPY --from=build /src/target/release/leveret /src/target/release/leveretctl /usr/local/bin/
COPY docs/deploy/container.conf /etc/rabbitmq/conf.d/10-defaults.conf
RUN useradd --system --uid 999 leveret \
    && install -d -o leveret -m 0700 /var/lib/leveret \
    && for name in rabbitmqctl rabbitmq-diagnostics rabbitmq-queues rabbitmq-plugins; do \
        ln -s leveretctl /usr/local/bin/$name; done \
    && touch /etc/rabbitmq/rabbitmq.conf

# RabbitMQ's paths, so that the same files can be mounted.
ENV LEVERET_DATA_DIR=/var/lib/leveret RABBITMQ_CONFIG_FILE=/etc/rabbitmq/rabbitmq.conf
USER 999
VOLUME /var/lib/leveret
EXPOSE 5671 5672 15671 15672 15692
HEALTHCHECK CMD ["rabbitmq-diagnostics", "-q", "check_running"]
ENTRYPOINT ["leveret"]
