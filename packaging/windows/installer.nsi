; Installs Desktop Agent for one person, with no administrator's rights. build.py passes the values.
; With /S it asks nothing. Conversations and settings lie elsewhere, and are never removed.

; Debian's NSIS can make a 64-bit installer, which a Wine without 32-bit libraries needs.
!if /FileExists "${NSISDIR}/Stubs/lzma-amd64-unicode"
  Target amd64-unicode
!else
  Unicode true
!endif

!include LogicLib.nsh
!include MUI2.nsh

!define TITLE "Desktop Agent"
!define WINDOWS "Software\Microsoft\Windows\CurrentVersion"
!define LISTING "${WINDOWS}\Uninstall\desktop-agent"

Name "${TITLE}"
OutFile "${OUT}"
InstallDir "$LOCALAPPDATA\Programs\${TITLE}"
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor /SOLID ${COMPRESSOR}
BrandingText "${TITLE} ${VERSION}"

!define MUI_FINISHPAGE_RUN "$INSTDIR\${TITLE}.exe"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!define MUI_UNCONFIRMPAGE_TEXT_TOP "${TITLE} will be removed. Your conversations and settings stay."
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; A program that is running cannot be opened for writing.
!macro WaitUntilClosed program
  ${DoWhile} ${FileExists} "$INSTDIR\${program}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${program}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    MessageBox MB_RETRYCANCEL "Quit ${TITLE} first, also in the tray." /SD IDCANCEL IDRETRY +2
    Abort "${TITLE} is still running."
  ${Loop}
!macroend

; Only what was installed goes, whatever else the folder holds.
!macro RemoveProgram
  !insertmacro WaitUntilClosed "${TITLE}.exe"
  !insertmacro WaitUntilClosed "desktop-agent.exe"
  ${If} ${FileExists} "$INSTDIR\desktop-agent.exe"
    RMDir /r "$INSTDIR\_internal"
  ${EndIf}
  Delete "$INSTDIR\${TITLE}.exe"
  Delete "$INSTDIR\desktop-agent.exe"
!macroend

Section
  !insertmacro RemoveProgram
  SetOutPath "$INSTDIR"
  File /r "${FROZEN}/*"
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  CreateShortcut /NoWorkingDir "$SMPROGRAMS\${TITLE}.lnk" "$INSTDIR\${TITLE}.exe"
  WriteRegStr HKCU "${LISTING}" DisplayName "${TITLE}"
  WriteRegStr HKCU "${LISTING}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTING}" DisplayIcon "$INSTDIR\${TITLE}.exe"
  WriteRegStr HKCU "${LISTING}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${LISTING}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${LISTING}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${LISTING}" EstimatedSize ${KILOBYTES}
  WriteRegDWORD HKCU "${LISTING}" NoModify 1
  WriteRegDWORD HKCU "${LISTING}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro RemoveProgram
  Delete "$INSTDIR\Uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\${TITLE}.lnk"
  DeleteRegValue HKCU "${WINDOWS}\Run" "${TITLE}"
  DeleteRegKey HKCU "${LISTING}"
SectionEnd
