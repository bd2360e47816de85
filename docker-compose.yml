# docker compose run --rm --build compile | test | lab. See docs/testing.md.

x-common: &common
  platform: linux/amd64  # what p4lang builds for
  network_mode: none  # switches and hosts talk inside the container
  init: true

x-with-p4c: &with-p4c
  context: .
  dockerfile: docker/Dockerfile
  args:
    BASE: p4lang/p4c:${P4C_TAG:-latest}  # it is built on p4lang/behavioral-model

services:
  # Rebuilds the committed pipelines, as the owner of the checkout.
  compile:
    <<: *common
    build: *with-p4c
    user: ${OWNER:-1000:1000}
    volumes: [".:/p4fabric"]
    command: make --assume-old=setup BIN=/opt/venv/bin p4

  # The whole suite, with BMv2 and Mininet, on the copy of the checkout that is in the image.
  test:
    <<: *common
    build: *with-p4c
    privileged: true  # for namespaces and veths
    command: make --assume-old=setup BIN=/opt/venv/bin test

  # A Mininet prompt on stock BMv2. Any other arguments of `p4fabric` may follow `lab`.
  lab:
    <<: *common
    build:
      <<: *with-p4c
      args:
        BASE: p4lang/behavioral-model:${BMV2_TAG:-latest}
    privileged: true
    stdin_open: true
    tty: true
    volumes: [".:/p4fabric"]
    entrypoint: [p4fabric]
    command: shell emulation --target bmv2
