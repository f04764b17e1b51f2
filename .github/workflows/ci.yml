name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker compose --profile servers config --quiet
      - run: docker build --tag whilom .
      - name: The image passes its own checks, and remembers
        run: |
          docker run --rm whilom doctor
          printf '%s\n' '/remember I keep bees' '/recall bees' |
            docker run --rm --interactive --env WHILOM_EMBEDDING_MODEL=none whilom chat --user ann |
            grep 'I keep bees'
