# `docker compose up -d` runs Whilom alone; the profile `servers` adds PostgreSQL and Neo4j. See docs/operating.md.
name: whilom

services:
  whilom:
    build: .
    init: true
    restart: unless-stopped
    # Keep this above WHILOM_STOP_SECONDS + 70: 10 s to close, and 60 s to finish erasures.
    stop_grace_period: 100s
    env_file:
      - path: .env
        required: false
    environment:
      WHILOM_DATA_DIR: /data
      # This keeps the password out of WHILOM_DATABASE_URL.
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
    # To reach a model on the host, set OPENAI_BASE_URL=http://host.docker.internal:11434/v1
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - data:/data
      - models:/models
    networks: [default, databases]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
      interval: 30s
      timeout: 10s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy, required: false}
      neo4j: {condition: service_healthy, required: false}

  # Both images refuse to start with an empty password. `:?` is not used, because it would
  # require a password even when the profile is off.
  postgres:
    profiles: [servers]
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: whilom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [databases]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, whilom]
      interval: 5s
      start_period: 1m

  neo4j:
    profiles: [servers]
    image: neo4j:5.26
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:-}
      NEO4J_dbms_usage__report_enabled: "false"
    volumes:
      - neo4j:/data
    networks: [databases]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/7687"]
      interval: 5s
      start_period: 2m

networks:
  databases:
    internal: true

volumes:
  data:
  models:
  postgres:
  neo4j:
