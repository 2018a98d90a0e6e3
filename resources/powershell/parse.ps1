# Parses commands, and runs none. Each line in is a command and each line out is JSON, both as
# base64 of UTF-16. For PowerShell 5.1 or 7. This is passed as an argument: use no double quotes.
Import-Module Microsoft.PowerShell.Management, Microsoft.PowerShell.Utility
$PSModuleAutoLoadingPreference = 'None'
$ErrorActionPreference = 'Stop'
$known = @{}

function __command($name) {
    if ($name -notmatch '^[\w?%-]+$') { return }
    $found = $ExecutionContext.InvokeCommand.GetCommand($name, 'Alias, Function, Cmdlet')
    if (-not $found -or $found.Name -ne $name) { return }
    if ($found.CommandType -eq 'Alias') { return __command $found.Definition }
    $parameters = foreach ($one in $found.Parameters.Values) {
        @{ names = @($one.Name) + @($one.Aliases); switch = $one.SwitchParameter; late = $one.IsDynamic }
    }
    @{ name = $found.Name; parameters = @($parameters) }
}

while ($line = [Console]::In.ReadLine()) {
    $text = [Text.Encoding]::Unicode.GetString([Convert]::FromBase64String($line))
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$null, [ref]$errors)
    $numbers = [Collections.Generic.Dictionary[object, int]]::new()
    $commands = @{}
    $all = @(if (-not $errors) { $tree.FindAll({ $true }, $true) })
    $nodes = foreach ($node in $(if ($all.Count -le 20000) { $all })) {
        $numbers[$node] = $numbers.Count
        $kind = $node.GetType().Name
        $value = switch ($kind) {
            { $_ -like '*ConstantExpressionAst' -or $_ -eq 'ExpandableStringExpressionAst' } { $node.Value; break }
            VariableExpressionAst { '@' * [int]$node.Splatted + $node.VariablePath.UserPath }
            CommandParameterAst { $node.ParameterName }
            CommandAst { $node.InvocationOperator }
            UnaryExpressionAst { $node.TokenKind }
            FileRedirectionAst { $node.Append }
            PipelineAst { $node.Background }
            NamedBlockAst { $node.Unnamed }
            SwitchStatementAst { $node.Flags }
            { $_ -like 'Type*Ast' } { $node.TypeName.FullName }
            { $_ -in 'BinaryExpressionAst', 'AssignmentStatementAst', 'PipelineChainAst' } { $node.Operator }
        }
        if ($kind -eq 'CommandAst' -and ($name = $node.GetCommandName())) {
            if (-not $known.ContainsKey($name)) { $known[$name] = __command $name }
            $commands[$name.ToLower()] = $known[$name]
        }
        $above = $node.Parent
        while ($above -and -not $numbers.ContainsKey($above)) { $above = $above.Parent }
        $parent = if ($above) { $numbers[$above] } else { -1 }
        , @($kind, $parent, $node.Extent.StartOffset, $node.Extent.EndOffset, [string]$value)
    }
    $said = if ($errors) { $errors[0].Message } else { '' }
    $json = ConvertTo-Json @{ error = $said; nodes = @($nodes); commands = $commands } -Depth 6 -Compress
    [Console]::Out.WriteLine([Convert]::ToBase64String([Text.Encoding]::Unicode.GetBytes($json)))
}
