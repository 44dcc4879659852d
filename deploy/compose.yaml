# The scanner beside the reference application, with its dashboard. See docs/operate/deploying.md.
name: scanner

x-connection: &connection
  PGHOST: postgres
  PGUSER: postgres
  PGDATABASE: app
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}

x-scanner: &scanner
  build: ..
  environment:
    <<: *connection
    SCANNER_PROFILE: stats
    # Holds for a large installation: see docs/operate/pace.md.
    # SCANNER_MAX_WAL_RATE: 10MB
    # SCANNER_MAX_ARCHIVE_QUEUE: "64"
    # SCANNER_YIELD_TO_VACUUM: "true"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_DB: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ../sql/reference/1_tables.sql:/docker-entrypoint-initdb.d/1_tables.sql:ro
      - ../sql/reference/2_writes.sql:/docker-entrypoint-initdb.d/2_writes.sql:ro
      - ../sql/reference/3_worker.sql:/docker-entrypoint-initdb.d/3_worker.sql:ro
      - ../sql/reference/4_generator.sql:/docker-entrypoint-initdb.d/4_generator.sql:ro
      - ./postgres/seed.sql:/docker-entrypoint-initdb.d/5_seed.sql:ro
    healthcheck:
      # While the scripts run, the server listens only on its socket, so ask over TCP.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 2s
      start_period: 2m

  # The reference application's worker, which carries out the repairs.
  worker:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    init: true
    command: [psql, --set=ON_ERROR_STOP=1, --output=/dev/null, --file=/worker.sql]
    environment: *connection
    volumes:
      - ./postgres/worker.sql:/worker.sql:ro
    depends_on:
      postgres: {condition: service_healthy}

  install:
    <<: *scanner
    command: [install]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  scanner:
    <<: *scanner
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:9741:9741"]
    depends_on:
      install: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/scanner.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/scanner.json:ro

volumes:
  postgres:
  prometheus:
