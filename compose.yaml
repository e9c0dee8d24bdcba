# The scheduler, and MLflow's and Prefect's interfaces, on one workspace. See docs/docker.md.
x-sematopic: &sematopic
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  volumes:
    - workspace:/workspace
    - ${SEMATOPIC_INPUT:?Set SEMATOPIC_INPUT to the directory that holds your corpus}:/input:ro
  # Each is passed on only if it is set in the shell or in .env.
  environment:
    - SEMATOPIC_WEBHOOK
    - MLFLOW_TRACKING_URI
    - MLFLOW_REGISTRY_URI
    - MLFLOW_TRACKING_USERNAME
    - MLFLOW_TRACKING_PASSWORD
    - MLFLOW_TRACKING_TOKEN
    - MLFLOW_S3_ENDPOINT_URL
    - PREFECT_API_URL
    - PREFECT_API_KEY
    - PREFECT_API_AUTH_STRING
    - SEMATOPIC_EMBEDDING_API_KEY
    - OPENAI_API_KEY
    - HF_TOKEN
    - HF_ENDPOINT
    - HF_HUB_OFFLINE
    - AWS_ACCESS_KEY_ID
    - AWS_SECRET_ACCESS_KEY
    - AWS_SESSION_TOKEN
    - AWS_DEFAULT_REGION
    - AWS_ENDPOINT_URL

services:
  scheduler:
    <<: *sematopic
    command: [schedule, --cron, "${SEMATOPIC_CRON:-0 6 * * *}"]

  ui:
    <<: *sematopic
    # Docker cannot forward to a container's own loopback interface. Neither server has a password, so
    # the ports are published only on the host's.
    command: [ui, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:${SEMATOPIC_PREFECT_PORT:-4200}:4200
      - 127.0.0.1:${SEMATOPIC_MLFLOW_PORT:-5000}:5000

volumes:
  workspace:
