FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" \
    go build -trimpath -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /out/terrace ./cmd/terrace

# The same builds of the tools that the tests run against.
FROM mambaorg/micromamba:2 AS tools
COPY --chmod=644 scripts/tools.txt /tmp/tools.txt
RUN grep -E '^(terraform|opentofu|terragrunt|conftest)=' /tmp/tools.txt > /tmp/wanted.txt \
    && micromamba create --yes --quiet --prefix /tmp/tools --override-channels --channel conda-forge --file /tmp/wanted.txt

FROM debian:trixie-slim
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git git-lfs openssh-client tini valkey-server \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 terrace \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/terrace --shell /usr/sbin/nologin terrace \
    && install -d -o 10001 -g 10001 -m 700 /var/lib/terrace
COPY --from=tools --chown=0:0 /tmp/tools/bin/terraform /tmp/tools/bin/tofu /tmp/tools/bin/terragrunt /tmp/tools/bin/conftest /usr/local/bin/
COPY --from=build /out/terrace /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/terrace
ENV TERRACE_DATA_DIR=/var/lib/terrace TERRACE_LISTEN=:8080
VOLUME /var/lib/terrace
EXPOSE 8080
# tini reaps what providers leave behind. It signals Terrace alone, so that applies can finish.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/terrace"]
CMD ["serve"]
