name: cudadiag
description: Run a command under cudadiag, and fail on a CUDA error or on a run that was not checked.

inputs:
  command:
    description: The shell command to check.
    required: true
  options:
    description: More options for `cudadiag run`, such as `--tool all`.
    default: ""
  working-directory:
    description: Where the command runs.
    default: .
  reports:
    description: The folder for report.sarif, report.xml, report.html and report.json.
    default: cudadiag-reports
  python:
    description: The Python, 3.11 or later, that cudadiag is installed with.
    default: python3

outputs:
  exit-code:
    description: 0 clean, 1 findings, 2 wrong usage, 3 not fully checked, 4 the program failed.
    value: ${{ steps.check.outputs.exit-code }}

runs:
  using: composite
  steps:
    - name: Install cudadiag
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        SOURCE: ${{ github.action_path }}/../../..
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/cudadiag"
        "$RUNNER_TEMP/cudadiag/bin/pip" install --quiet "$SOURCE"
    - name: Check
      id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_PATH: ${{ github.action_path }}
        CHECK_COMMAND: ${{ inputs.command }}
        CHECK_OPTIONS: ${{ inputs.options }}
        CHECK_REPORTS: ${{ inputs.reports }}
      run: bash "$ACTION_PATH/check.sh" "$RUNNER_TEMP/cudadiag/bin/cudadiag"
