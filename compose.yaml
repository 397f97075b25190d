services:
  tensormachines:
    build:
      context: .
      args:
        NETWORKS: ${NETWORKS:-false} # true bakes the networks into the image
    image: tensormachines
    pull_policy: build
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000 # leave out the address to serve other machines
    volumes:
      - store:/store # models, samples, the key and downloaded networks
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1", 8000); c.request("GET", "/health"); exit(c.getresponse().status != 200)
      interval: 30s
      timeout: 5s
      start_period: 10s

volumes:
  store:
