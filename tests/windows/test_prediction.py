import pytest

from desktop_agent.system.platform import host
from desktop_agent.workspace.shell import Shell
from tests.support.predicting import contents, furnish, mistakes, predict, rows

FOLLOWED = (
    "mkdir Papers; Move-Item *.pdf Papers",
    r"New-Item -ItemType Directory -Force x\y, z | Out-Null; mv *.txt, *.jpg x\y; mv docs z",
    "mv *.pdf Papers",
    "mv c.txt docs; mv d.jpg pics -Force",
    "mv nothing docs && rm a.pdf; mv nothing docs || rm b.pdf",
    "mv nothing docs; if ($?) { rm a.pdf } else { rm b.pdf }",
    r"mv DOCS papers; rm PAPERS\F.md; ren papers\c.txt k.txt",
    r"cp docs copy -Recurse; cp docs bare; cp docs\* empty -Recurse; cp a.pdf, b.pdf pics",
    "rm docs -Recurse; rm empty; rm *.log, nothing -ErrorAction SilentlyContinue",
    "rm *.log -Recurse; rm * -Include *.pdf -Exclude a*",
    "ls -Recurse -Filter *.log | rm; ls -r -Include *.md, *.jpg | rm -WhatIf",
    "ls *.pdf -Recurse | Move-Item -Destination empty",
    "ls -File | ? { $_.Extension -in '.jpg', '.log' } | mv -Destination empty",
    "ls *.jpg | % { Move-Item $_.FullName empty }",
    "ls -File | Where-Object Name -like 'my*' | Rename-Item -NewName { $_.Name -replace ' ', '_' }",
    r"""ls -File | group Extension | % {
        $to = mkdir -Force $_.Name.TrimStart('.').ToUpper()
        $_.Group | Move-Item -Destination $to }""",
    r"""$kinds = @{ Papers = '.pdf', '.txt'; Pictures = @('.jpg') }
    foreach ($kind in $kinds.Keys) {
        $to = Join-Path $PWD $kind
        if (-not (Test-Path $to)) { New-Item -Path $to -ItemType Directory | Out-Null }
        foreach ($file in Get-ChildItem -File) {
            if ($kinds[$kind] -notcontains $file.Extension) { continue }
            Move-Item -LiteralPath $file.FullName -Destination "$to\$($file.Name)"
        }
    }""",
    """ls -File | % {
        $to = switch ($_.Extension) { '.pdf' { 'docs' } '.log' { 'pics' } default { $null } }
        if ($to) { Move-Item $_ $to } }""",
    "$n = 0; ls *.pdf | sort Name -Descending | % { $n++; ren $_ ('{0:D2}.bak' -f $n) }",
    "ls -File | sort Length | select -First 1 | rm; ls | ? { $_.Length -gt 1MB } | rm",
    "ls -File | ? LastWriteTime -gt (Get-Date).AddDays(-1) | ? Name -match '^[ab]' | rm",
    r"cd docs\deep; 'x' > new.txt; 'y' | Out-File ..\c.txt; Set-Content ..\..\n.md z; ni e",
    "try { mv nothing docs -ErrorAction Stop; rm a.pdf } catch { rm b.pdf }",
)


async def test_everyday_commands_do_just_what_is_predicted(folder, home):
    cases, quote = {}, host.shell.quote
    for number, command in enumerate(FOLLOWED):
        furnish(own := folder / str(number))
        (own / ".hidden.txt").unlink()  # which Wine hides from some calls and not from others
        cases[command] = own, predict(own, command), contents(own)
    script = "\n".join(f"cd {quote(str(own))}; {command}" for command, (own, *_) in cases.items())
    shell = Shell(home / "logs")
    await shell.run(script, folder)
    await shell.close()
    wrong = {
        command: (mistakes(preview, before, contents(own)), preview.prediction)
        for command, (own, preview, before) in cases.items()
        if mistakes(preview, before, contents(own)) or not preview.foreseen
    }
    assert not wrong, "\n".join(f"{command[:80]}: {why}" for command, why in wrong.items())


@pytest.mark.parametrize(
    "command",
    [
        *("python tidy.py", "rm (cat c.txt)", "rm $unset", "cat c.txt | rm", "rm docs"),
        *("ls | % { $_.Delete() }", "ls | % Delete", "while ($true) { rm a.pdf }", "rm HKCU:\\x"),
        *("if ((cat c.txt) -eq 'x') { rm a.pdf }", "ls | ? { (cat $_) -eq 'x' } | rm"),
        *("cd (cat c.txt); rm a.pdf", "[IO.File]::Delete('a.pdf')", "Expand-Archive a.zip"),
    ],
)
def test_what_cannot_be_followed_is_said(folder, command):
    furnish(folder)
    preview = predict(folder, f"ni new\n{command}")
    assert preview.may_be_more and "cannot be predicted" in preview.prediction


def test_a_pattern_in_the_home_is_expanded(folder, monkeypatch):
    monkeypatch.setenv("USERPROFILE", str(folder.parent))
    furnish(downloads := folder.parent / "Downloads")
    preview = predict(folder, r"rm ~\downloads\*.LOG; ren $HOME\Downloads\a.pdf A.pdf")
    at = downloads.as_posix()
    assert rows(preview) == {f"deleted {at}/old.log", f"moved {at}/a.pdf {at}/A.pdf"}
