# From the repository's root:
#   docker build -f examples/Dockerfile -t psigw .
#   docker run --stop-timeout 20 -p 8000:8000 -p 127.0.0.1:8001:8001 \
#       -e PSIGW_TOKEN=choose-one -v psigw:/data psigw
# psigw may take 15 seconds to finish its work, and by default Docker kills it after 10.
# Flags after the image's name go to `psigw serve`, such as --config /data/psigw.toml.
# A --listen or an --admin there replaces the one below.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY benches benches
COPY examples examples
COPY schemas schemas
COPY src src
RUN cargo install --locked --profile dist --features full --path . --root /out

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates xsltproc \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o nobody /data
COPY --from=build /out/bin/psigw /usr/local/bin/
USER nobody
WORKDIR /data
VOLUME /data
EXPOSE 8000 8001
ENTRYPOINT ["psigw", "serve", "--listen", "0.0.0.0:8000", "--admin", "0.0.0.0:8001"]
