# Run ./make-secrets once, then: docker compose up --build. See docs/engineer/3-go-live.md.
name: chartgate

x-chartgate: &chartgate
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    CHARTGATE_DATABASE_URL: postgresql://chartgate:${POSTGRES_PASSWORD:?run docker/make-secrets}@postgres/chartgate
    CHARTGATE_BROKER_URL: redis://:${REDIS_PASSWORD:?run docker/make-secrets}@redis
    CHARTGATE_AUDIT_KEY: ${AUDIT_KEY:?run docker/make-secrets}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  networks: [default, backend]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 70s

services:
  gateway:
    <<: *chartgate
    command: [serve, --no-workers]
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:2575:2575"]
    tmpfs: [/tmp]
    volumes:
      - home:/var/lib/chartgate
      - ./chartgate.toml:/var/lib/chartgate/chartgate.toml:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *chartgate
    command: [worker]
    # The gateway makes the store, which a worker never does.
    depends_on:
      gateway: { condition: service_healthy }
    deploy:
      replicas: 2
    # A worker keeps nothing.
    tmpfs: [/tmp, "/var/lib/chartgate:uid=10001,gid=10001,mode=700"]
    volumes:
      - ./chartgate.toml:/var/lib/chartgate/chartgate.toml:ro

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: chartgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-secrets}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, chartgate]
      interval: 3s
      start_period: 30s
    networks: [backend]
    restart: unless-stopped
    volumes:
      - database:/var/lib/postgresql/data

  # It saves nothing: the database knows every run, and a lost delivery is made again.
  redis:
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run docker/make-secrets}"]
    networks: [backend]
    restart: unless-stopped

  # An EHR to practise against. It has no sign-in, so it is for synthetic patients only.
  hapi:
    image: hapiproject/hapi:v8.8.0-1
    ports: ["127.0.0.1:8090:8080"]
    restart: unless-stopped

networks:
  backend:
    internal: true

volumes:
  database:
  home:
