# A team's Tackroom. docs/deployment.md says how to write the .env file that it needs.
name: tackroom

x-tackroom: &tackroom
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  # Reaps what MCP servers and steps leave behind.
  init: true
  restart: unless-stopped
  # For the providers' keys, and any other setting.
  env_file:
    - path: .env
      required: false
  environment:
    TACKROOM_DATABASE_URL: postgres://tackroom:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/tackroom
    TACKROOM_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
    TACKROOM_SECRET_KEY: ${TACKROOM_SECRET_KEY:?set it in deploy/.env}
    TACKROOM_ALLOWED_HOSTS: ${TACKROOM_ALLOWED_HOSTS:-localhost}
    # A proxy on this host reaches the server from the network's gateway.
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-${TACKROOM_GATEWAY:-172.16.93.1}}
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  server:
    <<: *tackroom
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - ${TACKROOM_PUBLISH:-127.0.0.1:9300}:9300
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - |
          import http.client, sys
          server = http.client.HTTPConnection("127.0.0.1", 9300, timeout=4)
          server.request("GET", "/healthz")
          sys.exit(server.getresponse().status != 200)
      interval: 15s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *tackroom
    command: [worker]
    stop_grace_period: 1m

  # Its 100 connections are enough for the server and three workers, which open up to 20 each.
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tackroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while it first sets itself up, the server answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tackroom]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    # Its messages are only wake-ups, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in deploy/.env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in deploy/.env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

networks:
  default:
    ipam:
      # Fixed, so that the server can trust the gateway's address and no other.
      config:
        - subnet: ${TACKROOM_SUBNET:-172.16.93.0/24}
          gateway: ${TACKROOM_GATEWAY:-172.16.93.1}

volumes:
  database:
