# Three nodes on one PostgreSQL, to try a cluster out: docker compose -f docker/compose.cluster.yaml up
# The database here is not replicated. See docs/clustering.md before you rely on it.
name: leveret-cluster

x-node: &node
  build:
    context: ..
    dockerfile: docker/Dockerfile
  pull_policy: build
  restart: on-failure
  environment:
    LEVERET_STORE: postgres://leveret:leveret@postgres/leveret
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: leveret
      POSTGRES_PASSWORD: leveret
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets the database up answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, leveret]
      interval: 2s
      retries: 30

  # A node takes its name and its address from its host name.
  node1:
    <<: *node
    hostname: node1
    ports: [127.0.0.1:5672:5672, 127.0.0.1:15672:15672]
  node2:
    <<: *node
    hostname: node2
    ports: [127.0.0.1:5673:5672, 127.0.0.1:15673:15672]
  node3:
    <<: *node
    hostname: node3
    ports: [127.0.0.1:5674:5672, 127.0.0.1:15674:15672]

volumes:
  database:
