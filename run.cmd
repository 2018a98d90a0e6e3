@echo off
rem run.cmd [ARGS]  sets up what is missing, then starts desktop-agent with ARGS.
rem run.cmd test    sets up what is missing, then runs the tests. Further arguments go to pytest.
setlocal
set "_root=%~dp0"
set "_set_up=%~dp0packaging\windows\set_up.py"
set "_python=%~dp0.venv\Scripts\python.exe"
if not exist "%_python%" goto make
"%_python%" -I "%_set_up%" fits >nul 2>nul
if not errorlevel 1 goto install

:make
setlocal
rem Or else a python.bat in the current folder would be run.
set NoDefaultCurrentDirectoryInExePath=1
for %%v in (3.13 3.14 3.12 3.11) do if not defined _found call :try py.exe -%%v
if not defined _found call :try python.exe
if not defined _found call :fetch
if not defined _found goto no_python
endlocal

:install
if /i "%~1"=="test" goto test
"%_python%" -I "%_set_up%" install
if errorlevel 1 exit /b 1
"%_root%.venv\Scripts\desktop-agent.exe" %*
exit /b %errorlevel%

:test
"%_python%" -I "%_set_up%" %*
exit /b %errorlevel%

:no_python
echo No Python could be fetched. Check the network, or install Python 3.13, and start again. 1>&2
exit /b 1

rem Makes the environment with this Python, if it is one that works.
:try
%* -I "%_set_up%" make 2>nul
if not errorlevel 1 set _found=1
exit /b 0

rem Has the pinned uv fetch a Python. curl and tar are part of Windows.
:fetch
echo There is no 64-bit Python 3.11 to 3.14 here, so uv fetches Python 3.13. 1>&2
for /f "usebackq tokens=1,2 delims==" %%a in ("%_root%packaging\constraints.txt") do if "%%a"=="uv" set "_uv=%%b"
if not defined UV_INSTALLER_GITHUB_BASE_URL set "UV_INSTALLER_GITHUB_BASE_URL=https://github.com"
set "_tools=%_root%.uv.%random%"
set UV_SYSTEM_CERTS=true
mkdir "%_tools%"
curl.exe -fsSL -o "%_tools%\uv.zip" "%UV_INSTALLER_GITHUB_BASE_URL%/astral-sh/uv/releases/download/%_uv%/uv-x86_64-pc-windows-msvc.zip"
if not errorlevel 1 "%SystemRoot%\System32\tar.exe" -xf "%_tools%\uv.zip" -C "%_tools%"
if exist "%_tools%\uv.exe" "%_tools%\uv.exe" run --no-cache --no-project --managed-python --python cpython-3.13-windows-x86_64-none python -I "%_set_up%" make
if not errorlevel 1 if exist "%_python%" set _found=1
rmdir /s /q "%_tools%"
exit /b 0
