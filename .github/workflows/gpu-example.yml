# An example of the action. It is started by hand, and needs a runner with a GPU and the toolkit.
name: GPU example
on: workflow_dispatch

permissions:
  contents: read
  security-events: write

jobs:
  check:
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - run: nvcc -g -lineinfo -arch=native tests/programs/basic/clean.cu -o clean
      - uses: ./.github/actions/check
        with:
          command: ./clean
          options: --tool all --timeout 600
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: cudadiag-reports
          path: cudadiag-reports
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('cudadiag-reports/report.sarif') != '' }}
        with:
          sarif_file: cudadiag-reports/report.sarif
