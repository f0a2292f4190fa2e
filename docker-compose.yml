# The lab: `docker compose up --build`, then open out/report.html. See docs/compose.md.

x-image: &image
  image: ${RESOURCE_CONSUMER_IMAGE:-resource-consumer:local}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server:
    <<: *image
    build: .
    deploy:
      replicas: 3
      resources:
        limits: {cpus: "0.5", memory: 256M}
    # No swap, as in a pod: memory above the limit is then killed, not paged out.
    memswap_limit: 256M
    # A free port for each replica, which compose://server finds.
    ports: ["127.0.0.1::8080"]
    healthcheck:
      # The check counts toward the container's load, so it starts no Python. The base has neither curl nor wget.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
          && read -r -t 3 _ status _ <&3 && [[ $$status == 200 ]]
      # Entering a container costs it about 30 ms of CPU, so this is rare. Docker 25 and later check sooner at the start.
      interval: 30s
      start_period: 30s
      timeout: 4s

  driver:
    <<: *image
    depends_on: [server]
    # Root only until it has become the owner of this checkout, so that the report is theirs.
    user: "0:0"
    cap_add: [CHOWN, SETGID, SETUID]
    entrypoint: [as-folder-owner, /examples, resource-consumer]
    command:
      - run
      - /examples/compose.yaml
      - --target=dns://server:8080
      - --record=record.jsonl
      - --report=report.html
      - --junit=junit.xml
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
    working_dir: /out
    volumes: ["./examples:/examples:ro", "./out:/out"]

  prometheus:
    profiles: [prometheus]
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes: ["./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro"]
