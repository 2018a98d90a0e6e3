# Runs one command, in PowerShell 5.1 or 7. This is passed as an argument: use no double quotes.
$OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new($false)
$ProgressPreference = 'SilentlyContinue'
$PSDefaultParameterValues['Out-File:Encoding'] = 'utf8'  # or else 5.1 writes UTF-16 for >
$__notes = $env:DESKTOP_AGENT_SCRIPT
function __read($name) { [IO.File]::ReadAllText($__notes + '/' + $name) }
function __write($name, $text) { [IO.File]::WriteAllText($__notes + '/' + $name, $text) }
function __variables {
    $all = [Environment]::GetEnvironmentVariables()
    @(foreach ($name in $all.Keys) { $name.ToUpper() + '=' + $all[$name] }) -join [char]0
}

# 5.1 starts elsewhere if the name of the folder has brackets.
if ($PWD.ProviderPath -ne [Environment]::CurrentDirectory) {
    Set-Location -LiteralPath ([Environment]::CurrentDirectory) -ErrorAction Stop
}
__write start (__variables)
. ([scriptblock]::Create((__read prelude)))
$__succeeded, $__returned = $true, $false
try {
    $null = [scriptblock]::Create((__read script))  # an unfinished one must not join the next line
    . ([scriptblock]::Create((__read script) + [char]10 + [char]10 + '$__succeeded = $?'))
    $__returned = $true
} catch {
    $__succeeded, $__returned, $LASTEXITCODE = $false, $true, 1
    $__cause = $_.Exception.InnerException
    $__told = if ($__cause -is [Management.Automation.ParseException]) { $__cause.Message } else { $_ }
    [Console]::Error.Write(($__told | Out-String -Width 200))
} finally {
    __write folder $ExecutionContext.SessionState.Path.CurrentFileSystemLocation.ProviderPath
    __write end (__variables)
    # A table is held back for 300 ms, to size its columns, and exit would drop it.
    if (-not $__returned) { [Threading.Thread]::Sleep(350); '' }
}

# As in bash, the last statement decides. 5.1 takes a program's redirected stderr for a failure.
if ($__succeeded) { $__code = 0 }
elseif ($LASTEXITCODE) { $__code = $LASTEXITCODE }
else { $__code = [int]($Error[0].FullyQualifiedErrorId -notlike 'NativeCommandError*') }
$Host.SetShouldExit($__code)
