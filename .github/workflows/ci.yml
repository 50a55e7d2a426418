name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test makes its sites with the released commit.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --build --detach
      - name: Wait until an upload would be diagnosed
        run: curl --fail --silent --retry 60 --retry-delay 3 --retry-all-errors http://127.0.0.1:8000/readyz
      - name: Diagnose the phantom
        run: |
          docker compose exec -T api drapnet users add ci --role service
          token=$(docker compose exec -T api drapnet tokens create ci)
          docker compose exec -T api python -c \
            'import sys; from drapnet.phantom.files import dicom_bytes; sys.stdout.buffer.write(dicom_bytes())' \
            > phantom.dcm
          curl --fail --silent --header "Authorization: Bearer $token" --form files=@phantom.dcm \
            http://127.0.0.1:8000/predict > answer.json
          jq --exit-status '.status == "done" and (.cases | length) == 1' answer.json
          curl --fail --silent --header "Authorization: Bearer $token" --output heatmap.png \
            "http://127.0.0.1:8000$(jq --raw-output '.cases[0].slices[0].heatmap_url' answer.json)"
      - if: always()
        run: docker compose logs
