# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t baton:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t baton:cuda .

ARG BUILDER=mambaorg/micromamba:2.3.2
ARG BASE=debian:12-slim

FROM ${BUILDER} AS source
# Nothing of this stage's user reaches the image.
# hadolint ignore=DL3002
USER 0
WORKDIR /src
COPY . .

FROM source AS build-cpu
RUN deploy/install.sh cpu /opt/baton

FROM source AS build-cuda
RUN deploy/install.sh cuda /opt/baton

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --create-home baton && install -d -o baton -g baton /models
# Downloads, conversions and the hashes of weights go under XDG_CACHE_HOME. The base has no certificates of its own.
ENV PATH=/opt/baton/bin:$PATH XDG_CACHE_HOME=/models SSL_CERT_FILE=/opt/baton/ssl/cacert.pem
USER 10001:10001
WORKDIR /home/baton
EXPOSE 8000
ENTRYPOINT ["baton"]
CMD ["serve", "--host=0.0.0.0"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/baton /opt/baton
# NVIDIA's container toolkit reads these, and mounts the host's driver.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build-cpu /opt/baton /opt/baton
