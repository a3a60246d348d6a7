# Build from the root of the repository: docker build -f docker/Dockerfile -t leveret .
FROM node:24-slim AS build
WORKDIR /opt/leveret
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# 999 is the user and group of RabbitMQ's image, so a volume that it made stays writable.
RUN groupadd --gid 999 --non-unique rabbitmq \
 && useradd --uid 999 --gid 999 --non-unique --home-dir /var/lib/rabbitmq rabbitmq \
 && install -d -o 999 -g 999 /var/lib/rabbitmq /var/lib/rabbitmq/mnesia /etc/rabbitmq /etc/rabbitmq/conf.d \
 && chmod 1777 /var/lib/rabbitmq
WORKDIR /opt/leveret
COPY --from=build /opt/leveret/node_modules node_modules
COPY --from=build /opt/leveret/dist dist
COPY package.json LICENSE ./
COPY bin bin
COPY docker/bin docker/bin
COPY docker/environment.sh docker/entrypoint.sh docker/
COPY docker/10-defaults.conf /etc/rabbitmq/conf.d/
ENV PATH=/opt/leveret/docker/bin:$PATH

USER 999:999
WORKDIR /var/lib/rabbitmq
VOLUME /var/lib/rabbitmq
EXPOSE 5671 5672 15671 15672 15691 15692
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["rabbitmq-diagnostics", "-q", "check_running"]
ENTRYPOINT ["/opt/leveret/docker/entrypoint.sh"]
CMD ["rabbitmq-server"]
