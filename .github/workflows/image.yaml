name: Image

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  one-node:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      COMPOSE_FILE: docker/compose.yaml
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and wait for its health check
        run: docker compose up --build --wait
      - name: Leave a message
        run: docker compose exec -T leveret sh -s fill < docker/smoke-test.sh
      - name: Log in from outside the container
        run: curl --fail --user guest:guest http://127.0.0.1:15672/api/whoami
      - name: Find the message in a new container on the same volume
        run: |
          docker compose up --force-recreate --wait
          docker compose exec -T leveret sh -s verify < docker/smoke-test.sh
      - if: failure()
        run: docker compose logs

  cluster:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      COMPOSE_FILE: docker/compose.cluster.yaml
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and wait for three nodes
        run: docker compose up --build --wait
      - name: Leave a message on the first node
        run: |
          docker compose exec -T node1 sh -s fill < docker/smoke-test.sh
          docker compose exec -T node1 rabbitmqctl move_vhost smoke leveret@node1
      - name: Kill that node, and find the message through another
        run: |
          docker compose kill node1
          docker compose exec -T node2 sh -s verify < docker/smoke-test.sh
      - if: failure()
        run: docker compose logs
