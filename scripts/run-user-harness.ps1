# Runs packs: `tackroom run`, for pipelines that call a script. Relative paths start at the working directory.
[CmdletBinding()]
param(
    [string]$Example,
    [string[]]$HarnessDir = @(),
    [string]$Agent,
    [switch]$RunAll,
    [switch]$Json,
    [switch]$FailFast
)

if (-not $Agent -and -not $RunAll) {
    [Console]::Error.WriteLine("error: name an agent with -Agent ID, or ask for all packs with -RunAll")
    exit 2
}

$root = Split-Path -Parent $PSScriptRoot
$python = $env:AGENTIC_PYTHON
if (-not $python) {
    $own = ".venv/Scripts/python.exe", ".venv/bin/python" | ForEach-Object { Join-Path $root $_ }
    $python = @($own | Where-Object { Test-Path $_ }) + "python" | Select-Object -First 1
}
# Without this, a command that never started would leave the exit code at 0.
if (-not (Get-Command $python -ErrorAction SilentlyContinue)) {
    [Console]::Error.WriteLine("error: $python was not found. Set AGENTIC_PYTHON to the Python that has Tackroom.")
    exit 2
}

$flags = @()
if ($Example) { $flags += "--example", $Example }
foreach ($folder in $HarnessDir) { $flags += "--harness-dir", $folder }
if ($Agent) { $flags += "--harness-agent", $Agent } else { $flags += "--user-harness-run-all" }
if ($Json) { $flags += "--harness-json" }
if ($FailFast) { $flags += "--harness-fail-fast" }

& $python (Join-Path $root "manage.py") run @flags
exit $LASTEXITCODE
