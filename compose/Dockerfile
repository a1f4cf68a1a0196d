# Build from the repository's root: docker build -f compose/Dockerfile --build-arg APP=FOLDER .
FROM python:3.14-slim

ENV PYTHONUNBUFFERED=1
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt '/source[otel]'

# The folder that holds the app's module and its definitions.
ARG APP=examples/trade-settlement
COPY ${APP} /app
WORKDIR /app

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENTRYPOINT ["quorumbus"]
CMD ["worker", "app:app"]
