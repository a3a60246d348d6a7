# A broker and its console for local development: docker compose -f docker/compose.yaml up
name: leveret

services:
  leveret:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: leveret
    pull_policy: build
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - data:/var/lib/rabbitmq

volumes:
  data:
