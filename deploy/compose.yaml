# A scheduler, workers and a one-shot runner on one machine. From the folder that holds the job:
#
#   export DATA=$PWD RUN_AS=$(id -u):$(id -g)
#   JOB=study.toml docker compose -f PATH/TO/compose.yaml up --build --exit-code-from runner
name: graphpert

x-service: &service
  image: graphpert:0.1.0
  pull_policy: never
  user: ${RUN_AS:-1000:1000}
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes: ["${DATA:?set DATA to the folder that holds the job}:/data"]

services:
  scheduler:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile }
    # Whoever reaches this port can run code, so none is published: only these services see it.
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786), 2)"]
      interval: 2s
      retries: 30

  worker:
    <<: *service
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, "0", --no-dashboard]
    deploy: { replicas: "${WORKERS:-2}" }
    depends_on: { scheduler: { condition: service_healthy } }

  runner:
    <<: *service
    command: [graphpert, run, "${JOB:-job.toml}", --scheduler, "tcp://scheduler:8786", --wait, "120"]
    restart: "no"
    depends_on: [worker]
