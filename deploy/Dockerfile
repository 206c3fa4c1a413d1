# One image for the server, workers and Kubernetes Jobs. Build it from the top of the checkout:
#   docker build --file deploy/Dockerfile --tag tackroom .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV UV_PROJECT_ENVIRONMENT=/opt/tackroom UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
ARG EXTRAS="--extra kubernetes"
WORKDIR /source
# The libraries have a layer of their own, which a change to the code leaves cached.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project ${EXTRAS}
COPY . .
RUN uv sync --frozen --no-dev --no-editable ${EXTRAS}

FROM ${BASE}
RUN useradd --uid 10001 --create-home tackroom && install --directory --owner tackroom /project
COPY --from=build /opt/tackroom /opt/tackroom
ENV PATH=/opt/tackroom/bin:$PATH PYTHONUNBUFFERED=1
# By number, or Kubernetes cannot tell that it is not root.
USER 10001
WORKDIR /project
EXPOSE 9300
ENTRYPOINT ["tackroom"]
CMD ["--help"]
