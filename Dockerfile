FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /belay ./cmd/belay

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates chromium-headless-shell chromium-sandbox fonts-dejavu-core git python3 tini tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 10001 belay
COPY --from=build /belay /usr/local/bin/belay
USER belay
WORKDIR /home/belay
ENV BELAY_HOME=/home/belay/home BELAY_KEYCHAIN=off
# Loopback inside a container cannot be published, so the inbox listens on the container's own address.
RUN mkdir -m 700 home \
 && printf 'listen: 0.0.0.0:7417\ninbox: {url: "http://127.0.0.1:7417"}\nsites: []\n' > home/belay.yaml
VOLUME /home/belay
EXPOSE 7417
# tini reaps the processes that Chromium leaves.
ENTRYPOINT ["tini", "--", "belay"]
CMD ["serve"]
